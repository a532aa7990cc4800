/* Floating-point instructions and conversions. The host's rounding mode does the rounding, so this
 * file needs -frounding-math. Approximate instructions come out more exact than on a GPU. */
#include "cuda/stand_in/lanes.h"

#include <fenv.h>
#include <math.h>

#define F32_FUNCTION(name, expression) LANE_FUNCTION(name, float, f32_of_word, expression)
#define F64_FUNCTION(name, expression) LANE_FUNCTION(name, double, f64_of_word, expression)
#define F32_ARITHMETIC(name, expression) F32_FUNCTION(name, word_of_f32((float)(expression)))
#define F64_ARITHMETIC(name, expression) F64_FUNCTION(name, word_of_f64(expression))
#define WORD_FUNCTION(name, expression) LANE_FUNCTION(name, uint64_t, (uint64_t), expression)

static int outcome_of(double a, double b) {
    if (isunordered(a, b)) {
        return OUTCOME_UNORDERED;
    }
    return a < b ? OUTCOME_LESS : a > b ? OUTCOME_GREATER : OUTCOME_EQUAL;
}

/* These skip a NaN, and order -0 before +0. */
static double smaller(double a, double b) {
    return isnan(b) || a < b || (a == b && signbit(a)) ? a : b;
}

static double larger(double a, double b) {
    return isnan(b) || a > b || (a == b && !signbit(a)) ? a : b;
}

static float divide_roughly(float a, float b) {
    return fabsf(b) > 0x1p126F ? a * copysignf(0, b) : a / b;
}

/* The rough f64 instructions read and write only the upper word. */
static double upper_word(double value) {
    return isnan(value) ? value : f64_of_word(word_of_f64(value) >> 32 << 32);
}

static uint64_t copy_sign(uint64_t sign, uint64_t magnitude, int bits) {
    return zero_extend(magnitude, bits - 1) | (sign & (uint64_t)1 << (bits - 1));
}

/* clang-format off */
WORD_FUNCTION(negate, a ^ (uint64_t)1 << (bits - 1))
WORD_FUNCTION(absolute, zero_extend(a, bits - 1))
WORD_FUNCTION(with_sign, copy_sign(a, b, bits))

F32_ARITHMETIC(add_f32, a + b)
F32_ARITHMETIC(subtract_f32, a - b)
F32_ARITHMETIC(multiply_f32, a * b)
F32_ARITHMETIC(fma_f32, fmaf(a, b, c))
F32_ARITHMETIC(divide_f32, a / b)
F32_ARITHMETIC(rough_divide_f32, divide_roughly(a, b))
F32_ARITHMETIC(reciprocal_f32, 1 / a)
F32_ARITHMETIC(sqrt_f32, sqrtf(a))
F32_ARITHMETIC(rsqrt_f32, 1 / sqrt(a))
F32_ARITHMETIC(exp2_f32, exp2f(a))
F32_ARITHMETIC(log2_f32, log2f(a))
F32_ARITHMETIC(sin_f32, sinf(a))
F32_ARITHMETIC(cos_f32, cosf(a))
F32_ARITHMETIC(tanh_f32, tanhf(a))
F32_ARITHMETIC(min_f32, smaller(a, b))
F32_ARITHMETIC(max_f32, larger(a, b))
F32_ARITHMETIC(min_or_nan_f32, isunordered(a, b) ? NAN : smaller(a, b))
F32_ARITHMETIC(max_or_nan_f32, isunordered(a, b) ? NAN : larger(a, b))
F32_FUNCTION(compare_f32, (instruction->outcomes & outcome_of(a, b)) != 0)
F32_FUNCTION(is_finite_f32, isfinite(a) != 0)
F32_FUNCTION(is_infinite_f32, isinf(a) != 0)
F32_FUNCTION(is_nan_f32, isnan(a) != 0)

F64_ARITHMETIC(add_f64, a + b)
F64_ARITHMETIC(subtract_f64, a - b)
F64_ARITHMETIC(multiply_f64, a * b)
F64_ARITHMETIC(fma_f64, fma(a, b, c))
F64_ARITHMETIC(divide_f64, a / b)
F64_ARITHMETIC(reciprocal_f64, 1 / a)
F64_ARITHMETIC(rough_reciprocal_f64, upper_word(1 / upper_word(a)))
F64_ARITHMETIC(sqrt_f64, sqrt(a))
F64_ARITHMETIC(rsqrt_f64, instruction->flushes_subnormals ? upper_word(1 / sqrt(upper_word(a)))
                                                          : (double)(1 / sqrtl(a)))
F64_ARITHMETIC(min_f64, smaller(a, b))
F64_ARITHMETIC(max_f64, larger(a, b))
F64_FUNCTION(compare_f64, (instruction->outcomes & outcome_of(a, b)) != 0)
F64_FUNCTION(is_finite_f64, isfinite(a) != 0)
F64_FUNCTION(is_infinite_f64, isinf(a) != 0)
F64_FUNCTION(is_nan_f64, isnan(a) != 0)

const lane_operation f32_operations[] = {
    {"neg", 1, negate},
    {"abs", 1, absolute},
    {"copysign", 2, with_sign},
    {"add", 2, add_f32},
    {"sub", 2, subtract_f32},
    {"mul", 2, multiply_f32},
    {"fma", 3, fma_f32},
    {"mad", 3, fma_f32},
    {"div", 2, divide_f32},
    {"div.full", 2, divide_f32},
    {"div.approx", 2, rough_divide_f32},
    {"rcp", 1, reciprocal_f32},
    {"rcp.approx", 1, reciprocal_f32},
    {"sqrt", 1, sqrt_f32},
    {"sqrt.approx", 1, sqrt_f32},
    {"rsqrt.approx", 1, rsqrt_f32},
    {"ex2.approx", 1, exp2_f32},
    {"lg2.approx", 1, log2_f32},
    {"sin.approx", 1, sin_f32},
    {"cos.approx", 1, cos_f32},
    {"tanh.approx", 1, tanh_f32},
    {"min", 2, min_f32},
    {"max", 2, max_f32},
    {"min.NaN", 2, min_or_nan_f32},
    {"max.NaN", 2, max_or_nan_f32},
    {"setp", 2, compare_f32},
    {"testp.finite", 1, is_finite_f32},
    {"testp.infinite", 1, is_infinite_f32},
    {"testp.notanumber", 1, is_nan_f32},
    {NULL, 0, NULL}};

const lane_operation f64_operations[] = {
    {"neg", 1, negate},
    {"abs", 1, absolute},
    {"copysign", 2, with_sign},
    {"add", 2, add_f64},
    {"sub", 2, subtract_f64},
    {"mul", 2, multiply_f64},
    {"fma", 3, fma_f64},
    {"mad", 3, fma_f64},
    {"div", 2, divide_f64},
    {"rcp", 1, reciprocal_f64},
    {"rcp.approx", 1, rough_reciprocal_f64},
    {"sqrt", 1, sqrt_f64},
    {"rsqrt.approx", 1, rsqrt_f64},
    {"min", 2, min_f64},
    {"max", 2, max_f64},
    {"setp", 2, compare_f64},
    {"testp.finite", 1, is_finite_f64},
    {"testp.infinite", 1, is_infinite_f64},
    {"testp.notanumber", 1, is_nan_f64},
    {NULL, 0, NULL}};
/* clang-format on */

/* ---- Conversions ---- */

static bool is_real(ptx_type type) {
    return type.kind == PTX_FLOAT || type.kind == PTX_BFLOAT;
}

static double real_of_f16(uint64_t word) {
    int exponent = (int)(word >> 10 & 31);
    double fraction = (double)(word & 1023);
    double magnitude = exponent == 31 ? (fraction > 0 ? NAN : INFINITY)
                       : exponent     ? ldexp(1024 + fraction, exponent - 25)
                                      : ldexp(fraction, -24);
    return word & 0x8000 ? -magnitude : magnitude;
}

static double real_of_word(uint64_t word, ptx_type type) {
    if (type.kind == PTX_BFLOAT) {
        return f32_of_word(word << 16);
    }
    if (type.bits == 16) {
        return real_of_f16(word);
    }
    return type.bits == 32 ? f32_of_word(word) : f64_of_word(word);
}

/* Rounds to f16 or bf16. A carry out of the fraction lands in the exponent, as it should. */
static uint64_t half_of_real(double value, ptx_kind kind) {
    if (isnan(value)) {
        return 0x7FFF;
    }
    int fraction_bits = kind == PTX_BFLOAT ? 7 : 10;
    int least_exponent = kind == PTX_BFLOAT ? -126 : -14;
    uint64_t infinity = kind == PTX_BFLOAT ? 0x7F80 : 0x7C00;
    uint64_t sign = signbit(value) ? 0x8000 : 0;
    if (isinf(value)) {
        return sign | infinity;
    }
    int exponent = value != 0 && ilogb(value) > least_exponent ? ilogb(value) : least_exponent;
    uint64_t significand = (uint64_t)fabs(nearbyint(ldexp(value, fraction_bits - exponent)));
    uint64_t magnitude = ((uint64_t)(exponent - least_exponent) << fraction_bits) + significand;
    if (magnitude >= infinity) {
        bool rounds_outward = nearbyint(copysign(0.75, value)) != 0;
        magnitude = rounds_outward ? infinity : infinity - 1;
    }
    return sign | magnitude;
}

static uint64_t word_of_real(double value, ptx_type type) {
    if (type.bits == 16) {
        return half_of_real(value, type.kind);
    }
    return type.bits == 32 ? word_of_f32((float)value) : word_of_f64(value);
}

static uint64_t real_of_integer(uint64_t value, bool is_signed, ptx_type to) {
    if (to.bits == 32) {
        return word_of_f32(is_signed ? (float)(int64_t)value : (float)value);
    }
    return word_of_real(is_signed ? (double)(int64_t)value : (double)value, to);
}

/* Saturates. NaN gives 0, but only from narrow floats to narrow integers. */
static uint64_t integer_of_real(double value, ptx_type from, ptx_type to) {
    if (isnan(value)) {
        bool gives_zero = from.bits != 64 && to.bits != 64;
        return gives_zero ? 0 : extend((uint64_t)1 << (to.bits - 1), to);
    }
    int value_bits = to.kind == PTX_SIGNED ? to.bits - 1 : to.bits;
    uint64_t highest = zero_extend(UINT64_MAX, value_bits);
    double limit = ldexp(1, value_bits);
    if (value >= limit) {
        return highest;
    }
    if (to.kind == PTX_SIGNED) {
        return value < -limit ? ~highest : (uint64_t)(int64_t)value;
    }
    return value < 0 ? 0 : (uint64_t)value;
}

static uint64_t convert(uint64_t word, const ptx_instruction *instruction) {
    ptx_type from = instruction->source_type;
    ptx_type to = instruction->type;
    if (!is_real(from)) {
        uint64_t value = extend(word, from);
        if (is_real(to)) {
            return real_of_integer(value, from.kind == PTX_SIGNED, to);
        }
        if (instruction->saturates && to.bits < 64) {
            double real = from.kind == PTX_SIGNED ? (double)(int64_t)value : (double)value;
            return integer_of_real(real, from, to);
        }
        return extend(value, to);
    }
    double value = real_of_word(word, from);
    if (instruction->rounds_to_integer) {
        value = nearbyint(value);
    }
    return is_real(to) ? word_of_real(value, to) : integer_of_real(value, from, to);
}

void lanes_convert(const ptx_instruction *instruction, const lane_operands *lanes) {
    for (int lane = lanes->first; lane < lanes->end; lane++) {
        lanes->out[lane] = convert(lanes->in[0][lane], instruction);
    }
}

/* ---- Modifiers ---- */

static void flush_row(uint64_t *out, const uint64_t *in, const lane_operands *lanes, int bits) {
    uint64_t exponent_mask = bits == 32 ? 0x7F800000 : 0x7FF0000000000000;
    for (int lane = lanes->first; lane < lanes->end; lane++) {
        out[lane] = in[lane] & exponent_mask ? in[lane] : copy_sign(in[lane], 0, bits);
    }
}

static void compute_flushed(const ptx_instruction *instruction, const lane_operands *lanes) {
    ptx_row flushed[3];
    lane_operands operands = *lanes;
    ptx_type from = instruction->source_type;
    for (int i = 0; i < 3 && is_real(from) && from.bits > 16; i++) {
        flush_row(flushed[i], lanes->in[i], lanes, from.bits);
        operands.in[i] = flushed[i];
    }
    instruction->compute(instruction, &operands);
    ptx_type to = instruction->type;
    if (is_real(to) && to.bits > 16 && !instruction->outcomes) {
        flush_row(lanes->out, lanes->out, lanes, to.bits);
    }
}

void lanes_compute(const ptx_instruction *instruction, const lane_operands *lanes) {
    if (instruction->rounding != FE_TONEAREST) {
        (void)fesetround(instruction->rounding);
    }
    if (instruction->flushes_subnormals) {
        compute_flushed(instruction, lanes);
    } else {
        instruction->compute(instruction, lanes);
    }
    if (instruction->rounding != FE_TONEAREST) {
        (void)fesetround(FE_TONEAREST);
    }
    if (instruction->saturates && is_real(instruction->type)) {
        for (int lane = lanes->first; lane < lanes->end; lane++) {
            double value = real_of_word(lanes->out[lane], instruction->type);
            lanes->out[lane] = word_of_real(smaller(larger(value, 0), 1), instruction->type);
        }
    }
}
