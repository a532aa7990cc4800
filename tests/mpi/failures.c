/* Bad input on the last rank alone. Every rank must get the error, and be able to go on. */
#include "mpi/checks.h"

#include <stdio.h>

static bool is_last(void) {
    return own_rank == rank_count - 1;
}

static tdl_array *zeros(tdl_dtype dtype, int64_t count) {
    return tdl_zeros(device, dtype, TDL_SHAPE(count));
}

static void ranks_that_disagree_are_told_how(void) {
    if (rank_count == 1) {
        return;
    }
    CHECK_FAILS(!tdl_mpi_allreduce(WORLD, zeros(TDL_F32, is_last() ? 4 : 3), TDL_SUM),
                TDL_ERROR_VALUE, "asks for the sum of f32 (4), but rank 0 for the sum of f32 (3)");
    CHECK_FAILS(!tdl_mpi_allreduce(WORLD, zeros(TDL_F32, 3), is_last() ? TDL_MIN : TDL_MAX),
                TDL_ERROR_VALUE, "the min of");
    CHECK_FAILS(!tdl_mpi_grid_create(WORLD, TDL_SHAPE(8), NULL, (bool[]){is_last()}),
                TDL_ERROR_VALUE, "(periodic)");
    tdl_array *mixed = zeros(is_last() ? TDL_I32 : TDL_F32, 3);
    tdl_array *sorted = NULL;
    CHECK_FAILS(tdl_mpi_sort(WORLD, mixed, NULL, &sorted, NULL), TDL_ERROR_VALUE, "keys i32 (*)");
    CHECK(sorted == NULL);
    tdl_mpi_grid *grid = tdl_mpi_grid_create(WORLD, TDL_SHAPE(3 * rank_count), NULL, NULL);
    CHECK_FAILS(!tdl_mpi_gather(grid, mixed, 0), TDL_ERROR_VALUE, "i32");
    CHECK_FAILS(!tdl_mpi_halo_create(grid, mixed, TDL_SHAPE(0)), TDL_ERROR_VALUE, "i32");
    CHECK_FAILS(!tdl_mpi_scatter(grid, device, zeros(TDL_U8, 3 * rank_count), is_last()),
                TDL_ERROR_VALUE, "a scatter from rank 1");
    tdl_mpi_grid_free(grid);
}

static void one_ranks_lack_of_memory_reaches_all(void) {
    char culprit[32];
    (void)snprintf(culprit, sizeof culprit, "rank %d: ", rank_count - 1);
    int64_t count = is_last() ? (int64_t)1 << 55 : 4;
    CHECK_FAILS(!tdl_mpi_allreduce(WORLD, tdl_empty(device, TDL_F32, TDL_SHAPE(count)), TDL_SUM),
                TDL_ERROR_MEMORY, culprit);
    tdl_array *sorted = NULL;
    tdl_array *lazy = tdl_arange(device, TDL_F64, 0, count, 1);
    CHECK_FAILS(tdl_mpi_sort(WORLD, lazy, NULL, &sorted, NULL), TDL_ERROR_MEMORY, culprit);
    /* Only the root, and rank 0, whose block it is, have anything to allocate. */
    tdl_mpi_grid *grid = tdl_mpi_grid_create(WORLD, TDL_SHAPE(1), NULL, NULL);
    tdl_array *row = tdl_ones(device, TDL_U8, TDL_SHAPE(1, (int64_t)1 << 55));
    CHECK_FAILS(!tdl_mpi_scatter(grid, device, row, 0), TDL_ERROR_MEMORY, "rank 0: ");
    tdl_mpi_grid_free(grid);
}

static void wrong_operands_are_named(void) {
    CHECK_FAILS(!tdl_mpi_device_open(WORLD, is_last() ? "abacus" : "reference"), TDL_ERROR_VALUE,
                "abacus");
    CHECK_FAILS(!tdl_mpi_device_open(MPI_COMM_NULL, NULL), TDL_ERROR_VALUE, "null");
    CHECK_FAILS(!tdl_mpi_allreduce(WORLD, zeros(TDL_C64, 1), TDL_MAX), TDL_ERROR_TYPE, "complex");
    CHECK_FAILS(!tdl_mpi_allreduce(WORLD, zeros(TDL_F32, 1), TDL_MEAN), TDL_ERROR_VALUE,
                "sum, prod");
    CHECK_FAILS(!tdl_mpi_grid_create(WORLD, TDL_SHAPE(2, 2, 2, 2), NULL, NULL), TDL_ERROR_VALUE,
                "three");
    CHECK_FAILS(!tdl_mpi_grid_create(WORLD, TDL_SHAPE(9, 9), (int[]){5, 0}, NULL), TDL_ERROR_VALUE,
                "multiply");
    tdl_array *keys = zeros(TDL_F32, 3);
    CHECK_FAILS(tdl_mpi_sort(WORLD, keys, zeros(TDL_U8, is_last() ? 2 : 3), &keys, &keys),
                TDL_ERROR_VALUE, "as long as the keys");
    tdl_mpi_grid *grid = tdl_mpi_grid_create(WORLD, TDL_SHAPE(3 * rank_count), NULL, NULL);
    CHECK_FAILS(!tdl_mpi_gather(grid, zeros(TDL_F32, is_last() ? 5 : 3), 0), TDL_ERROR_VALUE,
                "must start with (3), but is (5)");
    CHECK_FAILS(!tdl_mpi_gather(grid, keys, rank_count), TDL_ERROR_VALUE, "the root is");
    CHECK_FAILS(!tdl_mpi_halo_create(grid, keys, TDL_SHAPE(-1)), TDL_ERROR_VALUE, "-1 cells wide");
    CHECK_FAILS(tdl_mpi_grid_start(grid, 1) < 0, TDL_ERROR_INDEX, "no axis 1");
    tdl_mpi_grid_free(grid);
    tdl_status own = is_last() ? tdl_error_set(TDL_ERROR_FILE, "100% mine") : TDL_OK;
    CHECK_FAILS(tdl_mpi_agree(WORLD, own), TDL_ERROR_FILE, "100% mine");
}

static void a_halo_survives_a_failed_exchange(void) {
    tdl_mpi_grid *grid = tdl_mpi_grid_create(WORLD, TDL_SHAPE(rank_count), NULL, (bool[]){true});
    int32_t cells[] = {-1, own_rank, -1};
    tdl_array *padded = tdl_from_host(device, TDL_I32, TDL_SHAPE(3), cells);
    tdl_mpi_halo *halo = tdl_mpi_halo_create(grid, padded, TDL_SHAPE(1));
    tdl_mpi_halo_begin(halo, is_last() ? zeros(TDL_F32, 3) : padded);
    CHECK_FAILS(tdl_mpi_halo_end(halo), TDL_ERROR_VALUE, "that the halo was made for");
    if (!is_last()) {
        tdl_mpi_halo_begin(halo, padded);
    }
    CHECK_FAILS(tdl_mpi_halo_end(halo), TDL_ERROR_VALUE, "not begun");
    tdl_mpi_halo_begin(halo, padded);
    CHECK_OK(tdl_mpi_halo_end(halo));
    CHECK_OK(tdl_read(padded, cells, sizeof cells));
    CHECK(cells[0] == (own_rank + rank_count - 1) % rank_count);
    CHECK(cells[2] == (own_rank + 1) % rank_count);
    tdl_mpi_halo_begin(halo, padded);
    tdl_mpi_halo_free(halo);
    tdl_mpi_grid_free(grid);
}

const test failure_tests[] = {TEST(ranks_that_disagree_are_told_how),
                              TEST(one_ranks_lack_of_memory_reaches_all),
                              TEST(wrong_operands_are_named),
                              TEST(a_halo_survives_a_failed_exchange),
                              {NULL, NULL}};
