/* The arithmetic of PTX, as functions over the lanes of a warp. */
#ifndef TREADLE_TESTS_CUDA_LANES_H
#define TREADLE_TESTS_CUDA_LANES_H

#include "cuda/stand_in/ptx.h"

#include <string.h>

typedef struct lane_operation {
    const char *name; /* The opcode without its types, rounding, .ftz and .sat. */
    int operand_count;
    lane_function compute;
} lane_operation;

/* Each list ends with a NULL name. */
extern const lane_operation integer_operations[];
extern const lane_operation f32_operations[];
extern const lane_operation f64_operations[];

void lanes_convert(const ptx_instruction *instruction, const lane_operands *lanes);

/* Applies the instruction's function under its rounding mode, .ftz and .sat. */
void lanes_compute(const ptx_instruction *instruction, const lane_operands *lanes);

/* Defines a lane function from an expression in the operands a, b, c and d, which are of type T
 * and come from words through `read`, and in the width `bits`. */
#define LANE_FUNCTION(name, T, read, expression)                                                   \
    static void name(const ptx_instruction *instruction, const lane_operands *lanes) {             \
        const lane_operands rows = *lanes;                                                         \
        const int bits __attribute__((unused)) = instruction->type.bits;                           \
        for (int lane = rows.first; lane < rows.end; lane++) {                                     \
            const T a __attribute__((unused)) = read(rows.in[0][lane]);                            \
            const T b __attribute__((unused)) = read(rows.in[1][lane]);                            \
            const T c __attribute__((unused)) = read(rows.in[2][lane]);                            \
            const T d __attribute__((unused)) = read(rows.in[3][lane]);                            \
            rows.out[lane] = (expression);                                                         \
        }                                                                                          \
    }

static inline uint64_t zero_extend(uint64_t word, int bits) {
    return word << (64 - bits) >> (64 - bits);
}

static inline int64_t sign_extend(uint64_t word, int bits) {
    return (int64_t)(word << (64 - bits)) >> (64 - bits);
}

static inline uint64_t extend(uint64_t word, ptx_type type) {
    return type.kind == PTX_SIGNED ? (uint64_t)sign_extend(word, type.bits)
                                   : zero_extend(word, type.bits);
}

static inline float f32_of_word(uint64_t word) {
    uint32_t low = (uint32_t)word;
    float value;
    memcpy(&value, &low, sizeof value);
    return value;
}

static inline double f64_of_word(uint64_t word) {
    double value;
    memcpy(&value, &word, sizeof value);
    return value;
}

/* Single-precision arithmetic on a GPU has one NaN. */
static inline uint64_t word_of_f32(float value) {
    uint32_t word;
    memcpy(&word, &value, sizeof word);
    return __builtin_isnan(value) ? 0x7FFFFFFF : word;
}

static inline uint64_t word_of_f64(double value) {
    uint64_t word;
    memcpy(&word, &value, sizeof word);
    return word;
}

#endif
