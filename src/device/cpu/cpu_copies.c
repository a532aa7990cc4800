/* Clears and merges the workers' private copies of arrays that are updated atomically. */
#include "device/cpu/cpu_device.h"

#include <string.h>

void cpu_copy_clear(const cpu_copied_array *array, void *copy, size_t count) {
    ir_scalar neutral = ir_atomic_neutral((ir_atomic_kind)array->kind, (ir_type)array->type);
    size_t filled = (size_t)ir_type_size((ir_type)array->type);
    size_t total = count * filled;
    memcpy(copy, &neutral, filled);
    for (; filled < total; filled *= 2) {
        memcpy((char *)copy + filled, copy, filled < total - filled ? filled : total - filled);
    }
}

/* Sets each element `a` to an expression of it and the copy's `b`, where that is not neutral. */
#define MERGE(Element, Bits, expression)                                                           \
    for (size_t i = 0; i < count; i++) {                                                           \
        Bits bits;                                                                                 \
        memcpy(&bits, (const char *)copy + i * sizeof bits, sizeof bits);                          \
        if (bits != (Bits)neutral) {                                                               \
            Element a;                                                                             \
            Element b;                                                                             \
            memcpy(&a, (char *)into + i * sizeof a, sizeof a);                                     \
            memcpy(&b, &bits, sizeof b);                                                           \
            a = (Element)(expression);                                                             \
            memcpy((char *)into + i * sizeof a, &a, sizeof a);                                     \
        }                                                                                          \
    }

#define DEFINE_MERGE(name, Element, Sum, Bits)                                                     \
    static void name(int kind, void *into, const void *copy, size_t count, uint64_t neutral) {     \
        if (kind == IR_ATOMIC_ADD) {                                                               \
            MERGE(Sum, Bits, a + b)                                                                \
        } else if (kind == IR_ATOMIC_MIN) {                                                        \
            MERGE(Element, Bits, a < b || a != a ? a : b)                                          \
        } else if (kind == IR_ATOMIC_MAX) {                                                        \
            MERGE(Element, Bits, a > b || a != a ? a : b)                                          \
        } else {                                                                                   \
            MERGE(Bits, Bits,                                                                      \
                  kind == IR_ATOMIC_AND  ? a & b                                                   \
                  : kind == IR_ATOMIC_OR ? a | b                                                   \
                                         : a ^ b)                                                  \
        }                                                                                          \
    }

/* NOLINTBEGIN(misc-redundant-expression): a != a finds NaNs, in the types that have them. */
DEFINE_MERGE(merge_i32, int32_t, uint32_t, uint32_t)
DEFINE_MERGE(merge_u32, uint32_t, uint32_t, uint32_t)
DEFINE_MERGE(merge_i64, int64_t, uint64_t, uint64_t)
DEFINE_MERGE(merge_u64, uint64_t, uint64_t, uint64_t)
DEFINE_MERGE(merge_f32, float, float, uint32_t)
DEFINE_MERGE(merge_f64, double, double, uint64_t)
/* NOLINTEND(misc-redundant-expression) */

void cpu_copy_merge(const cpu_copied_array *array, void *into, const void *copy, size_t count) {
    static void (*const merges[IR_TYPE_COUNT])(int, void *, const void *, size_t, uint64_t) = {
        [IR_I32] = merge_i32, [IR_U32] = merge_u32, [IR_I64] = merge_i64,
        [IR_U64] = merge_u64, [IR_F32] = merge_f32, [IR_F64] = merge_f64};
    merges[array->type](array->kind, into, copy, count,
                        ir_atomic_neutral((ir_atomic_kind)array->kind, (ir_type)array->type).u);
}
