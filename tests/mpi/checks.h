/* The MPI tests are one program that every rank runs. A failed check ends all ranks, since a rank
 * that went on alone would leave the others waiting. */
#ifndef TREADLE_TESTS_MPI_CHECKS_H
#define TREADLE_TESTS_MPI_CHECKS_H

#include <treadle/mpi.h>

#define WORLD MPI_COMM_WORLD

extern int own_rank;
extern int rank_count;
extern tdl_device *device;
extern int64_t large_count; /* Of the i64 arrays in large_tests. */

#define CHECK(condition) check_that(condition, #condition, __FILE__, __LINE__)
#define CHECK_OK(status) CHECK((status) == TDL_OK)

/* `failed` must hold, and the thread's last failure must have that status and contain `words`. */
#define CHECK_FAILS(failed, status, words) CHECK((failed) && last_failure_is(status, words))

void check_that(bool holds, const char *condition, const char *file, int line);
bool last_failure_is(tdl_status status, const char *words);

/* The elements in row-major order, in memory for the caller to free. */
void *read_all(tdl_array *array);

/* Each test runs in a scope of its own. A list ends with a NULL name. */
typedef struct test {
    const char *name;
    void (*run)(void);
} test;

#define TEST(function) {#function, function}

extern const test grid_tests[];
extern const test collective_tests[];
extern const test sort_tests[];
extern const test failure_tests[];
extern const test large_tests[];

#endif
