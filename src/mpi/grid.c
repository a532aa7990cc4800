/* Chooses and describes a block decomposition. */
#include "grid.h"

#include <math.h>
#include <stdlib.h>

int64_t block_start(int64_t extent, int count, int index) {
    int64_t longer = extent % count;
    return extent / count * index + (index < longer ? index : longer);
}

int block_holding(int64_t extent, int count, int64_t position) {
    int64_t length = extent / count;
    int64_t longer = extent % count;
    return (int)(position < longer * (length + 1) ? position / (length + 1)
                                                  : (position - longer) / length);
}

int grid_coordinate(const tdl_mpi_grid *grid, int rank, int axis) {
    for (int inner = GRID_AXES - 1; inner > axis; inner--) {
        rank /= grid->blocks[inner];
    }
    return rank % grid->blocks[axis];
}

box grid_block(const tdl_mpi_grid *grid, int rank) {
    box block;
    for (int axis = 0; axis < GRID_AXES; axis++) {
        int index = grid_coordinate(grid, rank, axis);
        block.start[axis] = block_start(grid->extents[axis], grid->blocks[axis], index);
        block.extent[axis] =
            block_start(grid->extents[axis], grid->blocks[axis], index + 1) - block.start[axis];
    }
    return block;
}

tdl_status grid_check_array(const tdl_mpi_grid *grid, const tdl_array *array,
                            const int64_t *extents, const char *role) {
    if (!array) {
        return check_handle(array);
    }
    bool fits = tdl_rank(array) >= grid->axis_count;
    for (int axis = 0; axis < grid->axis_count && fits; axis++) {
        fits = tdl_extent(array, axis) == extents[axis];
    }
    if (fits) {
        return TDL_OK;
    }
    description problem = {0};
    describe(&problem, "the shape of %s must start with ", role);
    describe_shape(&problem, (tdl_shape){grid->axis_count, extents});
    describe(&problem, ", but is ");
    describe_shape(&problem, tdl_shape_of(array));
    return fail(TDL_ERROR_VALUE, "%s", problem.words);
}

/* ---- Choosing the cuts ---- */

/* In proportion to the cells on the cuts. Idle ranks cost more than any surface. */
static double cost_of(const tdl_mpi_grid *grid, const int *blocks) {
    double cost = 0;
    for (int axis = 0; axis < grid->axis_count; axis++) {
        double extent = fmax((double)grid->extents[axis], 1);
        int cuts = blocks[axis] - 1 + (grid->periodic[axis] && blocks[axis] > 1);
        cost += cuts / extent + (blocks[axis] > extent ? GRID_AXES * blocks[axis] / extent : 0);
    }
    return cost;
}

static bool is_allowed(const int *blocks, const int *wanted) {
    for (int axis = 0; axis < GRID_AXES; axis++) {
        if (wanted[axis] && wanted[axis] != blocks[axis]) {
            return false;
        }
    }
    return true;
}

/* Among equals it cuts earlier axes, whose faces are contiguous. */
static tdl_status choose_blocks(tdl_mpi_grid *grid, const int *wanted) {
    int size = grid->ranks.size;
    double least = INFINITY;
    for (int first = size; first > 0; first--) {
        for (int second = size % first ? 0 : size / first; second > 0; second--) {
            int blocks[] = {first, second, size / first / second};
            if (first * second * blocks[2] == size && is_allowed(blocks, wanted) &&
                cost_of(grid, blocks) < least * (1 - 1e-12)) {
                least = cost_of(grid, blocks);
                for (int axis = 0; axis < GRID_AXES; axis++) {
                    grid->blocks[axis] = blocks[axis];
                }
            }
        }
    }
    if (isinf(least)) {
        return fail(TDL_ERROR_VALUE, "the numbers of ranks along the axes must multiply to %d",
                    size);
    }
    return TDL_OK;
}

static tdl_status lay_out(tdl_mpi_grid *grid, tdl_shape shape, const int *ranks,
                          const bool *periodic, description *request) {
    if (shape.count < 1 || shape.count > GRID_AXES || !shape.extents) {
        return fail(TDL_ERROR_VALUE, "a grid has one to three axes, not %d", shape.count);
    }
    describe(request, "a grid of shape ");
    describe_shape(request, shape);
    grid->axis_count = shape.count;
    int wanted[] = {1, 1, 1};
    for (int axis = 0; axis < GRID_AXES; axis++) {
        grid->extents[axis] = axis < shape.count ? shape.extents[axis] : 1;
        if (grid->extents[axis] < 0) {
            return fail(TDL_ERROR_VALUE, "axis %d of the grid has a negative extent", axis);
        }
        if (axis < shape.count) {
            wanted[axis] = ranks ? ranks[axis] : 0;
            grid->periodic[axis] = periodic && periodic[axis];
        }
    }
    tdl_status status = choose_blocks(grid, wanted);
    for (int axis = 0; axis < shape.count; axis++) {
        describe(request, "%s%d%s", axis ? " by " : " on ", grid->blocks[axis],
                 grid->periodic[axis] ? " (periodic)" : "");
    }
    describe(request, " ranks");
    return status;
}

tdl_mpi_grid *tdl_mpi_grid_create(MPI_Comm communicator, tdl_shape shape, const int *ranks,
                                  const bool *periodic) {
    team callers;
    if (team_of(communicator, &callers)) {
        return NULL;
    }
    description request = {0};
    tdl_mpi_grid *grid = calloc(1, sizeof *grid);
    if (grid) {
        grid->ranks = callers;
    }
    tdl_status status =
        grid ? lay_out(grid, shape, ranks, periodic, &request) : fail_out_of_memory();
    if (team_agree_on(&callers, status, &request) || team_duplicate(&callers, &grid->ranks)) {
        free(grid);
        return NULL;
    }
    return grid;
}

void tdl_mpi_grid_free(tdl_mpi_grid *grid) {
    if (grid) {
        team_free(&grid->ranks);
        free(grid);
    }
}

static tdl_status check_axis(const tdl_mpi_grid *grid, int axis) {
    if (grid && (axis < 0 || axis >= grid->axis_count)) {
        return fail(TDL_ERROR_INDEX, "a grid of %d axes has no axis %d", grid->axis_count, axis);
    }
    return check_handle(grid);
}

int tdl_mpi_grid_ranks(const tdl_mpi_grid *grid, int axis) {
    return check_axis(grid, axis) ? -1 : grid->blocks[axis];
}

int64_t tdl_mpi_grid_start(const tdl_mpi_grid *grid, int axis) {
    return check_axis(grid, axis) ? -1 : grid_block(grid, grid->ranks.rank).start[axis];
}

int64_t tdl_mpi_grid_extent(const tdl_mpi_grid *grid, int axis) {
    return check_axis(grid, axis) ? -1 : grid_block(grid, grid->ranks.rank).extent[axis];
}
