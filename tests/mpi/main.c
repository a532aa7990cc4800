/* Runs the MPI tests on the device in TREADLE_DEVICE; given a number of bytes, only the
 * transfers of that size. */
#include "mpi/checks.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

int own_rank;
int rank_count;
tdl_device *device;
int64_t large_count;

void check_that(bool holds, const char *condition, const char *file, int line) {
    if (!holds) {
        fprintf(stderr, "%s:%d: rank %d of %d: failed: %s\nlast error: %s\n", file, line, own_rank,
                rank_count, condition, tdl_error());
        MPI_Abort(WORLD, 1);
    }
}

bool last_failure_is(tdl_status status, const char *words) {
    return tdl_error_status() == status && strstr(tdl_error(), words);
}

void *read_all(tdl_array *array) {
    CHECK(array != NULL);
    size_t size = (size_t)tdl_size(array) * tdl_dtype_size(tdl_dtype_of(array));
    void *elements = malloc(size + 1);
    CHECK_OK(tdl_read(array, elements, size));
    return elements;
}

static void run_tests(const test *tests) {
    for (; tests->name; tests++) {
        if (own_rank == 0) {
            printf("%s\n", tests->name);
            fflush(stdout);
        }
        tdl_scope scope = tdl_scope_begin();
        tests->run();
        tdl_scope_end(scope);
        CHECK(tdl_device_stat(device, TDL_BYTES_IN_USE) == 0);
    }
}

int main(int argc, char **argv) {
    bool refused_early = !tdl_mpi_device_open(WORLD, NULL);
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(WORLD, &own_rank);
    MPI_Comm_size(WORLD, &rank_count);
    CHECK_FAILS(refused_early, TDL_ERROR_VALUE, "MPI_Init");
    device = tdl_mpi_device_open(WORLD, NULL);
    CHECK(device != NULL);
    if (argc > 1) {
        large_count = strtoll(argv[1], NULL, 10) / (int64_t)sizeof(int64_t);
        run_tests(large_tests);
    } else {
        run_tests(grid_tests);
        run_tests(collective_tests);
        run_tests(sort_tests);
        run_tests(failure_tests);
    }
    tdl_device_close(device);
    MPI_Finalize();
    return 0;
}
