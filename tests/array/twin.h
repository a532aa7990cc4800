/* Twins: a Treadle array beside a simple eager model of it. Each operation acts on both.
 *
 * The model is a row-major list of pointers to cells, so a view only rearranges pointers, and knows
 * nothing of strides. Arithmetic is exact: integers wrap, and floats are kept small and whole. */
#ifndef TREADLE_TESTS_ARRAY_TWIN_H
#define TREADLE_TESTS_ARRAY_TWIN_H

#include "array/fixture.h"

enum {
    TWIN_RANK = 6
};

typedef struct twin {
    tdl_array *array;
    tdl_dtype dtype;
    int rank;
    int64_t extents[TWIN_RANK];
    int64_t size;
    number **cells;
} twin;

/* The ways in which the same elements can be held. */
typedef enum twin_form {
    FORM_STORED,
    FORM_UNEVALUATED,
    FORM_OFFSET,
    FORM_STRIDED,
    FORM_REVERSED,
    FORM_TRANSPOSED,
    FORM_UNEVALUATED_VIEW,
    FORM_JOINED,
    FORM_BROADCAST, /* Only its first axis repeats, so its elements differ from the others'. */
    FORM_COUNT
} twin_form;

/* An array with the elements of a stored one, in that form. */
tdl_array *in_form(tdl_array *stored, twin_form form);

static inline tdl_shape twin_shape(const twin *of) {
    return (tdl_shape){of->rank, of->extents};
}

/* Frees every model made so far. */
void twin_forget_all(void);

#define assert_twin(of) check_twin(of, __FILE__, __LINE__)
void check_twin(twin of, const char *file, int line);

/* Small random whole numbers. */
twin twin_random(tdl_dtype dtype, tdl_shape shape, twin_form form);
twin twin_range(tdl_dtype dtype, tdl_shape shape);

/* `count` elements from `start`, which is not negative. */
twin twin_slice(twin of, int axis, int64_t start, int64_t count, int64_t step);
twin twin_index(twin of, int axis, int64_t index);
twin twin_permute(twin of, const int64_t *order);
twin twin_broadcast(twin of, tdl_shape shape);

/* An alias where Treadle says that it makes a view; else a copy. */
twin twin_reshape(twin of, tdl_shape shape);

twin twin_copy(twin of);
twin twin_concat(const twin *parts, int count, int axis);
twin twin_stack(const twin *parts, int count, int axis);
twin twin_roll(twin of, int64_t shift, int axis);
twin twin_tile(twin of, int axis, int64_t times);
twin twin_pad(twin of, int axis, int64_t before, int64_t after, tdl_pad_mode mode);
twin twin_take(twin of, int axis, int64_t count, bool is_along_axis);
twin twin_triangle(twin of, int64_t diagonal, bool is_lower);

/* Add, sub, mul or maximum. The second broadcasts to the first. */
twin twin_combine(tdl_op op, twin first, twin second);
twin twin_add_number(twin of, int addend);

/* Sum, min, max, argmin, argmax, any, all or count_nonzero, cast back to the twin's type. */
twin twin_reduce(tdl_aggregation kind, twin of, unsigned axes, bool keepdims);

void twin_assign(twin target, twin value);

#endif
