/* What the runtime's tests share. */
#ifndef TREADLE_TESTS_RUNTIME_FIXTURE_H
#define TREADLE_TESTS_RUNTIME_FIXTURE_H

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
#include <treadle.h>

#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__)
#define IS_SANITIZED true
#else
#define IS_SANITIZED false
#endif

/* Long runs are shortened where each step costs ten times as much. */
#ifdef __OPTIMIZE__
#define IS_FAST_BUILD (!IS_SANITIZED)
#else
#define IS_FAST_BUILD false
#endif

#define AXPY "kernel axpy<T>(T y[n], const T x[n], T a = 2) { foreach (i : n) y[i] += a * x[i]; }\n"

/* The device of the running test, which is TREADLE_DEVICE's. */
extern tdl_device *the_device;

/* Gives each test a device, a scope and an empty folder; the disk cache is `cache` in it. */
int fixture_set_up(void **state);
int fixture_tear_down(void **state);
#define FIXTURE_TEST(name) cmocka_unit_test_setup_teardown(name, fixture_set_up, fixture_tear_down)

/* Whether TREADLE_DEVICE opens; if not, says why. */
bool fixture_has_device(void);

bool fixture_has_host_memory(void);

/* The kernel of that name, in a module that lasts until the test ends. */
tdl_kernel *parse_kernel(const char *name, const char *source);

/* A path in the test's folder, valid until the next call. */
const char *test_path(const char *name);
void write_file(const char *path, const char *contents);

int64_t statistic(tdl_statistic which);
int64_t resident_bytes(void);

/* Runs `work` in a forked child, and returns its wait status. It must not use cmocka. */
int run_in_child(int (*work)(void *context), void *context);

#define assert_ok(call) check_ok(call, __FILE__, __LINE__)
void check_ok(tdl_status status, const char *file, int line);

/* The call failed with that status, and its message holds each of the pieces. */
#define assert_fails(call, status, ...)                                                            \
    check_failure(call, status, (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
#define assert_gives_null(call, status, ...)                                                       \
    assert_fails((call) ? TDL_OK : tdl_error_status(), status, __VA_ARGS__)
void check_failure(tdl_status status, tdl_status expected, const char *const *pieces,
                   const char *file, int line);

#define assert_contains(text, ...)                                                                 \
    check_contains(text, (const char *[]){__VA_ARGS__, NULL}, __FILE__, __LINE__)
void check_contains(const char *text, const char *const *pieces, const char *file, int line);

/* A new f64 array of one axis. */
#define DOUBLES(...)                                                                               \
    tdl_from_host(the_device, TDL_F64,                                                             \
                  TDL_SHAPE(sizeof((double[]){__VA_ARGS__}) / sizeof(double)),                     \
                  (double[]){__VA_ARGS__})

#define assert_doubles(array, ...)                                                                 \
    check_doubles(array, (double[]){__VA_ARGS__}, sizeof((double[]){__VA_ARGS__}), __FILE__,       \
                  __LINE__)
void check_doubles(tdl_array *array, const double *expected, size_t bytes, const char *file,
                   int line);

#endif
