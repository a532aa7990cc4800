/* Launches through the public API: arguments, their errors, checks and prints, on any device. */
#include "runtime/fixture.h"

#include <complex.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

static tdl_status launch_and_wait(tdl_status launched) {
    return launched ? launched : tdl_device_sync(the_device);
}

static void test_defaults_and_numbers(void **state) {
    (void)state;
    tdl_kernel *axpy = parse_kernel("axpy", AXPY);
    tdl_array *y = DOUBLES(1, 2, 3);
    tdl_array *x = DOUBLES(10, 20, 30);
    assert_ok(tdl_launch(axpy, y, x));
    assert_ok(tdl_launch(axpy, y, x, -1));
    assert_ok(tdl_launch(axpy, y, x, 0.5F));
    assert_doubles(y, 16, 32, 48);
    assert_int_equal(statistic(TDL_COMPILES), 1);
    assert_int_equal(statistic(TDL_LAUNCHES), 3);
}

static void test_wrong_arguments_name_both_sides(void **state) {
    (void)state;
    tdl_kernel *axpy = parse_kernel("axpy", AXPY);
    tdl_array *y = DOUBLES(1, 2, 3);
    tdl_array *singles = tdl_zeros(the_device, TDL_F32, TDL_SHAPE(3));
    tdl_array *matrix = tdl_zeros(the_device, TDL_F64, TDL_SHAPE(3, 1));
    double number = 0;
    assert_fails(tdl_launch(axpy, y, DOUBLES(1, 2)), TDL_ERROR_VALUE, "axpy", "'x'", "shape (3)",
                 "got (2)", "from 'y'");
    assert_fails(tdl_launch(axpy, y, matrix), TDL_ERROR_VALUE, "'x'", "(3)", "(3, 1)");
    assert_fails(tdl_launch(axpy, y, singles), TDL_ERROR_TYPE, "'x'", "expects f64", "got f32");
    assert_fails(tdl_launch(axpy, y), TDL_ERROR_TYPE, "'x'", "missing");
    assert_fails(tdl_launch(axpy), TDL_ERROR_TYPE, "'y'", "missing");
    assert_fails(tdl_launch(axpy, y, y, 1, 2), TDL_ERROR_TYPE, "takes 3", "got 4");
    assert_fails(tdl_launch(axpy, y, 1.5), TDL_ERROR_TYPE, "'x'", "an array", "a float");
    assert_fails(tdl_launch(axpy, y, &number), TDL_ERROR_TYPE, "'x'", "a pointer");
    assert_fails(tdl_launch(axpy, y, y, y), TDL_ERROR_VALUE, "'a'", "(3)");
    assert_fails(tdl_launch(axpy, tdl_read_only(y), y), TDL_ERROR_VALUE, "'y'", "read-only");
    assert_fails(tdl_launch_raw(axpy, TDL_SHAPE(1), TDL_SHAPE(1), y, y), TDL_ERROR_TYPE,
                 "not a raw");
    assert_doubles(y, 1, 2, 3);
    assert_int_equal(statistic(TDL_COMPILES), 0);
}

static void test_null_operands_keep_their_message(void **state) {
    (void)state;
    tdl_kernel *axpy = parse_kernel("axpy", AXPY);
    tdl_array *y = DOUBLES(1);
    assert_fails(tdl_launch(axpy, y, tdl_empty(the_device, TDL_F64, TDL_SHAPE(-1))),
                 TDL_ERROR_VALUE, "negative extent");
    assert_fails(tdl_launch(tdl_module_kernel(tdl_module_load("absent.tdl"), "k"), y),
                 TDL_ERROR_FILE, "absent.tdl");
    assert_fails(tdl_read(tdl_zeros(tdl_device_open("abacus"), TDL_F64, TDL_SHAPE()), NULL, 0),
                 TDL_ERROR_VALUE, "abacus");
}

static void test_arrays_on_two_devices(void **state) {
    (void)state;
    tdl_device *other = tdl_device_open("reference");
    tdl_array *there = tdl_to_device(DOUBLES(1, 2), other);
    tdl_device_close(other);
    tdl_kernel *axpy = parse_kernel("axpy", AXPY);
    tdl_array *y = DOUBLES(5, 5);
    assert_fails(tdl_launch(axpy, y, there), TDL_ERROR_VALUE, "'x'", "reference",
                 tdl_device_name(the_device));
    assert_ok(tdl_launch(axpy, y, tdl_to_device(there, the_device)));
    assert_doubles(y, 7, 9);
}

static void test_integers_must_be_in_range(void **state) {
    (void)state;
    tdl_kernel *keep = parse_kernel(
        "keep", "kernel keep(f64 y[4], i8 a, u64 b = 0, i64 c = 0, bool d = false) {\n"
                "    y[0] = f64(a); y[1] = f64(b); y[2] = f64(c); y[3] = d ? 1 : 0; }");
    tdl_array *y = DOUBLES(0, 0, 0, 0);
    assert_ok(tdl_launch(keep, y, -128, UINT64_MAX, INT64_MIN, true));
    assert_doubles(y, -128, 0x1p64, -0x1p63, 1);
    assert_fails(tdl_launch(keep, y, 128), TDL_ERROR_VALUE, "'a'", "i8", "128");
    assert_fails(tdl_launch(keep, y, UINT64_MAX), TDL_ERROR_VALUE, "18446744073709551615");
    assert_fails(tdl_launch(keep, y, 1.0), TDL_ERROR_TYPE, "'a'", "float");
    assert_fails(tdl_launch(keep, y, 0, -1), TDL_ERROR_VALUE, "'b'", "-1");
    assert_fails(tdl_launch(keep, y, 0, 0, (uint64_t)1 << 63), TDL_ERROR_VALUE, "'c'");
    assert_fails(tdl_launch(keep, y, 0, 0, 0, 2), TDL_ERROR_VALUE, "'d'");
}

static void test_extent_formulas(void **state) {
    (void)state;
    tdl_kernel *widths = parse_kernel(
        "widths", "kernel widths(const f64 edges[n + 1], f64 out[n * k], i32 k) {\n"
                  "    foreach (i : n * k) out[i] = edges[i / k + 1] - edges[i / k]; }");
    tdl_array *out = DOUBLES(0, 0, 0, 0);
    assert_ok(tdl_launch(widths, DOUBLES(1, 4, 9), out, 2));
    assert_doubles(out, 3, 3, 5, 5);
    assert_fails(tdl_launch(widths, DOUBLES(1, 4, 9), out, 3), TDL_ERROR_VALUE, "'out'", "(6)",
                 "(4)", "k is 3");
    assert_fails(tdl_launch(widths, tdl_empty(the_device, TDL_F64, TDL_SHAPE(0)), out, 1),
                 TDL_ERROR_VALUE, "'edges'", "n + 1", "(0)");
}

static void test_pointers_and_the_default_device(void **state) {
    (void)state;
    const char *source = "kernel total(f64 &sum, const f64 x[n]) { foreach (i : n) sum += x[i]; }\n"
                         "kernel twice(i32 &a, i32 &b) { a += 1; b *= 2; }";
    double sum = 100;
    float single = 0;
    tdl_kernel *total = parse_kernel("total", source);
    assert_ok(tdl_launch(total, &sum, DOUBLES(1, 2, 3)));
    assert_true(sum == 106);
    assert_fails(tdl_launch(total, &single, DOUBLES(1)), TDL_ERROR_TYPE, "'sum'", "f64", "f32");

    int both = 3;
    int64_t compiled_in = statistic(TDL_COMPILE_NANOSECONDS);
    assert_ok(tdl_launch(parse_kernel("twice", source), &both, &both));
    assert_int_equal(both, 8);
    assert_true(statistic(TDL_COMPILE_NANOSECONDS) > compiled_in);
}

static void test_small_arrays_and_complex_numbers_as_values(void **state) {
    (void)state;
    tdl_kernel *turn = parse_kernel(
        "turn", "kernel turn(vec<f64, 2> p[n], mat<f64, 2, 2> A, c128 z[n], c128 w) {\n"
                "    foreach (i : n) { p[i] = A @ p[i]; z[i] *= w; } }");
    tdl_array *p = tdl_from_host(the_device, TDL_F64, TDL_SHAPE(2, 2), (double[]){1, 2, 3, 4});
    tdl_array *z = tdl_from_host(the_device, TDL_C128, TDL_SHAPE(2), (double[]){1, 2, 3, 4});
    tdl_array *matrix = tdl_from_host(the_device, TDL_I32, TDL_SHAPE(2, 2), (int[]){0, -1, 1, 0});
    assert_ok(tdl_launch(turn, p, matrix, z, 2.0 * I));
    assert_doubles(p, -2, 1, -4, 3);
    assert_doubles(z, -4, 2, -8, 6);
    assert_fails(tdl_launch(turn, p, DOUBLES(1, 2), z, 1), TDL_ERROR_VALUE, "'A'", "(2, 2)", "(2)");
    assert_fails(tdl_launch(turn, p, 1.0, z, 1), TDL_ERROR_TYPE, "'A'", "4 components");
}

static void test_named_arguments_and_created_arrays(void **state) {
    (void)state;
    tdl_kernel *ramp =
        parse_kernel("ramp", "kernel ramp<T>(T y[n], T &last, T start = 1, T step = 1) {\n"
                             "    foreach (i : n) y[i] += start + T(i) * step; last = y[n - 1]; }");
    tdl_argument arguments[] = {
        {"step", TDL_VALUE(0.5)}, {"n", TDL_VALUE(3)}, {"T", tdl_value_type(TDL_F32)}};
    tdl_call call = {.kernel = ramp, .arguments = arguments, .argument_count = 2};
    tdl_array *created[4];
    assert_ok(tdl_call_launch(&call, created));
    assert_doubles(created[0], 1, 1.5, 2);
    assert_doubles(created[1], 2);
    assert_null(created[2]);
    assert_int_equal(tdl_call_dtype(&call, 2), TDL_F64);
    assert_fails(tdl_call_launch(&call, NULL), TDL_ERROR_TYPE, "'y'", "missing");

    call.argument_count = 3;
    assert_int_equal(tdl_call_dtype(&call, 2), TDL_F32);
    int64_t in_use = statistic(TDL_BYTES_IN_USE);
    call.argument_count = 1;
    assert_fails(tdl_call_launch(&call, created), TDL_ERROR_TYPE, "'y'", "give n");
    assert_null(created[0]);
    assert_int_equal(statistic(TDL_BYTES_IN_USE), in_use);

    call.argument_count = 2;
    arguments[1].name = "stride";
    assert_fails(tdl_call_launch(&call, created), TDL_ERROR_TYPE, "'stride'", "T step = 1");
    arguments[1].name = "step";
    assert_fails(tdl_call_launch(&call, created), TDL_ERROR_TYPE, "'step'", "twice");
}

static void test_any_rank(void **state) {
    (void)state;
    tdl_kernel *number = parse_kernel("number", "kernel number(f64 y[...n], const f64 x[...n]) {\n"
                                                "    foreach (i : n) y[i] = x[i] + i; }");
    tdl_array *x = tdl_from_host(the_device, TDL_F64, TDL_SHAPE(2, 1, 2), (double[]){5, 6, 7, 8});
    tdl_array *created[2];
    tdl_argument argument = {"x", TDL_VALUE(x)};
    assert_ok(tdl_call_launch(
        &(tdl_call){.kernel = number, .arguments = &argument, .argument_count = 1}, created));
    assert_int_equal(tdl_rank(created[0]), 3);
    assert_doubles(created[0], 5, 7, 9, 11);
    assert_fails(tdl_launch(number, DOUBLES(0, 0, 0, 0), x), TDL_ERROR_VALUE, "'x'", "(4)",
                 "(2, 1, 2)");

    tdl_array *single = tdl_zeros(the_device, TDL_F64, TDL_SHAPE());
    assert_ok(
        tdl_launch(number, single, tdl_from_host(the_device, TDL_F64, TDL_SHAPE(), &(double){3})));
    assert_doubles(single, 3);
    assert_ok(tdl_launch(number, tdl_empty(the_device, TDL_F64, TDL_SHAPE(3, 0)),
                         tdl_empty(the_device, TDL_F64, TDL_SHAPE(3, 0))));
    assert_int_equal(statistic(TDL_COMPILES), 1);
}

static void test_raw_launches(void **state) {
    (void)state;
    tdl_kernel *ids =
        parse_kernel("ids", "raw kernel ids(f64 y[n]) {\n"
                            "    y[global_id(0)] = 10 * group_id(0) + local_id(0); }");
    tdl_array *y = DOUBLES(-1, -1, -1, -1);
    assert_ok(tdl_launch_raw(ids, TDL_SHAPE(0), TDL_SHAPE(2), y));
    assert_doubles(y, -1, -1, -1, -1);
    assert_ok(tdl_launch_raw(ids, TDL_SHAPE(2), TDL_SHAPE(2), y));
    assert_doubles(y, 0, 1, 10, 11);
    assert_fails(tdl_launch(ids, y), TDL_ERROR_TYPE, "raw", "groups");
    assert_fails(tdl_launch_raw(ids, TDL_SHAPE(-1), TDL_SHAPE(2), y), TDL_ERROR_VALUE, "(-1)");
    assert_fails(tdl_launch_raw(ids, TDL_SHAPE(1), TDL_SHAPE(0), y), TDL_ERROR_VALUE, "group size");
    assert_fails(tdl_launch_raw(ids, TDL_SHAPE(1, 1, 1, 1), TDL_SHAPE(1), y), TDL_ERROR_VALUE,
                 "1 to 3 axes");
    assert_fails(tdl_launch_raw(ids, TDL_SHAPE(1), TDL_SHAPE(1024, 1024), y), TDL_ERROR_UNSUPPORTED,
                 "too large", "1024");
    assert_fails(tdl_launch_raw(ids, TDL_SHAPE(INT64_MAX), TDL_SHAPE(2), y), TDL_ERROR_VALUE,
                 "items");
}

static void test_refusals_change_nothing(void **state) {
    (void)state;
    tdl_kernel *shift = parse_kernel("shift", "kernel shift(f64 y[n], const f64 x[m]) {\n"
                                              "    require(n > 1, \"too short\");\n"
                                              "    foreach (i : n) y[i] = x[i + 1];\n"
                                              "}");
    tdl_array *y = DOUBLES(7, 7);
    assert_fails(tdl_launch(shift, DOUBLES(1), y), TDL_ERROR_VALUE, "test.tdl:2", "too short");
    assert_fails(tdl_launch(shift, y, DOUBLES(1, 2)), TDL_ERROR_INDEX, "test.tdl:3");
    assert_doubles(y, 7, 7);
}

static void test_a_failed_check_is_reported_once(void **state) {
    (void)state;
    tdl_kernel *pick = parse_kernel("pick", "kernel pick(f64 y[n], const f64 x[m]) {\n"
                                            "    foreach (i : n) y[i] = x[i64(y[i])];\n"
                                            "}");
    assert_ok(tdl_launch(pick, DOUBLES(0, 1), DOUBLES(5, 6, 7)));
    assert_ok(tdl_device_set(the_device, TDL_CHECK, 1));
    assert_fails(launch_and_wait(tdl_launch(pick, DOUBLES(0, 77), DOUBLES(5, 6, 7))),
                 TDL_ERROR_INDEX, "test.tdl:2", "77", "3");
    tdl_array *y = DOUBLES(2, 0);
    assert_ok(launch_and_wait(tdl_launch(pick, y, DOUBLES(5, 6, 7))));
    assert_doubles(y, 7, 5);
}

static void test_prints_outlive_their_module(void **state) {
    (void)state;
    tdl_module *module = tdl_module_parse(
        "say.tdl", "kernel say(const f64 x[n]) { for (k : n) foreach (i : 1) print(x[k + i]); }");
    assert_int_equal(fflush(stdout), 0);
    int original = dup(STDOUT_FILENO);
    int file = open(test_path("printed"), O_RDWR | O_CREAT, 0600);
    dup2(file, STDOUT_FILENO);
    tdl_status status = tdl_launch(tdl_module_kernel(module, "say"), DOUBLES(0.1, -2.5));
    tdl_module_free(module);
    status = status ? status : tdl_launch(parse_kernel("axpy", AXPY), DOUBLES(1), DOUBLES(1));
    status = launch_and_wait(status);
    dup2(original, STDOUT_FILENO);
    close(original);
    char printed[64] = "";
    assert_true(pread(file, printed, sizeof printed - 1, 0) >= 0);
    close(file);
    assert_ok(status);
    assert_string_equal(printed, "0.1\n-2.5\n");
}

static void test_scratch_goes_back_to_the_pool(void **state) {
    (void)state;
    tdl_kernel *flip = parse_kernel("flip", "kernel flip(f64 y[n], i64 room) {\n"
                                            "    scratch f64 t[room];\n"
                                            "    foreach (i : n) t[i] = y[n - 1 - i];\n"
                                            "    foreach (i : n) y[i] = t[i];\n"
                                            "}");
    tdl_array *y = DOUBLES(1, 2, 3);
    for (int round = 0; round < 3; round++) {
        assert_ok(tdl_launch(flip, y, 3));
    }
    assert_doubles(y, 3, 2, 1);
    assert_int_equal(statistic(TDL_BYTES_IN_USE), 3 * sizeof(double));
    assert_int_not_equal(tdl_launch(flip, y, INT64_MAX), TDL_OK);
    assert_doubles(y, 3, 2, 1);
}

/* Each launch differs from the one before in one thing, which no memory of that one may hide. */
static void test_repeated_launches_notice_each_change(void **state) {
    (void)state;
    tdl_kernel *step = parse_kernel(
        "step", "kernel step(f64 y[n], const f64 x[n + k], i8 k, static i32 s, i8 a, f64 b = 1) {\n"
                "    require(a != 0, \"zero\");\n"
                "    foreach (i : n) { y[i] = s * x[i] + a; y[i] += b * x[i]; } }");
    tdl_array *x = DOUBLES(1, 2);
    tdl_array *y = DOUBLES(0, 0);
    tdl_array *z = DOUBLES(0, 0);
    for (int round = 0; round < 2; round++) {
        assert_ok(tdl_launch(step, y, x, 0, 1, 1));
        assert_doubles(y, 3, 5);
    }
    assert_ok(tdl_launch(step, y, x, 0, 1, 2));
    assert_doubles(y, 4, 6);
    assert_fails(tdl_launch(step, y, x, 0, 1, 0), TDL_ERROR_VALUE, "zero");
    assert_fails(tdl_launch(step, y, x, 0, 1, 0), TDL_ERROR_VALUE, "zero");
    assert_fails(tdl_launch(step, y, x, 0, 1, 200), TDL_ERROR_VALUE, "range");
    assert_fails(tdl_launch(step, y, x, 1, 1, 2), TDL_ERROR_VALUE, "(3)");
    assert_fails(tdl_launch(step, tdl_read_only(y), x, 0, 1, 2), TDL_ERROR_VALUE, "read-only");
    assert_ok(tdl_launch(step, z, y, 0, 1, 2));
    assert_doubles(z, 10, 14);
    assert_ok(tdl_launch(step, y, y, 0, 1, 2));
    assert_doubles(y, 12, 16);
    assert_ok(tdl_launch(step, y, x, 0, 1, 2, 10));
    assert_doubles(y, 13, 24);
    assert_ok(tdl_launch(step, y, x, 0, 1, 2));
    assert_doubles(y, 4, 6);
    assert_ok(tdl_launch(step, y, x, 0, 2, 2));
    assert_doubles(y, 5, 8);
    tdl_array *longer = DOUBLES(0, 0, 0);
    assert_ok(tdl_launch(step, longer, DOUBLES(1, 2, 3), 0, 2, 2));
    assert_doubles(longer, 5, 8, 11);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FIXTURE_TEST(test_defaults_and_numbers),
        FIXTURE_TEST(test_wrong_arguments_name_both_sides),
        FIXTURE_TEST(test_null_operands_keep_their_message),
        FIXTURE_TEST(test_arrays_on_two_devices),
        FIXTURE_TEST(test_integers_must_be_in_range),
        FIXTURE_TEST(test_extent_formulas),
        FIXTURE_TEST(test_pointers_and_the_default_device),
        FIXTURE_TEST(test_small_arrays_and_complex_numbers_as_values),
        FIXTURE_TEST(test_named_arguments_and_created_arrays),
        FIXTURE_TEST(test_any_rank),
        FIXTURE_TEST(test_raw_launches),
        FIXTURE_TEST(test_refusals_change_nothing),
        FIXTURE_TEST(test_a_failed_check_is_reported_once),
        FIXTURE_TEST(test_prints_outlive_their_module),
        FIXTURE_TEST(test_repeated_launches_notice_each_change),
        FIXTURE_TEST(test_scratch_goes_back_to_the_pool),
    };
    return fixture_has_device() ? cmocka_run_group_tests(tests, NULL, NULL) : 77;
}
