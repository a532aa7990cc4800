/* What the files that build a vector program share. Counts and positions are i64 values. */
#ifndef TREADLE_TARGET_CPU_LOWER_H
#define TREADLE_TARGET_CPU_LOWER_H

#include "ir/rewrite.h"
#include "target/cpu/program.h"

typedef struct lowering {
    arena *memory;
    const ir_function *task;
    const ir_op *parallel; /* The task's. */
    const cpu_variant *variant;
    vector_program program;
    ir_rewriter *rewriter;
    ir_builder *builder;
    LIST(parameter_source) sources;
    ir_op *call_words[CPU_CALL_WORDS];
    ir_op *lane; /* Its number in the vector. */

    lane_facts along_rows;   /* Of a foreach. */
    int64_t row_index_limit; /* A power of two that the row axis's extent is less than. */
    struct raw_lowering *raw;
} lowering;

/* lower.c */

ir_op *lower_call_word(lowering *l, cpu_call_word word);
ir_op *lower_array_address(lowering *l, const ir_op *task_array);
ir_op *lower_scratch_array(lowering *l, ir_type type, int64_t count);
ir_op *lower_partials_array(lowering *l, ir_type type, int64_t count);

/* A lane's place along one dimension of the box, as an i32. */
ir_op *lower_lane_place(lowering *l, int dimension);

ir_op *lower_number(lowering *l, int64_t number);
ir_op *lower_op(lowering *l, ir_opcode opcode, ir_op *left, ir_op *right);
ir_op *lower_op_with(lowering *l, ir_opcode opcode, ir_op *left, int64_t right);
ir_op *lower_divide_up(lowering *l, ir_op *count, int64_t divisor);
void lower_exit_if(lowering *l, ir_op *condition, ir_op *target, ir_op *const *values, int count);

/* A value that is known to be below `limit`, a power of two, in a form that shows it. */
ir_op *lower_bounded(lowering *l, ir_op *value, int64_t limit);

/* The first unit and the end of this call's share of `count` units. */
void lower_share(lowering *l, ir_op *count, ir_op **first, ir_op **end);

/* Counts through a grid, the last digit being the fastest. No size is 0. */
typedef struct odometer {
    int count;
    ir_op *sizes[MAX_FOREACH_AXES + 2];
} odometer;

int odometer_add(odometer *grid, ir_op *size); /* Returns the digit's number. */
ir_op *odometer_total(lowering *l, const odometer *grid);
void odometer_seek(lowering *l, const odometer *grid, ir_op *position, ir_op **digits);
void odometer_step(lowering *l, const odometer *grid, ir_op *const *digits, ir_op **next);

/* Begins a loop over the positions [first, end), whose arguments are the digits and then the
 * position. */
ir_op *const *odometer_begin(lowering *l, const odometer *grid, ir_op *first, ir_op *end);
void odometer_end(lowering *l, const odometer *grid);

/* lower_foreach.c. `indices` has an entry for each axis. Accumulators hold a tuple for each copy of
 * the unrolled axes that are not reduced. */

void lower_foreach(lowering *l);
ir_op *lower_extent(lowering *l, int axis);
int lower_row_axis(const lowering *l);
int lower_row_width(const lowering *l);

/* Whether loops step through the axis: it is not the row axis, nor unrolled, nor in the box. */
bool lower_is_outer_axis(const lowering *l, int axis);

/* Sets the indices of the axes in the box, for the vector at `position` along the row. */
void lower_place_vector(lowering *l, ir_op **indices, ir_op *position);

/* Whether a lane is among the first `count` along a dimension; `count` is at least 1. */
ir_op *lower_lane_is_below(lowering *l, int dimension, ir_op *count);

int lower_accumulator_count(const lowering *l);
ir_op **lower_neutrals(lowering *l);
ir_op **lower_combine(lowering *l, ir_op *const *one, ir_op *const *other);

/* Runs the body, and returns `accumulators` combined with its tuples. */
ir_op **lower_body(lowering *l, ir_op **indices, ir_op *const *accumulators);
void lower_finish(lowering *l, ir_op **indices, ir_op *const *accumulators);

/* lower_parallel.c and lower_reduction.c: the loops around the body. */
void lower_parallel(lowering *l);
void lower_reduction(lowering *l);

/* lower_raw.c */
void lower_raw(lowering *l);
bool lower_raw_op(lowering *l, ir_op *op); /* A rewrite rule. */
int lower_raw_vectors(const lowering *l);  /* In a group. */

/* The number of the group's current vector, if the array must outlive a barrier; else NULL. */
ir_op *lower_raw_array_copy(lowering *l, const ir_op *local_array);
bool lower_raw_outlives_barrier(const lowering *l, const ir_op *local_array);

/* lower_maths.c: what stands for a maths function, or NULL to leave it to the emitter. */
ir_op *lower_maths(ir_builder *b, const cpu_variant *variant, ir_opcode opcode,
                   ir_op *const *operands);

#endif
