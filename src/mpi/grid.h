/* The geometry of a block decomposition. */
#ifndef TREADLE_MPI_GRID_H
#define TREADLE_MPI_GRID_H

#include "team.h"

enum {
    GRID_AXES = 3
};

/* Axes from `axis_count` on have extent 1 and one block, so that loops can cover all three. */
struct tdl_mpi_grid {
    team ranks;
    int axis_count;
    int64_t extents[GRID_AXES];
    int blocks[GRID_AXES];
    bool periodic[GRID_AXES];
};

/* A part of an array's distributed axes. */
typedef struct box {
    int64_t start[GRID_AXES];
    int64_t extent[GRID_AXES];
} box;

/* Where block `index` of `count` starts in `extent` elements; for `count`, where the last ends. */
int64_t block_start(int64_t extent, int count, int index);

/* The block that holds `position`, which is below `extent`. */
int block_holding(int64_t extent, int count, int64_t position);

int grid_coordinate(const tdl_mpi_grid *grid, int rank, int axis);
box grid_block(const tdl_mpi_grid *grid, int rank);

/* Fails unless the array's leading extents are `extents`. `role` says what it should be. */
tdl_status grid_check_array(const tdl_mpi_grid *grid, const tdl_array *array,
                            const int64_t *extents, const char *role);

#endif
