/* Signatures, module checks, settings, inspection and the profiler. */
#include "runtime/fixture.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int count_of(const char *text, const char *piece) {
    int count = 0;
    for (const char *at = strstr(text, piece); at; at = strstr(at + 1, piece)) {
        count++;
    }
    return count;
}

static void test_signatures(void **state) {
    (void)state;
    tdl_module *module = tdl_module_parse(
        "m.tdl", "f32 twice(f32 x) { return 2 * x; }\n"
                 "raw kernel k<T>(T y[...n], const vec<f32, 3> p[m], i64 &c, static i32 r = 1) {}");
    assert_int_equal(tdl_module_kernel_count(module), 1);
    assert_ptr_equal(tdl_module_function_at(module, 0), tdl_module_function(module, "twice"));
    assert_gives_null(tdl_module_kernel_at(module, 1), TDL_ERROR_INDEX, "number 1");
    assert_null(tdl_module_kernel(module, "twice"));

    const tdl_signature *signature = tdl_kernel_signature(tdl_module_kernel_at(module, 0));
    assert_string_equal(tdl_signature_name(signature), "k");
    assert_true(tdl_signature_is_raw(signature));
    assert_string_equal(tdl_signature_type_name(signature, 0), "T");
    assert_int_equal(tdl_signature_extent_count(signature), 2);
    assert_string_equal(tdl_signature_extent_name(signature, 1), "m");
    const struct {
        const char *name;
        tdl_parameter_kind kind;
        tdl_dtype dtype;
        int rank;
        bool is_writable;
    } expected[] = {{"y", TDL_PARAMETER_ARRAY, TDL_NO_DTYPE, TDL_ANY_RANK, true},
                    {"p", TDL_PARAMETER_ARRAY, TDL_F32, 2, false},
                    {"c", TDL_PARAMETER_REFERENCE, TDL_I64, 0, true},
                    {"r", TDL_PARAMETER_STATIC, TDL_I32, 0, false}};
    assert_int_equal(tdl_signature_parameter_count(signature), 4);
    for (int index = 0; index < 4; index++) {
        assert_string_equal(tdl_parameter_name(signature, index), expected[index].name);
        assert_int_equal(tdl_parameter_kind_of(signature, index), expected[index].kind);
        assert_int_equal(tdl_parameter_dtype(signature, index), expected[index].dtype);
        assert_int_equal(tdl_parameter_rank(signature, index), expected[index].rank);
        assert_int_equal(tdl_parameter_is_writable(signature, index), expected[index].is_writable);
        assert_int_equal(tdl_parameter_has_default(signature, index), index == 3);
    }
    assert_null(tdl_parameter_name(signature, 4));
    tdl_module_free(module);
}

static tdl_status check_source(const char *source) {
    tdl_module *module = tdl_module_parse("m.tdl", source);
    tdl_status status = tdl_module_check(module);
    tdl_module_free(module);
    return status;
}

static void test_module_checks(void **state) {
    (void)state;
    assert_ok(check_source(AXPY "kernel bits<T>(T y[n]) { foreach (i : n) y[i] <<= 1; }"));
    assert_ok(check_source("raw kernel k(f32 y[n], static i32 r) {\n"
                           "    static_assert(r == 7 && group_size(0) == 7, \"7\"); barrier(); }"));
    assert_fails(check_source("raw kernel k<T>(T y[n]) {\n"
                              "    if (global_id(0) >= n) return;\n"
                              "    barrier(); }"),
                 TDL_ERROR_SOURCE, "m.tdl:", "barrier");
    assert_fails(check_source("kernel k(f32 y[n]) { static_assert(1 > 2, \"never\"); }"),
                 TDL_ERROR_SOURCE, "never");
}

static void note_device(void *context, const char *name, bool available, const char *description) {
    char *seen = context;
    assert_true(strlen(description) > 0);
    (void)snprintf(seen + strlen(seen), 64, "%s%s ", available ? "+" : "-", name);
}

static void test_devices_and_settings(void **state) {
    (void)state;
    char seen[4096] = "";
    assert_ok(tdl_device_list(note_device, seen));
    assert_contains(seen, "+cpu ", "+reference ", "cuda", "opencl");
    assert_gives_null(tdl_device_open("cpux"), TDL_ERROR_VALUE, "'cpux'", "reference");
    assert_fails(tdl_device_set(the_device, TDL_THREADS, -1), TDL_ERROR_VALUE, "threads", "-1");
    assert_fails(tdl_device_set(the_device, (tdl_setting)99, 1), TDL_ERROR_VALUE, "99");
    assert_int_equal(tdl_device_stat(the_device, (tdl_statistic)99), -1);

    setenv("TREADLE_THREADS", "many", 1);
    assert_gives_null(tdl_device_open("cpu"), TDL_ERROR_VALUE, "TREADLE_THREADS", "'many'");
    setenv("TREADLE_THREADS", "3", 1);
    setenv("TREADLE_CHECK", "1", 1);
    tdl_device *opened = tdl_device_open("cpu");
    unsetenv("TREADLE_THREADS");
    unsetenv("TREADLE_CHECK");
    assert_int_equal(tdl_device_get(opened, TDL_CHECK), 1);
    assert_ok(tdl_device_set(opened, TDL_THREADS, 1));
    assert_ok(tdl_device_set(opened, TDL_THREADS, 0));
    assert_int_equal(tdl_device_get(opened, TDL_THREADS), 3);
    tdl_device_close(opened);
}

static void test_the_report_needs_no_arrays(void **state) {
    (void)state;
    tdl_call call = {
        .kernel = parse_kernel("shade",
                               "kernel shade<T>(T y[h, w], const u8 rgb[h, w, 3], T gain,\n"
                               "                T unused, static i32 channel) {\n"
                               "    foreach (i : h, j : w) y[i, j] = gain * rgb[i, j, channel];\n"
                               "}")};
    assert_gives_null(tdl_call_inspect(&call, TDL_EMIT_REPORT, NULL, false), TDL_ERROR_TYPE,
                      "'channel'", "missing");
    call.arguments = (tdl_argument[]){{"channel", TDL_VALUE(2)}, {"T", tdl_value_type(TDL_F32)}};
    call.argument_count = 2;
    char *report = tdl_call_inspect(&call, TDL_EMIT_REPORT, "avx2", false);
    assert_contains(report, "avx2", "T = f32", "channel = 2", "rgb: strides (any, 3, 1)",
                    "task 0: foreach at test.tdl:3", "f32 gain", "u8 rgb[]", "32-bit offsets");
    assert_int_equal(count_of(report, "unused"), 1);
    tdl_text_free(report);
    assert_gives_null(tdl_call_inspect(&call, TDL_EMIT_PTX, "avx2", false), TDL_ERROR_VALUE, "ptx",
                      "avx2");
    assert_int_equal(statistic(TDL_COMPILES), 0);
}

static void test_the_report_follows_given_arrays(void **state) {
    (void)state;
    double memory[8] = {0};
    tdl_argument arguments[] = {
        {NULL, TDL_VALUE(tdl_wrap(the_device, TDL_F64, TDL_SHAPE(4), memory, NULL))},
        {NULL, TDL_VALUE(tdl_wrap(the_device, TDL_F64, TDL_SHAPE(4), memory, (int64_t[]){2}))}};
    tdl_call call = {
        .kernel = parse_kernel("axpy", AXPY), .arguments = arguments, .argument_count = 2};
    char *report = tdl_call_inspect(&call, TDL_EMIT_REPORT, NULL, true);
    assert_contains(report, "y: strides (1)", "x: strides (any)", "overlaps y", "checking on");
    tdl_text_free(report);
}

#define TWO_LOOPS                                                                                  \
    "kernel two(f64 y[n], i32 steps) {\n"                                                          \
    "    foreach (i : n) y[i] = i;\n"                                                              \
    "    for (step : steps)\n"                                                                     \
    "        foreach (i : n) while (y[i] > 1) y[i] /= 2;\n"                                        \
    "}"

/* The cell of that number, counting from 0, after `place` in its row. */
static const char *cell_after(const char *table, const char *place, int number) {
    assert_contains(table, place);
    const char *at = strstr(table, place);
    for (int cell = 0; cell <= number; cell++) {
        at += strcspn(at, " ");
        at += strspn(at, " ");
    }
    return at;
}

static void test_the_profile_has_a_row_for_each_task(void **state) {
    (void)state;
    enum {
        CALLS = 0,
        BANDWIDTH = 4
    };
    tdl_module *module = tdl_module_parse("a\"b.tdl", TWO_LOOPS);
    tdl_array *y = tdl_empty(the_device, TDL_F64, TDL_SHAPE(10000));
    assert_ok(tdl_launch(tdl_module_kernel(module, "two"), y, 100));
    assert_ok(tdl_device_set(the_device, TDL_TRACE, 1));
    assert_ok(tdl_launch(tdl_module_kernel(module, "two"), y, 3));
    assert_ok(tdl_launch(tdl_module_kernel(module, "two"), y, 4));
    tdl_module_free(module);
    assert_ok(tdl_launch(parse_kernel("axpy", AXPY), y, y));

    char *table = tdl_profile_table(the_device);
    assert_int_equal(strtol(cell_after(table, "b.tdl:2", CALLS), NULL, 10), 2);
    assert_int_equal(strtol(cell_after(table, "b.tdl:4", CALLS), NULL, 10), 7);
    assert_int_not_equal(*cell_after(table, "b.tdl:2", BANDWIDTH), '-');
    assert_int_equal(*cell_after(table, "b.tdl:4", BANDWIDTH), '-');
    assert_contains(table, "2 launches", "3 compiled", "allocations:  1", "code generation");
    tdl_text_free(table);

    char *trace = tdl_profile_trace(the_device);
    assert_int_equal(count_of(trace, "\"cat\":\"task\""), 10);
    assert_int_equal(count_of(trace, "\"source\":\"a\\\"b.tdl:4\""), 7);
    assert_int_equal(count_of(trace, "\"code generation\""), 1);
    assert_int_equal(count_of(trace, "{"), count_of(trace, "}"));
    tdl_text_free(trace);

    assert_ok(tdl_profile_reset(the_device));
    table = tdl_profile_table(the_device);
    assert_null(strstr(table, ".tdl"));
    assert_contains(table, "0 compiled");
    tdl_text_free(table);
}

static int exit_with_a_device_open(void *context) {
    dup2(open(test_path("errors"), O_WRONLY | O_CREAT, 0600), STDERR_FILENO);
    setenv("TREADLE_PROFILE", "1", 1);
    tdl_launch(context, tdl_zeros(tdl_device_open("cpu"), TDL_F64, TDL_SHAPE(4)), 1);
    exit(0);
}

static void test_the_environment_prints_the_profile_at_exit(void **state) {
    (void)state;
    run_in_child(exit_with_a_device_open, parse_kernel("two", TWO_LOOPS));
    char printed[4096] = "";
    int file = open(test_path("errors"), O_RDONLY);
    assert_true(read(file, printed, sizeof printed - 1) > 0);
    close(file);
    assert_contains(printed, "test.tdl:2", "test.tdl:4");
    assert_int_equal(count_of(printed, "Profile of cpu"), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_signatures),
        FIXTURE_TEST(test_module_checks),
        FIXTURE_TEST(test_the_report_needs_no_arrays),
        FIXTURE_TEST(test_the_report_follows_given_arrays),
        FIXTURE_TEST(test_the_profile_has_a_row_for_each_task),
        FIXTURE_TEST(test_the_environment_prints_the_profile_at_exit),
        FIXTURE_TEST(test_devices_and_settings),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
