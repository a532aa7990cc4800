/* The stand-in driver's arithmetic against the host's. Code in a macro is compiled twice: by the C
 * compiler for the answers, and as a string by NVRTC. */
#include "base/text.h"
#include "cuda/harness.h"

#include <fenv.h>
#include <float.h>
#include <math.h>
#include <string.h>

enum {
    CASES = 1024,
    RESULTS = 32
};

/* A row holds two operands, and then the results. */
typedef uint64_t row[2 + RESULTS];

#define ROW_KERNEL(name, body)                                                                     \
    KERNEL name(uint64_t *rows) {                                                                  \
        uint64_t *in = rows + 34 * (blockIdx.x * blockDim.x + threadIdx.x);                        \
        uint64_t *out = in + 2;                                                                    \
        body                                                                                       \
    }

static uint64_t next_random(void) {
    static uint64_t seed = 7;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return seed ^ seed >> 32;
}

/* Random magnitudes, and the neighbours of powers of two. */
static uint64_t random_integer(void) {
    uint64_t word = next_random() % 3
                        ? next_random() >> next_random() % 64
                        : ((uint64_t)1 << (next_random() % 8 * 8 + 7)) - next_random() % 2;
    return next_random() % 2 ? word : 0 - word;
}

static void check_rows(CUmodule module, const char *name,
                       void (*answer)(const uint64_t *in, uint64_t *out)) {
    static row rows[CASES];
    memset(rows, 0, sizeof rows);
    for (int i = 0; i < CASES; i++) {
        rows[i][0] = random_integer();
        rows[i][1] = i % 16 ? random_integer() : rows[i][0];
    }
    harness_run_in_place(module, name, CASES / 64, 64, rows, sizeof rows);
    for (int i = 0; i < CASES; i++) {
        uint64_t expected[RESULTS] = {0};
        answer(rows[i], expected);
        for (int k = 0; k < RESULTS; k++) {
            if (rows[i][2 + k] != expected[k]) {
                fail_msg("%s(%#lx, %#lx) gives %#lx as result %d, not %#lx", name, rows[i][0],
                         rows[i][1], rows[i][2 + k], k, expected[k]);
            }
        }
    }
}

/* ---- Integers ---- */

#define INTEGER_BODY(T)                                                                            \
    T a = (T)in[0];                                                                                \
    T b = (T)in[1];                                                                                \
    int shift = (int)(in[1] % (8 * sizeof(T)));                                                    \
    T divisor = b == 0 || b == (T) - 1 ? 3 : b;                                                    \
    out[0] = (T)((uint64_t)a + b);                                                                 \
    out[1] = (T)((uint64_t)a - b);                                                                 \
    out[2] = (uint64_t)a * b + 5;                                                                  \
    out[3] = (T)(a / divisor);                                                                     \
    out[4] = (T)(a % divisor);                                                                     \
    out[5] = (T)(a / 7) + 3 * (uint64_t)(T)(b % 10);                                               \
    out[6] = (T)((uint64_t)a << shift);                                                            \
    out[7] = (T)(a >> shift);                                                                      \
    out[8] = (T)((a & b) ^ (~a | 0x55));                                                           \
    out[9] = a < b ? a : b;                                                                        \
    out[10] = a > b ? a : b;                                                                       \
    out[11] = (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a >= b && b > 9);                       \
    out[12] = (T)(a >> 3 & 15);                                                                    \
    out[13] = (T)(a > 0 ? (uint64_t)a : 0 - (uint64_t)a);                                          \
    out[14] = (uint32_t)a << (shift & 31) | (uint32_t)a >> (-shift & 31);                          \
    out[15] = (uint64_t)(int8_t)a + (uint64_t)(int16_t)b + (uint8_t)b;                             \
    float single = (float)a;                                                                       \
    double wide = (double)a;                                                                       \
    memcpy(&out[16], &single, 4);                                                                  \
    memcpy(&out[17], &wide, 8);                                                                    \
    out[18] = (T)(single * 0.375F);                                                                \
    out[19] = (T)(wide * 0.375);

#define INTEGER_TYPES(X)                                                                           \
    X(int8_t) X(uint8_t) X(int16_t) X(uint16_t) X(int32_t) X(uint32_t) X(int64_t) X(uint64_t)
#define INTEGER_ANSWER(T)                                                                          \
    static void answer_##T(const uint64_t *in, uint64_t *out) {                                    \
        INTEGER_BODY(T)                                                                            \
    }
#define INTEGER_KERNEL(T) ROW_KERNEL(on_##T, INTEGER_BODY(T))
#define INTEGER_SOURCE(T) CUDA_SOURCE(INTEGER_KERNEL(T))
#define INTEGER_CHECK(T) check_rows(module, "on_" #T, answer_##T);

INTEGER_TYPES(INTEGER_ANSWER)

static void every_integer_type_computes_as_in_c(void **state) {
    (void)state;
    CUmodule module = harness_compile(INTEGER_TYPES(INTEGER_SOURCE));
    INTEGER_TYPES(INTEGER_CHECK)
}

static void answer_bits(const uint64_t *in, uint64_t *out) {
    __extension__ typedef __int128 wide;
    __extension__ typedef unsigned __int128 wide_unsigned;
    uint32_t low = (uint32_t)in[0];
    out[0] = __builtin_popcountll(in[0]) + 100 * __builtin_popcount(low);
    out[1] = (in[0] ? __builtin_clzll(in[0]) : 64) + 100 * (low ? __builtin_clz(low) : 32);
    out[2] = __builtin_ffsll((int64_t)in[0]) + 100 * __builtin_ffs((int32_t)low);
    out[3] = (uint64_t)((wide_unsigned)in[0] * in[1] >> 64);
    out[4] = (uint64_t)((wide)(int64_t)in[0] * (int64_t)in[1] >> 64);
    out[5] = (uint64_t)((int64_t)(int32_t)in[0] * (int32_t)in[1] >> 32);
    out[6] = __builtin_bswap32(low);
    for (int bit = 0; bit < 64; bit++) {
        out[7] |= (in[0] >> bit & 1) << (63 - bit);
    }
}

static void bit_intrinsics_match_the_compilers(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(ROW_KERNEL(bits, {
        out[0] = __popcll(in[0]) + 100 * __popc(in[0]);
        out[1] = __clzll(in[0]) + 100 * __clz(in[0]);
        out[2] = __ffsll(in[0]) + 100 * __ffs(in[0]);
        out[3] = __umul64hi(in[0], in[1]);
        out[4] = __mul64hi(in[0], in[1]);
        out[5] = __mulhi(in[0], in[1]);
        out[6] = __byte_perm(in[0], in[1], 0x0123);
        out[7] = __brevll(in[0]);
    })));
    check_rows(module, "bits", answer_bits);
}

/* ---- Floats ---- */

/* The operands are any bits at all. A NaN's payload is not compared. */
#define FLOAT_BODY(T, sqrt, fma)                                                                   \
    T a;                                                                                           \
    T b;                                                                                           \
    memcpy(&a, &in[0], sizeof a);                                                                  \
    memcpy(&b, &in[1], sizeof b);                                                                  \
    T results[8];                                                                                  \
    results[0] = a + b;                                                                            \
    results[1] = a - b;                                                                            \
    results[2] = a * b;                                                                            \
    results[3] = a / b;                                                                            \
    results[4] = sqrt(a);                                                                          \
    results[5] = fma(a, b, -a);                                                                    \
    results[6] = (float)a;                                                                         \
    results[7] = 1 / b;                                                                            \
    for (int k = 0; k < 8; k++) {                                                                  \
        T result = results[k] == results[k] ? results[k] : 77;                                     \
        memcpy(&out[k], &result, sizeof result);                                                   \
    }                                                                                              \
    out[8] = (a < b) + 2 * (a <= b) + 4 * (a == b) + 8 * (a != b) + 16 * !(a > b);

static void answer_f32(const uint64_t *in, uint64_t *out) {
    FLOAT_BODY(float, sqrtf, fmaf)
}

static void answer_f64(const uint64_t *in, uint64_t *out) {
    FLOAT_BODY(double, sqrt, fma)
}

static void basic_float_operations_give_the_same_bits(void **state) {
    (void)state;
    check_rows(harness_compile(CUDA_SOURCE(ROW_KERNEL(f32, FLOAT_BODY(float, sqrtf, fmaf)))), "f32",
               answer_f32);
    check_rows(harness_compile(CUDA_SOURCE(ROW_KERNEL(f64, FLOAT_BODY(double, sqrt, fma)))), "f64",
               answer_f64);
}

static void conversions_round_and_saturate_as_ptx_says(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(
        __device__ uint16_t half(double value) {
            uint16_t bits;
            asm("cvt.rn.f16.f64 %0, %1;" : "=h"(bits) : "d"(value));
            return bits;
        } __device__ uint16_t brain(float value) {
            uint16_t bits;
            asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
            return bits;
        } __device__ uint32_t unhalf(uint16_t bits) {
            float value;
            asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
            return __float_as_uint(value);
        } KERNEL corners(uint64_t *out) {
            float one = out[0];
            float nan = (one - 1) / (one - 1);
            *out++ = __float2int_rz(3e9F * one);
            *out++ = __float2uint_rz(-5 * one);
            *out++ = __float2int_rz(nan);
            *out++ = __double2int_rz(nan);
            *out++ = __float2ll_rz(nan);
            *out++ = __float2int_rn(2.5F * one) + 10 * __float2int_ru(2.5F * one);
            *out++ = __float_as_uint(__fadd_ru(one, 1e-20F));
            *out++ = __float_as_uint(__fadd_rz(one, -1e-20F));
            *out++ = half(65519.0 * one);
            *out++ = half(-65520.0 * one);
            *out++ = half(0x1.002p0 * one);
            *out++ = half(0x1.0020000001p0 * one);
            *out++ = half(0x1.8p-24 * one);
            *out++ = brain(0x1.03p0F * one);
            *out++ = unhalf(0x8001 * (int)one);
            *out++ = unhalf(0x3555 * (int)one);
        }));
    const uint64_t expected[] = {INT32_MAX,  0,      0,          (uint64_t)INT32_MIN,
                                 1ULL << 63, 32,     0x3F800001, 0x3F7FFFFF,
                                 0x7BFF,     0xFC00, 0x3C00,     0x3C01,
                                 2,          0x3F82, 0xB3800000, 0x3EAAA000};
    uint64_t results[COUNT_OF(expected)] = {1};
    harness_run_in_place(module, "corners", 1, 1, results, sizeof results);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_int_equal(results[i], expected[i]);
    }
}

/* ---- The maths library ---- */

static double reciprocal_sqrt(double x) {
    return 1 / sqrt(x);
}

static double scale(double x, double exponent) {
    return ldexp(x, (int)fmax(-300, fmin(300, exponent)));
}

#define UNARY(name) {#name "(a)", name, NULL}
#define BINARY(name) {#name "(a, b)", NULL, name}

static const struct {
    const char *call;
    double (*unary)(double);
    double (*binary)(double, double);
} functions[] = {UNARY(cbrt),
                 UNARY(exp),
                 UNARY(exp2),
                 UNARY(expm1),
                 UNARY(log),
                 UNARY(log2),
                 UNARY(log10),
                 UNARY(log1p),
                 UNARY(sin),
                 UNARY(cos),
                 UNARY(tan),
                 UNARY(asin),
                 UNARY(acos),
                 UNARY(atan),
                 UNARY(sinh),
                 UNARY(cosh),
                 UNARY(tanh),
                 UNARY(asinh),
                 UNARY(acosh),
                 UNARY(atanh),
                 UNARY(erf),
                 UNARY(erfc),
                 UNARY(tgamma),
                 UNARY(lgamma),
                 UNARY(floor),
                 UNARY(ceil),
                 UNARY(trunc),
                 UNARY(round),
                 UNARY(rint),
                 UNARY(fabs),
                 BINARY(pow),
                 BINARY(hypot),
                 BINARY(atan2),
                 BINARY(fmod),
                 BINARY(copysign),
                 BINARY(fmin),
                 BINARY(fmax),
                 {"rsqrt(a)", reciprocal_sqrt, NULL},
                 {"ldexp(a, (int)fmax(-300.0, fmin(300.0, (double)b)))", NULL, scale}};

static double random_real(void) {
    static const double special[] = {0, 1, 2, 0.5, 1e-40, 1e30, 1e300, INFINITY, NAN};
    double magnitude = ldexp((double)(next_random() >> 11), (int)(next_random() % 14) - 60);
    magnitude = next_random() % 5 ? magnitude : special[next_random() % COUNT_OF(special)];
    return next_random() % 3 ? magnitude : -magnitude;
}

/* CUDA's stated bounds reach 10 ULP. Near its zeros, lgamma has only an absolute one. */
static bool is_close(const char *call, double got, double expected, bool single) {
    if (!isfinite(expected) || !isfinite(got)) {
        return got == expected || (isnan(got) && isnan(expected));
    }
    double least = strcmp(call, "lgamma(a)") == 0 ? 4 : single ? FLT_MIN : DBL_MIN;
    return fabs(got - expected) <=
           10 * fmax(fabs(expected), least) * (single ? FLT_EPSILON : DBL_EPSILON);
}

static void check_maths(bool single) {
    arena memory = {0};
    text source = {.memory = &memory};
    for (size_t f = 0; f < COUNT_OF(functions); f++) {
        text_format(
            &source,
            "extern \"C\" __global__ void f%zu(double *rows) {"
            "double *row = rows + 3 * threadIdx.x; %s a = row[0], b = row[1]; row[2] = %s;}",
            f, single ? "float" : "double", functions[f].call);
    }
    CUmodule module = harness_compile(text_string(&source));
    static double rows[CASES][3];
    for (size_t f = 0; f < COUNT_OF(functions); f++) {
        for (int i = 0; i < 2 * CASES; i++) {
            rows[i / 2][i % 2] = single ? (float)random_real() : random_real();
        }
        harness_run_in_place(module, arena_format(&memory, "f%zu", f), 1, CASES, rows, sizeof rows);
        for (int i = 0; i < CASES; i++) {
            double expected = functions[f].unary ? functions[f].unary(rows[i][0])
                                                 : functions[f].binary(rows[i][0], rows[i][1]);
            if (!is_close(functions[f].call, rows[i][2], single ? (float)expected : expected,
                          single)) {
                fail_msg("%s of %.17g, %.17g gives %.17g, not %.17g", functions[f].call, rows[i][0],
                         rows[i][1], rows[i][2], expected);
            }
        }
    }
    arena_free(&memory);
}

static void the_f32_maths_library_is_within_its_bounds(void **state) {
    (void)state;
    check_maths(true);
}

static void the_f64_maths_library_is_within_its_bounds(void **state) {
    (void)state;
    check_maths(false);
}

static void the_hosts_rounding_mode_is_ignored_and_kept(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(KERNEL add(float *x) { x[0] += x[1]; }));
    float numbers[] = {1, 1e-20F};
    assert_int_equal(fesetround(FE_UPWARD), 0);
    harness_run_in_place(module, "add", 1, 1, numbers, sizeof numbers);
    assert_int_equal(fegetround(), FE_UPWARD);
    assert_int_equal(fesetround(FE_TONEAREST), 0);
    assert_true(numbers[0] == 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CUDA_TEST(every_integer_type_computes_as_in_c),
        CUDA_TEST(bit_intrinsics_match_the_compilers),
        CUDA_TEST(basic_float_operations_give_the_same_bits),
        CUDA_TEST(conversions_round_and_saturate_as_ptx_says),
        CUDA_TEST(the_f32_maths_library_is_within_its_bounds),
        CUDA_TEST(the_f64_maths_library_is_within_its_bounds),
        CUDA_TEST(the_hosts_rounding_mode_is_ignored_and_kept),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
