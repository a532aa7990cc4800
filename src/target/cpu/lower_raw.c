/* The loops of a raw task: over groups, and within each piece over the group's vectors.
 * cuts.h describes the pieces. Spilled values lie in scratch arrays, vector after vector. */
#include "target/cpu/lower.h"

#include "target/cpu/cuts.h"

enum {
    VECTOR_NUMBER_LIMIT = 1024
};

/* No launch of more groups would ever end. */
#define GROUP_ID_LIMIT ((int64_t)1 << 44)

typedef struct raw_lowering {
    group_cuts cuts;
    ir_op *group_ids[IR_GRID_AXES];
    ir_op **slots;     /* By id: the array that a value is spilled to. */
    ir_op *exit_slots; /* For each item, the id of the outer operation that it last left. */
    int *visit_of;     /* By id: the visit during which the value was last mapped. */
    int visit;         /* Counts pieces, and the stretches between them. */

    /* Of the piece being built. Between pieces, `item` is 0. */
    ir_op *vector;
    ir_op *item;
    ir_op *piece_block;
} raw_lowering;

static int group_items(const lowering *l) {
    return l->task->group_size[0] * l->task->group_size[1] * l->task->group_size[2];
}

static int vectors_along(const lowering *l, int axis) {
    int width = l->program.schedule.widths[axis];
    return (l->task->group_size[axis] + width - 1) / width;
}

int lower_raw_vectors(const lowering *l) {
    int lanes = l->program.schedule.lanes;
    return l->program.schedule.is_flat
               ? (group_items(l) + lanes - 1) / lanes
               : vectors_along(l, 0) * vectors_along(l, 1) * vectors_along(l, 2);
}

bool lower_raw_outlives_barrier(const lowering *l, const ir_op *local_array) {
    return l->parallel && l->parallel->opcode == IR_GROUPS &&
           ir_contains(local_array->parent->owner, cpu_is_cut);
}

ir_op *lower_raw_array_copy(lowering *l, const ir_op *local_array) {
    int64_t one_copy = ir_array_size(local_array) * l->program.schedule.lanes;
    return ir_array_size(ir_mapped(l->rewriter, local_array)) > one_copy ? l->raw->vector : NULL;
}

/* One digit of a number whose lower digits count `below` and which counts `total` in all. */
static ir_op *digit_of(lowering *l, ir_op *number, int below, int size, int total) {
    ir_op *digit = lower_op_with(l, IR_DIV, ir_convert(l->builder, IR_U32, number), below);
    digit = below * size < total || size == 1 ? lower_op_with(l, IR_REM, digit, size) : digit;
    return ir_convert(l->builder, IR_I32, digit);
}

static ir_op *local_id(lowering *l, int axis) {
    const cpu_schedule *schedule = &l->program.schedule;
    int below = 1;
    for (int lower = 0; lower < axis; lower++) {
        below *= schedule->is_flat ? l->task->group_size[lower] : vectors_along(l, lower);
    }
    if (schedule->is_flat) {
        return digit_of(l, l->raw->item, below, l->task->group_size[axis], group_items(l));
    }
    ir_op *box = digit_of(l, l->raw->vector, below, vectors_along(l, axis), lower_raw_vectors(l));
    return lower_op(l, IR_ADD, lower_op_with(l, IR_MUL, box, schedule->widths[axis]),
                    lower_lane_place(l, axis));
}

/* Whether this lane holds an item, rather than padding. */
static ir_op *is_item(lowering *l) {
    if (lower_raw_vectors(l) * l->program.schedule.lanes == group_items(l)) {
        return ir_integer(l->builder, IR_BOOL, true);
    }
    return l->program.schedule.is_flat
               ? lower_op_with(l, IR_LT, l->raw->item, group_items(l))
               : lower_op_with(l, IR_LT, local_id(l, 0), l->task->group_size[0]);
}

static void enter_vector(lowering *l, ir_op *vector) {
    raw_lowering *raw = l->raw;
    raw->vector = lower_bounded(l, vector, VECTOR_NUMBER_LIMIT);
    raw->item = lower_op(l, IR_ADD,
                         lower_op_with(l, IR_MUL, raw->vector, l->program.schedule.lanes), l->lane);
}

static void leave_vectors(lowering *l) {
    l->raw->vector = lower_number(l, 0);
    l->raw->item = l->raw->vector;
    l->raw->visit++;
}

static ir_op *slot_index(lowering *l, const ir_op *value) {
    return l->raw->cuts.homes[value->id] == HOME_ONE_SLOT ? lower_number(l, 0) : l->raw->item;
}

/* Maps a value for use at this point, if it comes from another piece. */
static ir_op *fetch(lowering *l, ir_op *value) {
    raw_lowering *raw = l->raw;
    value_home home = raw->cuts.homes[value->id];
    if (home != HOME_PIECE && home != HOME_GROUP && raw->visit_of[value->id] != raw->visit) {
        raw->visit_of[value->id] = raw->visit;
        if (home == HOME_RECOMPUTED) {
            for (int i = 0; i < value->operand_count; i++) {
                fetch(l, value->operands[i]);
            }
            ir_rewrite_op(l->rewriter, value);
        } else {
            ir_op *index = slot_index(l, value);
            ir_map(l->rewriter, value, ir_load(l->builder, raw->slots[value->id], &index));
        }
    }
    return l->rewriter->copies[value->id];
}

static void fetch_operands(ir_op *op, void *context) {
    for (int i = 0; i < op->operand_count; i++) {
        fetch(context, op->operands[i]);
    }
}

static void spill_if_needed(lowering *l, const ir_op *value) {
    raw_lowering *raw = l->raw;
    raw->visit_of[value->id] = raw->visit;
    if (raw->slots[value->id] && ir_is_reachable(l->builder)) {
        ir_op *index = slot_index(l, value);
        ir_store(l->builder, raw->slots[value->id], &index, ir_mapped(l->rewriter, value));
    }
}

/* Stores what this item gives to an outer operation, or to the target of an exit. */
static void hand_over(lowering *l, const ir_op *op) {
    raw_lowering *raw = l->raw;
    for (int i = 0; i < op->operand_count; i++) {
        const ir_op *receiver = cpu_is_cut(op) ? op : cpu_receiver_of(op, i);
        if (cpu_is_handed_over(&raw->cuts, op, i) && receiver != op->operands[i]) {
            ir_store(l->builder, raw->slots[receiver->id], &raw->item,
                     ir_mapped(l->rewriter, op->operands[i]));
        }
    }
    if (op->opcode == IR_EXIT && raw->exit_slots) {
        ir_store(l->builder, raw->exit_slots, &raw->item,
                 ir_integer(l->builder, IR_I32, op->target->id));
    }
}

bool lower_raw_op(lowering *l, ir_op *op) {
    raw_lowering *raw = l->raw;
    ir_op *value = NULL;
    switch (op->opcode) {
    case IR_LOCAL_ID:
        value = local_id(l, op->index);
        break;
    case IR_GROUP_ID:
        value = raw->group_ids[op->index];
        break;
    case IR_GROUP_COUNT:
        value = lower_call_word(l, CPU_CALL_GROUPS + op->index);
        break;
    case IR_SUBGROUP_ID:
        value = ir_convert(l->builder, IR_I32, raw->vector);
        break;
    case IR_SUBGROUP_LANE:
        value = ir_convert(l->builder, IR_I32, l->lane);
        break;
    case IR_EXIT:
        if (!raw->cuts.is_outer[op->target->id]) {
            return false;
        }
        hand_over(l, op);
        ir_exit(l->builder, raw->piece_block, NULL, 0);
        return true;
    default:
        return false;
    }
    ir_map(l->rewriter, op, value);
    return true;
}

static void run_piece_ops(lowering *l, ir_op *first, ir_op *end) {
    raw_lowering *raw = l->raw;
    for (ir_op *op = first; op != end && ir_is_reachable(l->builder); op = op->next) {
        if (raw->cuts.homes[op->id] == HOME_GROUP) {
            continue;
        }
        fetch_operands(op, l);
        ir_walk(op, fetch_operands, l);
        ir_rewrite_op(l->rewriter, op);
        spill_if_needed(l, op);
        for (int i = 0; i < op->result_count; i++) {
            spill_if_needed(l, op->results[i]);
        }
    }
    if (ir_is_reachable(l->builder)) {
        fetch_operands(end, l);
        hand_over(l, end);
    }
}

/* Runs the operations [first, end) for every item, except those that left past `before`. */
static void run_piece(lowering *l, const ir_op *before, ir_op *first, ir_op *end) {
    raw_lowering *raw = l->raw;
    ir_builder *b = l->builder;
    for (ir_op *op = first; op != end; op = op->next) {
        if (raw->cuts.homes[op->id] == HOME_GROUP) {
            ir_rewrite_op(l->rewriter, op);
        }
    }
    raw->visit++;
    bool is_loop = lower_raw_vectors(l) > 1;
    ir_op *zero = lower_number(l, 0);
    enter_vector(l,
                 is_loop ? ir_begin_count(b, zero, lower_number(l, lower_raw_vectors(l))) : zero);
    ir_op *takes_part = is_item(l);
    if (before && raw->cuts.leaks[before->id]) {
        ir_op *left = ir_load(b, raw->exit_slots, &raw->item);
        takes_part = lower_op(l, IR_AND, takes_part, lower_op_with(l, IR_EQ, left, before->id));
    }
    raw->piece_block = ir_begin_if(b, takes_part);
    run_piece_ops(l, first, end);
    ir_end(b);
    if (is_loop) {
        ir_end_count(b, lower_number(l, 1));
    }
    leave_vectors(l);
}

static ir_op *shuffle_up(lowering *l, ir_op *value, int distance) {
    ir_op *lane = ir_convert(l->builder, IR_I32, l->lane);
    ir_op *moved =
        lower_op(l, IR_SUBGROUP_SHUFFLE, value, lower_op_with(l, IR_SUB, lane, distance));
    return ir_select(l->builder, lower_op_with(l, IR_LT, lane, distance),
                     ir_integer(l->builder, value->type, 0), moved);
}

/* Replaces a vector of terms by their exclusive sums after `before`, and returns the next one. */
static ir_op *scan_vector(lowering *l, ir_op *slots, ir_op *terms, ir_op *before) {
    int lanes = l->program.schedule.lanes;
    for (int distance = 1; distance < lanes; distance *= 2) {
        terms = lower_op(l, IR_ADD, terms, shuffle_up(l, terms, distance));
    }
    ir_store(l->builder, slots, &l->raw->item,
             lower_op(l, IR_ADD, before, shuffle_up(l, terms, 1)));
    ir_op *last = ir_integer(l->builder, IR_I32, lanes - 1);
    return lower_op(l, IR_ADD, before, lower_op(l, IR_GROUP_BROADCAST, terms, last));
}

/* The piece before has stored every item's operand. */
static ir_op *run_collective(lowering *l, const ir_op *op) {
    ir_builder *b = l->builder;
    ir_op *slots = l->raw->slots[op->id];
    if (op->opcode == IR_GROUP_BROADCAST) {
        fetch(l, op->operands[1]);
        ir_op *item = ir_convert(b, IR_U32, ir_mapped(l->rewriter, op->operands[1]));
        item = ir_convert(b, IR_I64, lower_op_with(l, IR_REM, item, group_items(l)));
        return ir_load(b, slots, &item);
    }
    ir_op *neutral = ir_constant(b, op->type, cpu_collective_neutral(op));
    ir_op *first = op->opcode == IR_GROUP_SCAN ? ir_integer(b, op->type, 0) : neutral;
    ir_op *loop = ir_begin_loop(b, (ir_op *[]){lower_number(l, 0), first}, 2);
    ir_op *vector = ir_argument(b, 0);
    ir_op *total = ir_argument(b, 1);
    lower_exit_if(l, lower_op_with(l, IR_EQ, vector, lower_raw_vectors(l)), loop, &total, 1);
    enter_vector(l, vector);
    ir_op *terms = ir_select(b, is_item(l), ir_load(b, slots, &l->raw->item), neutral);
    total = op->opcode == IR_GROUP_SCAN ? scan_vector(l, slots, terms, total)
                                        : lower_op(l, cpu_collective_opcode(op), total, terms);
    ir_repeat(b, (ir_op *[]){lower_op_with(l, IR_ADD, vector, 1), total});
    ir_end(b);
    leave_vectors(l);
    return op->opcode == IR_GROUP_SCAN ? NULL : ir_unary(b, op->opcode, loop->results[0]);
}

/* The operands that are not handed over item by item. */
static ir_op **group_operands(lowering *l, const ir_op *op, int *count) {
    ir_op **operands = ARENA_ARRAY(l->memory, ir_op *, op->operand_count);
    *count = 0;
    for (int i = 0; i < op->operand_count; i++) {
        if (!cpu_is_handed_over(&l->raw->cuts, op, i)) {
            fetch(l, op->operands[i]);
            operands[(*count)++] = ir_mapped(l->rewriter, op->operands[i]);
        }
    }
    return operands;
}

static void map_group_values(lowering *l, ir_op *const *values, int count, ir_op *const *copies) {
    for (int i = 0; i < count; i++) {
        if (l->raw->cuts.homes[values[i]->id] == HOME_GROUP) {
            ir_map(l->rewriter, values[i], *copies++);
        }
    }
}

static void run_region(lowering *l, const ir_region *region);

static void run_outer_control(lowering *l, const ir_op *op) {
    ir_builder *b = l->builder;
    int count;
    ir_op **operands = group_operands(l, op, &count);
    ir_op *copy = op->opcode == IR_IF     ? ir_begin_if(b, operands[0])
                  : op->opcode == IR_LOOP ? ir_begin_loop(b, operands, count)
                                          : ir_begin_block(b);
    ir_map(l->rewriter, op, copy);
    map_group_values(l, op->regions[0].arguments, op->regions[0].argument_count,
                     b->region->arguments);
    run_region(l, &op->regions[0]);
    if (op->opcode == IR_IF) {
        ir_next_region(b);
        run_region(l, &op->regions[IR_ELSE]);
    }
    ir_end(b);
    if (ir_is_reachable(b)) {
        map_group_values(l, op->results, op->result_count, copy->results);
    }
}

static void end_region(lowering *l, const ir_op *op) {
    int count;
    ir_op **operands = group_operands(l, op, &count);
    if (op->opcode == IR_REPEAT) {
        ir_repeat(l->builder, operands);
    } else if (op->opcode == IR_EXIT && cpu_is_whole_exit(&l->raw->cuts, op)) {
        ir_exit(l->builder, ir_mapped(l->rewriter, op->target), operands, count);
    } else if (l->raw->cuts.is_left_in_pieces[op->parent->owner->id] || op->opcode == IR_EXIT) {
        ir_exit(l->builder, ir_mapped(l->rewriter, op->parent->owner), NULL, 0);
    } else {
        ir_emit(l->builder, IR_UNREACHABLE, IR_VOID, 0, NULL, 0);
    }
}

static void run_region(lowering *l, const ir_region *region) {
    const ir_op *before = NULL;
    ir_op *first = region->first;
    for (ir_op *op = first; op && ir_is_reachable(l->builder); op = op->next) {
        if (!cpu_ends_piece(&l->raw->cuts, op)) {
            continue;
        }
        run_piece(l, before, first, op);
        l->builder->position = op->position;
        if (!op->next) {
            end_region(l, op);
        } else if (op->region_count) {
            run_outer_control(l, op);
        } else if (op->opcode != IR_BARRIER) {
            ir_map(l->rewriter, op, run_collective(l, op));
        }
        before = op;
        first = op->next;
    }
}

static void declare_slots_of(lowering *l, const ir_op *value) {
    value_home home = l->raw->cuts.homes[value->id];
    bool is_per_item = home == HOME_ITEM_SLOTS || (cpu_is_cut(value) && value->type != IR_VOID);
    if (is_per_item || home == HOME_ONE_SLOT) {
        int count = is_per_item ? lower_raw_vectors(l) * l->program.schedule.lanes : 1;
        l->raw->slots[value->id] = lower_scratch_array(l, value->type, count);
        l->program.spilled_bytes += is_per_item ? ir_type_size(value->type) : 0;
    }
}

static void declare_slots(ir_op *op, void *context) {
    declare_slots_of(context, op);
    for (int i = 0; i < op->result_count; i++) {
        declare_slots_of(context, op->results[i]);
    }
    for (int i = 0; op->opcode == IR_LOOP && i < op->operand_count; i++) {
        declare_slots_of(context, op->regions[0].arguments[i]);
    }
}

void lower_raw(lowering *l) {
    raw_lowering *raw = ARENA_NEW(l->memory, raw_lowering);
    raw->cuts = cpu_find_cuts(l->memory, l->task);
    raw->slots = ARENA_ARRAY(l->memory, ir_op *, l->task->op_count);
    raw->visit_of = ARENA_ARRAY(l->memory, int, l->task->op_count);
    l->raw = raw;
    ir_walk(l->parallel, declare_slots, l);
    if (raw->cuts.has_leaks) {
        raw->exit_slots =
            lower_scratch_array(l, IR_I32, lower_raw_vectors(l) * l->program.schedule.lanes);
    }
    odometer grid = {0};
    for (int axis = IR_GRID_AXES - 1; axis >= 0; axis--) {
        odometer_add(&grid, lower_call_word(l, CPU_CALL_GROUPS + axis));
    }
    ir_op *first;
    ir_op *end;
    lower_share(l, odometer_total(l, &grid), &first, &end);
    ir_op *const *digits = odometer_begin(l, &grid, first, end);
    for (int axis = 0; axis < IR_GRID_AXES; axis++) {
        raw->group_ids[axis] = lower_bounded(l, digits[IR_GRID_AXES - 1 - axis], GROUP_ID_LIMIT);
    }
    leave_vectors(l);
    ir_map(l->rewriter, l->parallel, ir_begin_block(l->builder));
    run_region(l, &l->parallel->regions[0]);
    ir_end(l->builder);
    odometer_end(l, &grid);
}
