/* The parts of a foreach, as the loops around them use them: indices, body, combiner and finish. */
#include "target/cpu/lower.h"

static const ir_foreach *shape_of(const lowering *l) {
    return l->parallel->foreach;
}

ir_op *lower_extent(lowering *l, int axis) {
    return ir_mapped(l->rewriter, l->parallel->operands[2 * axis + 1]);
}

int lower_row_axis(const lowering *l) {
    return l->program.schedule.axes[l->program.schedule.row_dimension];
}

int lower_row_width(const lowering *l) {
    return l->program.schedule.widths[l->program.schedule.row_dimension];
}

bool lower_is_outer_axis(const lowering *l, int axis) {
    const cpu_schedule *schedule = &l->program.schedule;
    return axis != schedule->axes[0] && axis != schedule->axes[1] && axis != schedule->axes[2] &&
           !cpu_axis_in(schedule->unrolled_axes, axis);
}

void lower_place_vector(lowering *l, ir_op **indices, ir_op *position) {
    const cpu_schedule *schedule = &l->program.schedule;
    for (int d = 0; d <= schedule->row_dimension; d++) {
        indices[schedule->axes[d]] = ir_convert(l->builder, IR_I64, lower_lane_place(l, d));
    }
    ir_op **row = &indices[lower_row_axis(l)];
    *row = lower_op(l, IR_ADD, lower_bounded(l, position, l->row_index_limit), *row);
}

ir_op *lower_lane_is_below(lowering *l, int dimension, ir_op *count) {
    int width = l->program.schedule.widths[dimension];
    ir_op *limit = lower_op_with(l, IR_MAX, lower_op_with(l, IR_MIN, count, width), 1);
    return lower_op(l, IR_LT, lower_lane_place(l, dimension),
                    ir_convert(l->builder, IR_I32, limit));
}

static int count_copies(const lowering *l, uint64_t axes) {
    int copies = 1;
    for (int axis = 0; axis < shape_of(l)->axis_count; axis++) {
        copies *= cpu_axis_in(axes, axis) ? (int)cpu_constant_extent(l->parallel, axis) : 1;
    }
    return copies;
}

static void place_copy(lowering *l, ir_op **indices, uint64_t axes, int copy) {
    for (int axis = shape_of(l)->axis_count - 1; axis >= 0; axis--) {
        if (cpu_axis_in(axes, axis)) {
            int extent = (int)cpu_constant_extent(l->parallel, axis);
            indices[axis] = lower_number(l, copy % extent);
            copy /= extent;
        }
    }
}

static uint64_t unrolled_kept_axes(const lowering *l) {
    return l->program.schedule.unrolled_axes & ~shape_of(l)->reduced_axes;
}

int lower_accumulator_count(const lowering *l) {
    return count_copies(l, unrolled_kept_axes(l)) * shape_of(l)->tuple_size;
}

ir_op **lower_neutrals(lowering *l) {
    int count = lower_accumulator_count(l);
    ir_op **neutrals = ARENA_ARRAY(l->memory, ir_op *, count);
    for (int i = 0; i < count; i++) {
        neutrals[i] = ir_mapped(l->rewriter, ir_neutrals(l->parallel)[i % shape_of(l)->tuple_size]);
    }
    return neutrals;
}

/* Combines one tuple into another. */
static void combine_into(lowering *l, ir_op **tuple, ir_op *const *other) {
    int size = shape_of(l)->tuple_size;
    ir_op **both = ARENA_ARRAY(l->memory, ir_op *, 2 * size);
    for (int i = 0; i < size; i++) {
        both[i] = tuple[i];
        both[size + i] = other[i];
    }
    ir_op **combined = ir_inline_region(l->rewriter, &l->parallel->regions[IR_COMBINE], both);
    for (int i = 0; i < size; i++) {
        tuple[i] = combined[i];
    }
}

static ir_op **copy_accumulators(lowering *l, ir_op *const *accumulators) {
    int count = lower_accumulator_count(l);
    ir_op **copy = ARENA_ARRAY(l->memory, ir_op *, count);
    for (int i = 0; i < count; i++) {
        copy[i] = accumulators[i];
    }
    return copy;
}

ir_op **lower_combine(lowering *l, ir_op *const *one, ir_op *const *other) {
    ir_op **combined = copy_accumulators(l, one);
    for (int i = 0; i < lower_accumulator_count(l); i += shape_of(l)->tuple_size) {
        combine_into(l, combined + i, other + i);
    }
    return combined;
}

ir_op **lower_body(lowering *l, ir_op **indices, ir_op *const *accumulators) {
    uint64_t kept = unrolled_kept_axes(l);
    uint64_t reduced = l->program.schedule.unrolled_axes & ~kept;
    int size = shape_of(l)->tuple_size;
    ir_op **results = copy_accumulators(l, accumulators);
    for (int copy = 0; copy < count_copies(l, kept); copy++) {
        place_copy(l, indices, kept, copy);
        for (int term = 0; term < count_copies(l, reduced); term++) {
            place_copy(l, indices, reduced, term);
            ir_op **tuple = ir_inline_region(l->rewriter, &l->parallel->regions[IR_BODY], indices);
            if (size > 0 && ir_is_reachable(l->builder)) {
                combine_into(l, results + copy * size, tuple);
            }
        }
    }
    l->builder->position = l->parallel->position;
    return results;
}

void lower_finish(lowering *l, ir_op **indices, ir_op *const *accumulators) {
    const ir_foreach *shape = shape_of(l);
    if (l->parallel->region_count <= IR_FINISH) {
        return;
    }
    ir_op **arguments = ARENA_ARRAY(l->memory, ir_op *, shape->axis_count + shape->tuple_size);
    for (int copy = 0; copy < count_copies(l, unrolled_kept_axes(l)); copy++) {
        place_copy(l, indices, unrolled_kept_axes(l), copy);
        int count = 0;
        for (int axis = 0; axis < shape->axis_count; axis++) {
            if (!cpu_axis_in(shape->reduced_axes, axis)) {
                arguments[count++] = indices[axis];
            }
        }
        for (int i = 0; i < shape->tuple_size; i++) {
            arguments[count++] = accumulators[copy * shape->tuple_size + i];
        }
        ir_inline_region(l->rewriter, &l->parallel->regions[IR_FINISH], arguments);
    }
    l->builder->position = l->parallel->position;
}

static bool has_wide_elements(const ir_op *access) {
    return ir_type_size(access->operands[0]->type) >= 4;
}

/* An array with small offsets, that every iteration indexes by the row, bounds the row's length. */
static int64_t find_row_index_limit(const lowering *l) {
    int64_t extent = cpu_constant_extent(l->parallel, lower_row_axis(l));
    bool is_small = extent >= 0
                        ? extent <= 1 << 30
                        : l->task->small_offsets &&
                              cpu_find_unit_access(&l->along_rows, l->parallel, has_wide_elements);
    return (int64_t)1 << (is_small ? 30 : 56);
}

void lower_foreach(lowering *l) {
    if (shape_of(l)->axis_count == 0) {
        ir_op *no_index = NULL;
        lower_finish(l, &no_index, lower_body(l, &no_index, lower_neutrals(l)));
        return;
    }
    l->along_rows = cpu_find_lanes_along(l->memory, l->task, lower_row_axis(l));
    l->row_index_limit = find_row_index_limit(l);
    if (shape_of(l)->reduced_axes & ~l->program.schedule.unrolled_axes) {
        lower_reduction(l);
    } else {
        lower_parallel(l);
    }
}
