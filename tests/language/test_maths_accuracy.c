/* The maths functions against the C library's long double ones, on each CPU variant. */
#include "differential/random.h"

#include <float.h>
#include <math.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <treadle.h>

#include <cmocka.h>

enum {
    SAMPLES = 30011,
    PROMISED_ULP = 4
};

static long double rsqrtl(long double x) {
    return 1 / sqrtl(x);
}

static long double scale(long double x, long double exponent) {
    return ldexpl(x, isnan(exponent) ? 0 : (int)fmaxl(fminl(exponent, 9999), -9999));
}

typedef struct function {
    const char *call;
    double allowed_ulp;
    long double (*unary)(long double);
    long double (*binary)(long double, long double);
} function;

#define UNARY(NAME, ULP) {#NAME "(a)", ULP, NAME##l, NULL}
#define BINARY(NAME, ULP) {#NAME "(a, b)", ULP, NULL, NAME##l}

/* Just over a half allows for the oracle's own rounding. */
static const function functions[] = {
    UNARY(sqrt, 0.501),
    UNARY(floor, 0),
    UNARY(ceil, 0),
    UNARY(trunc, 0),
    UNARY(round, 0),
    UNARY(rint, 0),
    BINARY(fmod, 0),
    {"ldexp(a, i32(b))", 0.501, NULL, scale},
    UNARY(rsqrt, PROMISED_ULP),
    UNARY(cbrt, PROMISED_ULP),
    UNARY(exp, PROMISED_ULP),
    UNARY(exp2, PROMISED_ULP),
    UNARY(expm1, PROMISED_ULP),
    UNARY(log, PROMISED_ULP),
    UNARY(log2, PROMISED_ULP),
    UNARY(log10, PROMISED_ULP),
    UNARY(log1p, PROMISED_ULP),
    BINARY(pow, PROMISED_ULP),
    BINARY(hypot, PROMISED_ULP),
    UNARY(sin, PROMISED_ULP),
    UNARY(cos, PROMISED_ULP),
    UNARY(tan, PROMISED_ULP),
    UNARY(asin, PROMISED_ULP),
    UNARY(acos, PROMISED_ULP),
    UNARY(atan, PROMISED_ULP),
    BINARY(atan2, PROMISED_ULP),
    UNARY(sinh, PROMISED_ULP),
    UNARY(cosh, PROMISED_ULP),
    UNARY(tanh, PROMISED_ULP),
    UNARY(asinh, PROMISED_ULP),
    UNARY(acosh, PROMISED_ULP),
    UNARY(atanh, PROMISED_ULP),
    UNARY(erf, PROMISED_ULP),
    UNARY(erfc, PROMISED_ULP),
    UNARY(tgamma, PROMISED_ULP),
    UNARY(lgamma, PROMISED_ULP),
};

#define FUNCTION_COUNT ((int)(sizeof functions / sizeof functions[0]))

/* Every pair of these, with either sign, is tried. They include the edges of overflow. */
static const double specials[] = {0,       1,       2,
                                  3,       0.5,     2.5,
                                  1e-20,   3e-20,   1e20,
                                  1e30,    2e38,    1e200,
                                  1e308,   35.04,   88.72,
                                  89,      89.4,    103.9,
                                  127.99,  171.6,   709.7827128,
                                  710,     710.47,  745.1,
                                  1023.99, M_PI,    M_PI_2,
                                  0x1p23,  0x1p52,  FLT_TRUE_MIN,
                                  FLT_MIN, FLT_MAX, DBL_TRUE_MIN,
                                  DBL_MIN, DBL_MAX, INFINITY,
                                  NAN};

/* The inputs of one type, held exactly as doubles, and the right answers. */
typedef struct samples {
    bool single;
    double a[SAMPLES];
    double b[SAMPLES];
    long double answers[FUNCTION_COUNT][SAMPLES];
} samples;

static double random_input(uint64_t *random, bool single) {
    static const double widths[] = {1, 1, 4, 12, 40, 110, 200, 760, 1100, 1e6};
    double unit = (double)(random_next(random) >> 11) * 0x1p-52 - 1;
    switch (random_below(random, 8)) {
    case 0:
    case 1:
    case 2:
        return ldexp(unit,
                     single ? random_below(random, 278) - 149 : random_below(random, 2099) - 1074);
    case 3:
        unit = ldexp(unit, -random_below(random, single ? 24 : 53));
        return random_chance(random, 50) ? random_below(random, 9) - 4 + unit
                                         : random_below(random, 100000) * M_PI_2 + unit;
    default:
        return unit * RANDOM_PICK(random, widths);
    }
}

static double special_input(int index) {
    return index % 2 ? -specials[index / 2] : specials[index / 2];
}

static void fill_samples(samples *set, bool single) {
    const int special_count = 2 * (int)(sizeof specials / sizeof specials[0]);
    uint64_t random = 1;
    set->single = single;
    for (int k = 0; k < SAMPLES; k++) {
        bool is_special = k < special_count * special_count;
        double a = is_special ? special_input(k % special_count) : random_input(&random, single);
        double b = is_special ? special_input(k / special_count) : random_input(&random, single);
        set->a[k] = single ? (float)a : a;
        set->b[k] = single ? (float)b : b;
        for (int index = 0; index < FUNCTION_COUNT; index++) {
            const function *tested = &functions[index];
            set->answers[index][k] =
                tested->unary ? tested->unary(set->a[k]) : tested->binary(set->a[k], set->b[k]);
        }
    }
}

/* An infinity counts as the first number past the largest. */
static double error_in_ulp(bool single, double actual, long double answer, long double least) {
    if (isnan(actual) || isnan(answer)) {
        return isnan(actual) && isnan(answer) ? 0 : INFINITY;
    }
    if ((answer == 0 && actual == 0 && !signbit(answer) != !signbit(actual)) ||
        (isinf(answer) && answer != actual)) {
        return INFINITY;
    }
    long double limit = ldexpl(1, single ? FLT_MAX_EXP : DBL_MAX_EXP);
    long double bounded_answer = fminl(fmaxl(answer, -limit), limit);
    long double bounded_actual = fminl(fmaxl(actual, -limit), limit);
    long double magnitude = fmaxl(fmaxl(fabsl(bounded_answer), least), single ? FLT_MIN : DBL_MIN);
    long double ulp = ldexpl(single ? FLT_EPSILON : DBL_EPSILON, ilogbl(magnitude));
    return (double)(fabsl(bounded_actual - bounded_answer) / ulp);
}

static bool is_accurate(const samples *set, int index, const double *results) {
    const function *tested = &functions[index];
    double worst = 0;
    int worst_at = 0;
    for (int k = 0; k < SAMPLES; k++) {
        /* Near its zeros, which all lie below 3, lgamma is held to an absolute error. */
        long double least = tested->unary == lgammal && set->a[k] < 3 ? 1 : 0;
        double error = error_in_ulp(set->single, results[k], set->answers[index][k], least);
        worst_at = error > worst ? k : worst_at;
        worst = fmax(worst, error);
    }
    if (worst > tested->allowed_ulp) {
        print_error("%s %s is out by %.3g ULP at a = %.17g, b = %.17g: %.17g, not %.17Lg\n",
                    set->single ? "f32" : "f64", tested->call, worst, set->a[worst_at],
                    set->b[worst_at], results[worst_at], set->answers[index][worst_at]);
    }
    return worst <= tested->allowed_ulp;
}

static tdl_module *parse_kernel(bool single) {
    char source[4096];
    int length = snprintf(source, sizeof source,
                          "typedef %s T;\n"
                          "kernel all(const f64 as[n], const f64 bs[n], f64 y[count, n]) {\n"
                          "    foreach (i : n) {\n"
                          "        T a = as[i], b = bs[i];\n",
                          single ? "f32" : "f64");
    for (int index = 0; index < FUNCTION_COUNT; index++) {
        length += snprintf(source + length, sizeof source - (size_t)length, "y[%d, i] = %s;\n",
                           index, functions[index].call);
    }
    (void)snprintf(source + length, sizeof source - (size_t)length, "}}");
    return tdl_module_parse("maths.tdl", source);
}

static int count_inaccurate(tdl_device *device, samples *set) {
    static double results[FUNCTION_COUNT][SAMPLES];
    tdl_module *module = parse_kernel(set->single);
    tdl_scope scope = tdl_scope_begin();
    tdl_array *y = tdl_empty(device, TDL_F64, TDL_SHAPE(FUNCTION_COUNT, SAMPLES));
    if (tdl_launch(tdl_module_kernel(module, "all"),
                   tdl_from_host(device, TDL_F64, TDL_SHAPE(SAMPLES), set->a),
                   tdl_from_host(device, TDL_F64, TDL_SHAPE(SAMPLES), set->b), y) ||
        tdl_read(y, results, sizeof results)) {
        fail_msg("%s", tdl_error());
    }
    tdl_scope_end(scope);
    tdl_module_free(module);
    int count = 0;
    for (int index = 0; index < FUNCTION_COUNT; index++) {
        count += !is_accurate(set, index, results[index]);
    }
    return count;
}

static samples singles;
static samples doubles;

static void test_device(void **state) {
    tdl_device *device = tdl_device_open(*state);
    if (!device) {
        assert_string_not_equal(*state, "reference");
        skip();
    }
    int inaccurate = count_inaccurate(device, &singles) + count_inaccurate(device, &doubles);
    tdl_device_close(device);
    assert_int_equal(inaccurate, 0);
}

#define ON_DEVICE(NAME) {NAME, test_device, NULL, NULL, NAME}

int main(void) {
    const struct CMUnitTest tests[] = {
        ON_DEVICE("reference"), ON_DEVICE("cpu:avx512"), ON_DEVICE("cpu:avx2"),
        ON_DEVICE("cpu:sse4"),  ON_DEVICE("cpu:neon"),
    };
    fill_samples(&singles, true);
    fill_samples(&doubles, false);
    return cmocka_run_group_tests(tests, NULL, NULL);
}
