/* The loops of a foreach that reduces nothing, or only axes that are unrolled.
 *
 * The units that workers share are vectors, counted row by row. Along a row, whole vectors run
 * unmasked. One masked copy of the body serves for the tail, and for a head that aligns the main
 * store. A tiled task walks its rows in strips, so that the lines of its other arrays stay cached.
 */
#include "target/cpu/lower.h"

enum {
    STRIP_ELEMENTS = 256,
    VECTORS_WORTH_ALIGNING = 8,
    DEEPEST_INDEX = 16
};

typedef struct row {
    ir_op *indices[MAX_FOREACH_AXES];
    ir_op *begin;
    ir_op *end;
    ir_op *tile_height; /* What is left of a tile's second axis; NULL without tiles. */
} row;

static bool is_store(const ir_op *op) {
    return op->opcode == IR_STORE;
}

/* Computes a value of the body ahead of it. NULL unless it follows from the indices alone. */
static ir_op *compute_early(lowering *l, const ir_op *value, ir_op *const *indices, int *budget) {
    if (!ir_is_inside(value, l->parallel)) {
        return ir_mapped(l->rewriter, value);
    }
    if (value->opcode == IR_ARGUMENT && value->parent->owner == l->parallel) {
        return indices[value->index] ? indices[value->index] : lower_number(l, 0);
    }
    if (!ir_opcode_is(value->opcode, IR_PURE) || --*budget < 0) {
        return NULL;
    }
    ir_op *operands[3];
    for (int i = 0; i < value->operand_count; i++) {
        operands[i] = compute_early(l, value->operands[i], indices, budget);
        if (!operands[i]) {
            return NULL;
        }
    }
    return ir_emit(l->builder, value->opcode, value->type, value->index, operands,
                   value->operand_count);
}

/* How many iterations come before the main store is aligned, or 0 if that is not worth it. */
static ir_op *count_head(lowering *l, const row *r, ir_op *tile_top) {
    const cpu_schedule *schedule = &l->program.schedule;
    const ir_op *store = cpu_find_unit_access(&l->along_rows, l->parallel, is_store);
    ir_op *none = lower_number(l, 0);
    if (!store || schedule->row_dimension > 0 || !schedule->has_full_body) {
        return none;
    }
    ir_op *first[MAX_FOREACH_AXES];
    for (int axis = 0; axis < l->parallel->foreach->axis_count; axis++) {
        first[axis] = lower_is_outer_axis(l, axis) ? r->indices[axis] : NULL;
    }
    first[lower_row_axis(l)] = r->begin;
    if (tile_top) {
        first[schedule->axes[1]] = tile_top;
    }
    int budget = DEEPEST_INDEX;
    ir_op *offset = compute_early(l, store->operands[1], first, &budget);
    if (!offset) {
        return none;
    }
    int size = ir_type_size(store->operands[0]->type);
    int width = lower_row_width(l);
    int per_line = CPU_CACHE_LINE / size;
    ir_op *start = lower_op_with(l, IR_SHR, lower_array_address(l, store->operands[0]),
                                 __builtin_ctz((unsigned)size));
    ir_op *head = lower_bounded(l, lower_op(l, IR_SUB, none, lower_op(l, IR_ADD, start, offset)),
                                width < per_line ? width : per_line);
    ir_op *length = lower_op(l, IR_SUB, r->end, r->begin);
    return ir_select(l->builder, lower_op_with(l, IR_LT, length, VECTORS_WORTH_ALIGNING * width),
                     none, head);
}

static void run_vector(lowering *l, row *r, ir_op *position) {
    lower_place_vector(l, r->indices, position);
    lower_finish(l, r->indices, lower_body(l, r->indices, lower_neutrals(l)));
}

/* Returns the position that it stops at. */
static ir_op *run_whole_vectors(lowering *l, row *r, ir_op *begin, ir_op *end) {
    ir_op *last_start = lower_op_with(l, IR_SUB, end, lower_row_width(l));
    ir_op *loop = ir_begin_loop(l->builder, &begin, 1);
    ir_op *position = ir_argument(l->builder, 0);
    lower_exit_if(l, lower_op(l, IR_LT, last_start, position), loop, &position, 1);
    run_vector(l, r, position);
    ir_end_count(l->builder, lower_number(l, lower_row_width(l)));
    return loop->results[0];
}

static void run_masked_vector(lowering *l, row *r, ir_op *position, ir_op *count) {
    ir_op *is_active = lower_lane_is_below(l, l->program.schedule.row_dimension, count);
    if (r->tile_height) {
        is_active = lower_op(l, IR_AND, is_active, lower_lane_is_below(l, 1, r->tile_height));
    }
    ir_begin_if(l->builder, is_active);
    run_vector(l, r, position);
    ir_end(l->builder);
}

static void run_row(lowering *l, row *r, ir_op *first_head) {
    ir_builder *b = l->builder;
    const cpu_schedule *schedule = &l->program.schedule;
    int64_t extent = cpu_constant_extent(l->parallel, lower_row_axis(l));
    ir_op *zero = lower_number(l, 0);
    ir_op *width = lower_number(l, lower_row_width(l));
    if (!r->tile_height && (lower_row_width(l) == 1 || extent % lower_row_width(l) == 0) &&
        (extent < 64 * lower_row_width(l) || ir_is_value(first_head, 0))) {
        run_whole_vectors(l, r, r->begin, r->end);
        return;
    }
    ir_op *loop = ir_begin_loop(b, (ir_op *[]){r->begin, first_head}, 2);
    ir_op *position = ir_argument(b, 0);
    ir_op *head = ir_argument(b, 1);
    ir_op *has_head = lower_op(l, IR_NE, head, zero);
    if (schedule->has_full_body && (extent < 0 || extent >= lower_row_width(l))) {
        ir_op *needs_mask = has_head;
        if (r->tile_height) {
            needs_mask = lower_op(l, IR_OR, has_head,
                                  lower_op_with(l, IR_LT, r->tile_height, schedule->widths[1]));
        }
        position = run_whole_vectors(l, r, position, ir_select(b, needs_mask, zero, r->end));
    }
    lower_exit_if(l, lower_op(l, IR_LE, r->end, position), loop, NULL, 0);
    ir_op *step = ir_select(b, has_head, head, width);
    run_masked_vector(l, r, position,
                      ir_select(b, has_head, head, lower_op(l, IR_SUB, r->end, position)));
    ir_repeat(b, (ir_op *[]){lower_op(l, IR_ADD, position, step), zero});
    ir_end(b);
}

/* `digits` are the outer axes, then for tiles the strip and the tile, then the first vector. */
static void run_part_of_row(lowering *l, const odometer *grid, ir_op *const *digits,
                            ir_op *vectors) {
    const cpu_schedule *schedule = &l->program.schedule;
    row r = {0};
    int digit = 0;
    for (int axis = 0; axis < l->parallel->foreach->axis_count; axis++) {
        r.indices[axis] = lower_is_outer_axis(l, axis) ? digits[digit++] : NULL;
    }
    ir_op *first = digits[grid->count - 1];
    ir_op *tile_top = NULL;
    if (schedule->is_tiled) {
        ir_op *strip_start = lower_op(l, IR_MUL, digits[digit], grid->sizes[grid->count - 1]);
        first = lower_op(l, IR_ADD, first, strip_start);
        tile_top = lower_op_with(l, IR_MUL, digits[digit + 1], schedule->widths[1]);
        r.tile_height = lower_op(l, IR_SUB, lower_extent(l, schedule->axes[1]), tile_top);
        r.indices[schedule->axes[1]] =
            lower_op(l, IR_ADD, tile_top, ir_convert(l->builder, IR_I64, lower_lane_place(l, 1)));
    }
    r.begin = lower_op_with(l, IR_MUL, first, lower_row_width(l));
    r.end = lower_op_with(l, IR_MUL, lower_op(l, IR_ADD, first, vectors), lower_row_width(l));
    r.end = lower_op(l, IR_MIN, r.end, lower_extent(l, lower_row_axis(l)));
    run_row(l, &r, count_head(l, &r, tile_top));
}

static odometer make_grid(lowering *l) {
    const cpu_schedule *schedule = &l->program.schedule;
    odometer grid = {0};
    for (int axis = 0; axis < l->parallel->foreach->axis_count; axis++) {
        if (lower_is_outer_axis(l, axis)) {
            odometer_add(&grid, lower_extent(l, axis));
        }
    }
    ir_op *vectors = lower_divide_up(l, lower_extent(l, lower_row_axis(l)), lower_row_width(l));
    if (schedule->is_tiled) {
        int per_strip = STRIP_ELEMENTS / lower_row_width(l);
        odometer_add(&grid, lower_divide_up(l, vectors, per_strip));
        odometer_add(&grid,
                     lower_divide_up(l, lower_extent(l, schedule->axes[1]), schedule->widths[1]));
        vectors = lower_op_with(l, IR_MIN, vectors, per_strip);
    }
    odometer_add(&grid, vectors);
    return grid;
}

void lower_parallel(lowering *l) {
    ir_builder *b = l->builder;
    odometer grid = make_grid(l);
    int last = grid.count - 1;
    ir_op *first;
    ir_op *end;
    lower_share(l, odometer_total(l, &grid), &first, &end);
    ir_op *state[COUNT_OF(grid.sizes) + 1];
    odometer_seek(l, &grid, first, state);
    state[grid.count] = lower_op(l, IR_SUB, end, first);
    if (last == 0) {
        run_part_of_row(l, &grid, state, state[1]);
        return;
    }
    ir_op *loop = ir_begin_loop(b, state, grid.count + 1);
    ir_op *const *digits = b->region->arguments;
    ir_op *left = digits[grid.count];
    lower_exit_if(l, lower_op_with(l, IR_LE, left, 0), loop, NULL, 0);
    ir_op *vectors = lower_op(l, IR_MIN, left, lower_op(l, IR_SUB, grid.sizes[last], digits[last]));
    run_part_of_row(l, &grid, digits, vectors);
    odometer rows = grid;
    rows.count = last;
    odometer_step(l, &rows, digits, state);
    state[last] = lower_number(l, 0);
    state[grid.count] = lower_op(l, IR_SUB, left, vectors);
    ir_repeat(b, state);
    ir_end(b);
}
