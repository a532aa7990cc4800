/* Builds a task's vector program: its parameters, its arrays, and the counting that its loops
 * share. The loops themselves depend on the form of the task, and have a file each. */
#include "target/cpu/lower.h"

#include "ir/tidy.h"

ir_op *lower_number(lowering *l, int64_t number) {
    return ir_integer(l->builder, IR_I64, number);
}

ir_op *lower_op(lowering *l, ir_opcode opcode, ir_op *left, ir_op *right) {
    return ir_binary(l->builder, opcode, left, right);
}

ir_op *lower_op_with(lowering *l, ir_opcode opcode, ir_op *left, int64_t right) {
    return ir_binary(l->builder, opcode, left, ir_integer(l->builder, left->type, right));
}

ir_op *lower_divide_up(lowering *l, ir_op *count, int64_t divisor) {
    return lower_op_with(l, IR_SHR, lower_op_with(l, IR_ADD, count, divisor - 1),
                         __builtin_ctzll((uint64_t)divisor));
}

ir_op *lower_bounded(lowering *l, ir_op *value, int64_t limit) {
    return lower_op_with(l, IR_AND, value, limit - 1);
}

void lower_exit_if(lowering *l, ir_op *condition, ir_op *target, ir_op *const *values, int count) {
    ir_begin_if(l->builder, condition);
    ir_exit(l->builder, target, values, count);
    ir_end(l->builder);
}

ir_op *lower_call_word(lowering *l, cpu_call_word word) {
    if (!l->call_words[word]) {
        l->call_words[word] = ir_parameter(l->builder, IR_I64);
        LIST_PUSH(l->memory, &l->sources, ((parameter_source){true, (int)word, 0}));
    }
    return l->call_words[word];
}

ir_op *lower_array_address(lowering *l, const ir_op *task_array) {
    LIST_PUSH(l->memory, &l->sources, ((parameter_source){false, task_array->array->parameter, 0}));
    return ir_parameter(l->builder, IR_I64);
}

ir_op *lower_scratch_array(lowering *l, ir_type type, int64_t count) {
    ir_array array = {.space = IR_SPACE_SHARED, .rank = 1, .writable = true};
    ir_op *extent = lower_number(l, count);
    return ir_declare_array(l->builder, type, &array, &extent);
}

ir_op *lower_partials_array(lowering *l, ir_type type, int64_t count) {
    ir_array array = {
        .space = IR_SPACE_PARAMETER, .rank = 1, .writable = true, .alias_group = INT32_MAX};
    parameter_source source = {true, CPU_CALL_PARTIALS, l->program.partial_bytes};
    LIST_PUSH(l->memory, &l->sources, source);
    int64_t lines = (count * ir_type_size(type) + CPU_CACHE_LINE - 1) / CPU_CACHE_LINE;
    l->program.partial_bytes += lines * CPU_CACHE_LINE;
    return ir_declare_array(l->builder, type, &array, NULL);
}

ir_op *lower_lane_place(lowering *l, int dimension) {
    if (l->program.schedule.widths[dimension] == 1) {
        return ir_integer(l->builder, IR_I32, 0);
    }
    return ir_emit(l->builder, IR_LOCAL_ID, IR_I32, dimension, NULL, 0);
}

void lower_share(lowering *l, ir_op *count, ir_op **first, ir_op **end) {
    ir_op *shift = lower_call_word(l, CPU_CALL_CHUNK_SHIFT);
    *first = lower_op(l, IR_MUL, count, lower_call_word(l, CPU_CALL_FIRST_CHUNK));
    *first = lower_op(l, IR_SHR, *first, shift);
    *end = lower_op(l, IR_MUL, count, lower_call_word(l, CPU_CALL_END_CHUNK));
    *end = lower_op(l, IR_SHR, *end, shift);
}

int odometer_add(odometer *grid, ir_op *size) {
    grid->sizes[grid->count] = size;
    return grid->count++;
}

ir_op *odometer_total(lowering *l, const odometer *grid) {
    ir_op *total = lower_number(l, 1);
    for (int i = 0; i < grid->count; i++) {
        total = lower_op(l, IR_MUL, total, grid->sizes[i]);
    }
    return total;
}

void odometer_seek(lowering *l, const odometer *grid, ir_op *position, ir_op **digits) {
    ir_builder *b = l->builder;
    for (int i = grid->count - 1; i > 0; i--) {
        ir_op *rest = ir_convert(b, IR_U64, position);
        ir_op *size = ir_convert(b, IR_U64, grid->sizes[i]);
        ir_op *above = ir_convert(b, IR_I64, lower_op(l, IR_DIV, rest, size));
        digits[i] = lower_op(l, IR_SUB, position, lower_op(l, IR_MUL, above, grid->sizes[i]));
        position = above;
    }
    if (grid->count > 0) {
        digits[0] = position;
    }
}

void odometer_step(lowering *l, const odometer *grid, ir_op *const *digits, ir_op **next) {
    ir_op *carry = lower_number(l, 1);
    for (int i = grid->count - 1; i >= 0; i--) {
        next[i] = lower_op(l, IR_ADD, digits[i], carry);
        if (i > 0) {
            ir_op *wraps = lower_op(l, IR_EQ, next[i], grid->sizes[i]);
            next[i] = ir_select(l->builder, wraps, lower_number(l, 0), next[i]);
            carry = ir_convert(l->builder, IR_I64, wraps);
        }
    }
}

ir_op *const *odometer_begin(lowering *l, const odometer *grid, ir_op *first, ir_op *end) {
    ir_op *start[COUNT_OF(grid->sizes) + 1];
    odometer_seek(l, grid, first, start);
    start[grid->count] = first;
    ir_op *loop = ir_begin_loop(l->builder, start, grid->count + 1);
    ir_op *const *arguments = l->builder->region->arguments;
    lower_exit_if(l, lower_op(l, IR_LE, end, arguments[grid->count]), loop, NULL, 0);
    return arguments;
}

void odometer_end(lowering *l, const odometer *grid) {
    ir_op *const *arguments = l->builder->region->arguments;
    ir_op *next[COUNT_OF(grid->sizes) + 1];
    odometer_step(l, grid, arguments, next);
    next[grid->count] = lower_op_with(l, IR_ADD, arguments[grid->count], 1);
    ir_repeat(l->builder, next);
    ir_end(l->builder);
}

ir_opcode cpu_collective_opcode(const ir_op *collective) {
    switch (collective->opcode) {
    case IR_GROUP_MIN:
        return IR_MIN;
    case IR_GROUP_MAX:
        return IR_MAX;
    case IR_GROUP_ANY:
        return IR_OR;
    case IR_GROUP_ALL:
        return IR_AND;
    default:
        return IR_ADD;
    }
}

ir_scalar cpu_collective_neutral(const ir_op *collective) {
    switch (collective->opcode) {
    case IR_GROUP_MIN:
        return ir_scalar_highest(collective->type);
    case IR_GROUP_MAX:
        return ir_scalar_lowest(collective->type);
    case IR_GROUP_ALL:
        return (ir_scalar){.u = 1};
    default:
        return ir_scalar_convert(collective->type, IR_F64, (ir_scalar){.f64 = -0.0});
    }
}

/* A local array becomes a scratch array in which each element is a whole vector. */
static void lower_local_access(lowering *l, const ir_op *access) {
    const ir_op *array = access->operands[0];
    ir_op **operands = ir_mapped_operands(l->rewriter, access);
    ir_op *element = operands[1];
    ir_op *copy = l->raw ? lower_raw_array_copy(l, array) : NULL;
    if (copy) {
        element =
            lower_op(l, IR_ADD, element, lower_op_with(l, IR_MUL, copy, ir_array_size(array)));
    }
    ir_op *vector = lower_op_with(l, IR_MUL, element, l->program.schedule.lanes);
    operands[1] = lower_op(l, IR_ADD, vector, l->lane);
    ir_map(l->rewriter, access,
           ir_emit(l->builder, access->opcode, access->type, access->index, operands,
                   access->operand_count));
}

static bool lower_task_op(ir_rewriter *rewriter, ir_op *op) {
    lowering *l = rewriter->context;
    if (op->opcode == IR_ARRAY || op->opcode == IR_PARAMETER) {
        return true;
    }
    if (ir_is_access(op) && ir_is_array_in(op->operands[0], IR_SPACE_LOCAL)) {
        lower_local_access(l, op);
        return true;
    }
    if (ir_opcode_is(op->opcode, IR_LIBRARY)) {
        ir_op *value =
            lower_maths(l->builder, l->variant, op->opcode, ir_mapped_operands(rewriter, op));
        ir_map(rewriter, op, value);
        return value != NULL;
    }
    return l->raw && lower_raw_op(l, op);
}

/* Arrays are declared once and first, because the body may be copied or cut into pieces. */
static void declare_array(ir_op *op, void *context) {
    lowering *l = context;
    if (op->opcode != IR_ARRAY || op->array->space == IR_SPACE_PARAMETER) {
        return;
    }
    if (op->array->space != IR_SPACE_LOCAL) {
        ir_copy_op(l->rewriter, op);
        return;
    }
    int copies = lower_raw_outlives_barrier(l, op) ? lower_raw_vectors(l) : 1;
    ir_array array = *op->array;
    array.space = IR_SPACE_SHARED;
    ir_op *extent = lower_number(l, ir_array_size(op) * l->program.schedule.lanes * copies);
    ir_map(l->rewriter, op, ir_declare_array(l->builder, op->type, &array, &extent));
}

static void begin_program(lowering *l) {
    const cpu_schedule *schedule = &l->program.schedule;
    l->rewriter = ir_rewriter_create(l->memory, l->task, lower_task_op, l);
    l->builder = l->rewriter->builder;
    for (int i = 0; i < l->task->parameter_count; i++) {
        ir_copy_op(l->rewriter, l->task->parameters[i]);
        LIST_PUSH(l->memory, &l->sources, ((parameter_source){false, i, 0}));
    }
    l->builder->function->subgroup_size = schedule->lanes;
    ir_map(l->rewriter, l->task->root, ir_begin_groups(l->builder));
    l->lane = lower_number(l, 0);
    for (int d = LANE_DIMENSIONS - 1; d >= 0; d--) {
        l->builder->function->group_size[d] = schedule->widths[d];
        l->lane = lower_op(l, IR_ADD, lower_op_with(l, IR_MUL, l->lane, schedule->widths[d]),
                           ir_convert(l->builder, IR_I64, lower_lane_place(l, d)));
    }
    ir_walk(l->task->root, declare_array, l);
}

vector_program cpu_lower_task(arena *memory, const ir_function *task, const cpu_variant *variant) {
    lowering l = {memory, task, ir_parallel_op(task), variant,
                  .program.schedule = cpu_schedule_task(memory, task, variant)};
    begin_program(&l);
    for (ir_op *op = ir_root_region(task)->first; op && op != l.parallel; op = op->next) {
        ir_rewrite_op(l.rewriter, op);
    }
    if (l.parallel) {
        l.builder->position = l.parallel->position;
        if (l.parallel->opcode == IR_FOREACH) {
            lower_foreach(&l);
        } else {
            lower_raw(&l);
        }
    }
    ir_end(l.builder);
    l.program.function = ir_simplify(memory, ir_builder_finish(l.builder));
    l.program.sources = l.sources.items;
    return l.program;
}
