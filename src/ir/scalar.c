/* Scalar types, and exact conversions between their values. */
#include "ir/scalar.h"

#include <math.h>
#include <string.h>

/* The shape of a 16-bit float. */
typedef struct half_format {
    int fraction_bits;
    int bias;
} half_format;

enum {
    HALF_SIGN = 0x8000
};

static half_format format_of(ir_type type) {
    return type == IR_F16 ? (half_format){10, 15} : (half_format){7, 127};
}

static uint64_t half_infinity(half_format format) {
    return (uint64_t)(2 * format.bias + 1) << format.fraction_bits;
}

static double half_to_double(half_format format, uint64_t bits) {
    uint64_t magnitude = bits & (HALF_SIGN - 1);
    uint64_t hidden_bit = (uint64_t)1 << format.fraction_bits;
    int exponent = (int)(magnitude >> format.fraction_bits);
    double value = magnitude == half_infinity(format) ? INFINITY : NAN;
    if (magnitude < half_infinity(format)) {
        uint64_t digits = (magnitude & (hidden_bit - 1)) | (exponent ? hidden_bit : 0);
        int scale = (exponent ? exponent : 1) - format.bias - format.fraction_bits;
        value = ldexp((double)digits, scale);
    }
    return bits & HALF_SIGN ? -value : value;
}

static uint64_t half_from_double(half_format format, double value) {
    uint64_t sign = signbit(value) ? HALF_SIGN : 0;
    uint64_t infinity = half_infinity(format);
    if (!isfinite(value)) {
        return sign | infinity | (isnan(value) ? (uint64_t)1 << (format.fraction_bits - 1) : 0);
    }
    int lowest_exponent = 1 - format.bias;
    int exponent = value == 0 ? lowest_exponent : ilogb(value);
    exponent = exponent < lowest_exponent ? lowest_exponent : exponent;
    /* The hidden bit, and any carry from rounding, add themselves to the exponent's field. */
    uint64_t digits = (uint64_t)nearbyint(ldexp(fabs(value), format.fraction_bits - exponent));
    uint64_t bits = ((uint64_t)(exponent - lowest_exponent) << format.fraction_bits) + digits;
    return sign | (bits < infinity ? bits : infinity);
}

static double float_to_double(ir_type type, ir_scalar value) {
    if (ir_is_half(type)) {
        return half_to_double(format_of(type), value.u);
    }
    return type == IR_F32 ? value.f32 : value.f64;
}

static ir_scalar float_from_double(ir_type type, double value) {
    if (ir_is_half(type)) {
        return (ir_scalar){.u = half_from_double(format_of(type), value)};
    }
    return type == IR_F32 ? ir_scalar_f32((float)value) : (ir_scalar){.f64 = value};
}

static ir_scalar integer_from_double(ir_type type, double value) {
    bool is_signed = ir_is_signed(type);
    double limit = ldexp(1, 8 * ir_type_size(type) - is_signed);
    if (isnan(value)) {
        return (ir_scalar){0};
    }
    if (value >= limit) {
        return ir_scalar_highest(type);
    }
    if (value <= (is_signed ? -limit : 0)) {
        return ir_scalar_lowest(type);
    }
    return is_signed ? (ir_scalar){.i = (int64_t)value} : (ir_scalar){.u = (uint64_t)value};
}

static ir_scalar float_from_integer(ir_type type, bool is_signed, ir_scalar value) {
    bool negative = is_signed && value.i < 0;
    uint64_t magnitude = negative ? -value.u : value.u;
    /* Bits that a double drops are kept as one sticky bit, so that there is a single rounding. */
    if (type != IR_F64 && magnitude >> 53 && magnitude & 0x7FF) {
        magnitude = (magnitude & ~(uint64_t)0x7FF) | 0x800;
    }
    return float_from_double(type, negative ? -(double)magnitude : (double)magnitude);
}

ir_scalar ir_scalar_convert(ir_type to, ir_type from, ir_scalar value) {
    if (to == from) {
        return value;
    }
    if (ir_is_float(from)) {
        double real = float_to_double(from, value);
        if (to == IR_BOOL) {
            return (ir_scalar){.u = real != 0};
        }
        return ir_is_float(to) ? float_from_double(to, real) : integer_from_double(to, real);
    }
    if (ir_is_float(to)) {
        return float_from_integer(to, ir_is_signed(from), value);
    }
    return ir_scalar_from_bits(to, to == IR_BOOL ? value.u != 0 : value.u);
}

const char *ir_type_name(ir_type type) {
    static const char *const names[IR_TYPE_COUNT] = {"void", "bool", "i8",  "i16", "i32",
                                                     "i64",  "u8",   "u16", "u32", "u64",
                                                     "f16",  "bf16", "f32", "f64"};
    return names[type];
}

ir_type ir_integer_type(int size, bool is_signed) {
    return (ir_type)((is_signed ? IR_I8 : IR_U8) + __builtin_ctz((unsigned)size));
}

ir_scalar ir_scalar_lowest(ir_type type) {
    if (ir_is_float(type)) {
        return float_from_double(type, -INFINITY);
    }
    return (ir_scalar){.u = ir_is_signed(type) ? UINT64_MAX << (8 * ir_type_size(type) - 1) : 0};
}

ir_scalar ir_scalar_highest(ir_type type) {
    if (ir_is_float(type)) {
        return float_from_double(type, INFINITY);
    }
    return ir_scalar_from_bits(type, ~ir_scalar_lowest(type).u);
}

ir_scalar ir_scalar_load(ir_type type, const void *from) {
    uint64_t bits = 0;
    memcpy(&bits, from, (size_t)ir_type_size(type));
    return ir_scalar_from_bits(type, type == IR_BOOL ? bits != 0 : bits);
}

void ir_scalar_store(ir_type type, ir_scalar value, void *to) {
    memcpy(to, &value, (size_t)ir_type_size(type));
}

void ir_scalar_print(text *out, ir_type type, ir_scalar value) {
    if (type == IR_BOOL) {
        text_append(out, value.u ? "true" : "false");
    } else if (ir_is_float(type)) {
        text_append_real(out, float_to_double(type, value), type != IR_F64);
    } else if (ir_is_signed(type)) {
        text_format(out, "%lld", (long long)value.i);
    } else {
        text_format(out, "%llu", (unsigned long long)value.u);
    }
}
