/* The IR's types, which are all scalar, and values of them. */
#ifndef TREADLE_IR_SCALAR_H
#define TREADLE_IR_SCALAR_H

#include "base/text.h"

/* The numbers are those of tdl_dtype. The half types are for storage: they are loaded, stored,
 * selected, converted and bit-cast, but take no arithmetic. A bool in memory is a byte, written as
 * 0 or 1 and read as true when it is not 0. */
typedef enum ir_type {
    IR_VOID = 0,
    IR_BOOL = TDL_BOOL,
    IR_I8 = TDL_I8,
    IR_I16 = TDL_I16,
    IR_I32 = TDL_I32,
    IR_I64 = TDL_I64,
    IR_U8 = TDL_U8,
    IR_U16 = TDL_U16,
    IR_U32 = TDL_U32,
    IR_U64 = TDL_U64,
    IR_F16 = TDL_F16,
    IR_BF16 = TDL_BF16,
    IR_F32 = TDL_F32,
    IR_F64 = TDL_F64,
    IR_TYPE_COUNT
} ir_type;

/* Signed integers are sign-extended to 64 bits. All else is zero-extended: a bool is 0 or 1, and a
 * half is its bits. So equal values have equal `u`, and on the little-endian machines that Treadle
 * runs on, the first bytes are the value as it lies in memory. */
typedef union ir_scalar {
    uint64_t u;
    int64_t i;
    double f64;
    float f32; /* Set it through ir_scalar_f32, which clears the upper half. */
} ir_scalar;

static inline bool ir_is_signed(ir_type type) {
    return type >= IR_I8 && type <= IR_I64;
}

static inline bool ir_is_integer(ir_type type) {
    return type >= IR_I8 && type <= IR_U64;
}

static inline bool ir_is_half(ir_type type) {
    return type == IR_F16 || type == IR_BF16;
}

static inline bool ir_is_float(ir_type type) {
    return type >= IR_F16 && type <= IR_F64;
}

/* In bytes. */
static inline int ir_type_size(ir_type type) {
    static const unsigned char sizes[IR_TYPE_COUNT] = {0, 1, 1, 2, 4, 8, 1, 2, 4, 8, 2, 2, 4, 8};
    return sizes[type];
}

static inline ir_scalar ir_scalar_f32(float value) {
    ir_scalar scalar = {0};
    scalar.f32 = value;
    return scalar;
}

/* The value of `type` whose representation is the low bits of `bits`. */
static inline ir_scalar ir_scalar_from_bits(ir_type type, uint64_t bits) {
    int spare = type == IR_BOOL || type == IR_VOID ? 63 : 64 - 8 * ir_type_size(type);
    uint64_t at_top = bits << spare;
    return (ir_scalar){.u = ir_is_signed(type) ? (uint64_t)((int64_t)at_top >> spare)
                                               : at_top >> spare};
}

const char *ir_type_name(ir_type type);

/* The integer type of `size` bytes. */
ir_type ir_integer_type(int size, bool is_signed);

/* The extremes of a type, which for floats are the infinities. */
ir_scalar ir_scalar_lowest(ir_type type);
ir_scalar ir_scalar_highest(ir_type type);

/* Memory need not be aligned. */
ir_scalar ir_scalar_load(ir_type type, const void *from);
void ir_scalar_store(ir_type type, ir_scalar value, void *to);

/* Integers wrap; floats round to nearest even, once; float to integer truncates and saturates,
 * with 0 for NaN; anything but zero becomes true. */
ir_scalar ir_scalar_convert(ir_type to, ir_type from, ir_scalar value);

/* As the language's `print` shows it. */
void ir_scalar_print(text *out, ir_type type, ir_scalar value);

#endif
