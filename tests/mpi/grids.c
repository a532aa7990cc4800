/* Decomposition, halos, scatter and gather. Each cell holds its own index in the whole array. */
#include "mpi/checks.h"

#include <stdlib.h>
#include <string.h>

enum {
    COMPONENTS = 2,
    UNFILLED = -1
};

/* Axes past `axis_count` have extent 1 and no halo. A last axis of COMPONENTS is not cut. */
typedef struct layout {
    int axis_count;
    int64_t extents[3];
    int64_t widths[3];
    bool periodic[3];
    int ranks[3];
} layout;

static const layout layouts[] = {
    {1, {10, 1, 1}, {1, 0, 0}, {false}, {0}},
    {1, {3, 1, 1}, {8, 0, 0}, {true}, {0}}, /* Wraps several times, and leaves a rank empty. */
    {1, {7, 1, 1}, {5, 0, 0}, {false}, {0}},
    {1, {0, 1, 1}, {2, 0, 0}, {true}, {0}},
    {2, {9, 11, 1}, {2, 1, 0}, {true, false}, {0}},
    {2, {5, 6, 1}, {0, 4, 0}, {true, true}, {1, 0}},
    {3, {7, 6, 5}, {1, 1, 1}, {false, false, false}, {0}},
    {3, {2, 7, 8}, {3, 2, 5}, {true, true, true}, {1, 0, 0}}};

static tdl_mpi_grid *make_grid(const layout *cut) {
    tdl_shape shape = {cut->axis_count, cut->extents};
    tdl_mpi_grid *grid = tdl_mpi_grid_create(WORLD, shape, cut->ranks, cut->periodic);
    CHECK(grid != NULL);
    return grid;
}

/* This rank's block with a halo of `widths`, which is right if `filled` and else UNFILLED. */
static tdl_array *make_block(const layout *cut, const tdl_mpi_grid *grid, const int64_t *widths,
                             bool filled, int32_t base) {
    int64_t shape[4];
    int64_t count = COMPONENTS;
    for (int axis = 0; axis < cut->axis_count; axis++) {
        shape[axis] = tdl_mpi_grid_extent(grid, axis) + 2 * widths[axis];
        count *= shape[axis];
    }
    shape[cut->axis_count] = COMPONENTS;
    int32_t *cells = calloc((size_t)count + 1, sizeof *cells);
    for (int64_t i = 0; i < count; i++) {
        int64_t rest = i / COMPONENTS;
        int64_t stride = COMPONENTS;
        int64_t index = i % COMPONENTS;
        bool known = true;
        for (int axis = cut->axis_count - 1; axis >= 0; axis--) {
            int64_t extent = cut->extents[axis];
            int64_t local = rest % shape[axis] - widths[axis];
            int64_t global = tdl_mpi_grid_start(grid, axis) + local;
            global = cut->periodic[axis] && extent ? (global + 10 * extent) % extent : global;
            known &= global >= 0 && global < extent;
            known &= filled || (local >= 0 && local < tdl_mpi_grid_extent(grid, axis));
            index += stride * global;
            stride *= extent;
            rest /= shape[axis];
        }
        cells[i] = known ? base + (int32_t)index : UNFILLED;
    }
    tdl_array *block =
        tdl_from_host(device, TDL_I32, (tdl_shape){cut->axis_count + 1, shape}, cells);
    free(cells);
    return block;
}

static void check_equal(tdl_array *got, tdl_array *expected) {
    CHECK(tdl_rank(got) == tdl_rank(expected));
    for (int axis = 0; axis < tdl_rank(got); axis++) {
        CHECK(tdl_extent(got, axis) == tdl_extent(expected, axis));
    }
    void *a = read_all(got);
    void *b = read_all(expected);
    CHECK(memcmp(a, b, (size_t)tdl_size(got) * sizeof(int32_t)) == 0);
    free(a);
    free(b);
}

static void halos_fill_faces_and_corners_of_any_width(void) {
    for (const layout *cut = layouts; cut < layouts + sizeof layouts / sizeof *layouts; cut++) {
        tdl_mpi_grid *grid = make_grid(cut);
        tdl_array *like = make_block(cut, grid, cut->widths, false, 0);
        tdl_mpi_halo *halo =
            tdl_mpi_halo_create(grid, like, (tdl_shape){cut->axis_count, cut->widths});
        for (int32_t base = 0; base <= 5000; base += 5000) {
            tdl_array *padded = make_block(cut, grid, cut->widths, false, base);
            tdl_mpi_halo_begin(halo, padded);
            CHECK_OK(tdl_mpi_halo_end(halo));
            check_equal(padded, make_block(cut, grid, cut->widths, true, base));
        }
        tdl_mpi_grid_free(grid);
        tdl_mpi_halo_free(halo);
    }
}

static void exchanges_overlap_each_other_and_the_callers_messages(void) {
    const layout *cut = &layouts[4];
    tdl_mpi_grid *grid = make_grid(cut);
    tdl_array *fields[2];
    tdl_mpi_halo *halos[2];
    for (int i = 0; i < 2; i++) {
        fields[i] = make_block(cut, grid, cut->widths, false, 1000 * i);
        halos[i] = tdl_mpi_halo_create(grid, fields[i], (tdl_shape){2, cut->widths});
    }
    int letter = 0;
    MPI_Request request;
    MPI_Irecv(&letter, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, WORLD, &request);
    tdl_mpi_halo_begin(halos[own_rank % 2], fields[own_rank % 2]);
    tdl_mpi_halo_begin(halos[1 - own_rank % 2], fields[1 - own_rank % 2]);
    for (int i = 0; i < 2; i++) {
        CHECK_OK(tdl_mpi_halo_end(halos[i]));
        check_equal(fields[i], make_block(cut, grid, cut->widths, true, 1000 * i));
        tdl_mpi_halo_free(halos[i]);
    }
    MPI_Send(&(int){42}, 1, MPI_INT, own_rank, 0, WORLD);
    MPI_Wait(&request, MPI_STATUS_IGNORE);
    CHECK(letter == 42);
    tdl_mpi_grid_free(grid);
}

static void a_warm_exchange_compiles_and_allocates_nothing(void) {
    const layout *cut = &layouts[7];
    tdl_mpi_grid *grid = make_grid(cut);
    tdl_array *padded = make_block(cut, grid, cut->widths, false, 0);
    tdl_mpi_halo *halo = tdl_mpi_halo_create(grid, padded, (tdl_shape){3, cut->widths});
    int64_t costs[2];
    for (int round = 0; round < 2; round++) {
        tdl_mpi_halo_begin(halo, padded);
        CHECK_OK(tdl_mpi_halo_end(halo));
        costs[round] =
            tdl_device_stat(device, TDL_COMPILES) + tdl_device_stat(device, TDL_ALLOCATIONS);
    }
    CHECK(costs[0] == costs[1]);
    tdl_mpi_halo_free(halo);
    tdl_mpi_grid_free(grid);
}

static void scatter_and_gather_move_each_block(void) {
    static const int64_t no_halo[3] = {0};
    for (const layout *cut = layouts; cut < layouts + sizeof layouts / sizeof *layouts; cut++) {
        tdl_mpi_grid *grid = make_grid(cut);
        int64_t shape[] = {cut->extents[0], cut->extents[1], cut->extents[2], 0};
        int64_t count = shape[0] * shape[1] * shape[2] * COMPONENTS;
        shape[cut->axis_count] = COMPONENTS;
        tdl_array *whole = tdl_reshape(tdl_arange(device, TDL_I32, 0, count, 1),
                                       (tdl_shape){cut->axis_count + 1, shape});
        int root = (int)(cut - layouts) % rank_count;
        tdl_array *block = tdl_mpi_scatter(grid, device, own_rank == root ? whole : NULL, root);
        check_equal(block, make_block(cut, grid, no_halo, true, 0));
        tdl_array *gathered = tdl_mpi_gather(grid, block, rank_count - 1);
        check_equal(gathered, own_rank == rank_count - 1 ? whole : tdl_slice(whole, 0, 0, 0, 1));
        tdl_mpi_grid_free(grid);
    }
}

static void check_choice(tdl_shape shape, const int expected[][3]) {
    tdl_mpi_grid *grid = tdl_mpi_grid_create(WORLD, shape, NULL, NULL);
    for (int axis = 0; axis < shape.count && rank_count <= 4; axis++) {
        CHECK(tdl_mpi_grid_ranks(grid, axis) == expected[rank_count - 1][axis]);
    }
    tdl_mpi_grid_free(grid);
}

static void blocks_are_even_and_cuts_are_short(void) {
    check_choice(TDL_SHAPE(64, 64, 64),
                 (const int[][3]){{1, 1, 1}, {2, 1, 1}, {3, 1, 1}, {2, 2, 1}});
    check_choice(TDL_SHAPE(8, 1000), (const int[][3]){{1, 1}, {1, 2}, {1, 3}, {1, 4}});
    tdl_mpi_grid *grid = tdl_mpi_grid_create(WORLD, TDL_SHAPE(5 * rank_count + 1), NULL, NULL);
    CHECK(tdl_mpi_grid_extent(grid, 0) == (own_rank ? 5 : 6));
    CHECK(tdl_mpi_grid_start(grid, 0) == (own_rank ? 5 * own_rank + 1 : 0));
    tdl_mpi_grid_free(grid);
}

const test grid_tests[] = {TEST(blocks_are_even_and_cuts_are_short),
                           TEST(halos_fill_faces_and_corners_of_any_width),
                           TEST(exchanges_overlap_each_other_and_the_callers_messages),
                           TEST(a_warm_exchange_compiles_and_allocates_nothing),
                           TEST(scatter_and_gather_move_each_block),
                           {NULL, NULL}};
