/* Lowers assignments, and recognises the statements that are reductions. */
#include "lang/lower.h"

static value *lower_operand(lowering *l, const expression *node) {
    if (node->kind == EXPRESSION_ASSIGN) {
        return lower_value(l, node->first->next);
    }
    return value_scalar(l, ir_integer(l->ir, IR_I32, 1));
}

static value *assign(lowering *l, const expression *node, value *target) {
    lowering_at(l, node->first->position);
    if (reduce_is_outer(l, target)) {
        place_need_writable(l, target);
        reduce_refuse_write(l, target);
    }
    value *before = node->op == TOKEN_ASSIGN ? NULL : place_read(l, target);
    value *operand = lower_operand(l, node);
    lowering_at(l, node->position);
    value *result = before ? operator_binary(l, node->op, before, operand) : operand;
    if (target->type->kind != TYPE_ARRAY && target->holder &&
        !type_equal(result->type, target->type)) {
        result = value_convert(l, result, target->type,
                               arena_format(l->memory, "'%s'", target->holder->name));
    }
    /* A faulty access is reported where its array is named. */
    lowering_at(l, node->first->position);
    value *after = place_write(l, target, result);
    return node->kind == EXPRESSION_POSTFIX ? before : after;
}

value *lower_assignment(lowering *l, const expression *node) {
    return assign(l, node, lower_expression(l, node->first));
}

/* IR_CONSTANT when the operator reduces nothing. */
static ir_opcode reducing_opcode(token_kind op) {
    switch (op) {
    case TOKEN_PLUS:
    case TOKEN_MINUS:
        return IR_ADD;
    case TOKEN_STAR:
        return IR_MUL;
    case TOKEN_AND:
        return IR_AND;
    case TOKEN_OR:
        return IR_OR;
    case TOKEN_XOR:
        return IR_XOR;
    default:
        return IR_CONSTANT;
    }
}

static bool is_same_place(const value *a, const value *b) {
    if (a->holder != b->holder || a->index_count != b->index_count) {
        return false;
    }
    for (int k = 0; k < a->index_count; k++) {
        if (a->indices[k] != b->indices[k]) {
            return false;
        }
    }
    return true;
}

/* The built-in min, max, fmin or fmax that a call of two arguments names, or NULL. */
static const builtin *extreme_called(lowering *l, const expression *node) {
    if (node->kind != EXPRESSION_CALL || node->count != 3 || node->first->kind != EXPRESSION_NAME) {
        return NULL;
    }
    const value *callee = lower_name(l, node->first->symbol);
    const builtin *entry = callee->type->kind == TYPE_FUNCTION ? callee->function->builtin : NULL;
    return entry && entry->rule == builtin_min_max ? entry : NULL;
}

/* v = min(v, e), or v = min(e, v). */
static void reduce_extreme(lowering *l, const expression *node, value *target, ir_opcode opcode) {
    const expression *first = node->first->next->first->next;
    value *left = lower_expression(l, first);
    bool is_first = is_same_place(left, target);
    value *operand = is_first ? lower_value(l, first->next) : place_read(l, left);
    bool is_second = !is_first && is_same_place(lower_expression(l, first->next), target);
    lowering_at(l, node->first->position);
    if (!is_first && !is_second) {
        reduce_refuse_write(l, target);
    }
    value *share = reduce_accumulator(l, target, opcode);
    if (!value_is_unknown(share) && !value_is_unknown(operand)) {
        lowering_at(l, node->position);
        place_write(l, share, operator_min_max(l, opcode, place_read(l, share), operand));
    }
}

static bool calls_unknown_function(lowering *l, const expression *node) {
    return node->kind == EXPRESSION_CALL && node->first->kind == EXPRESSION_NAME &&
           value_is_unknown(lower_name(l, node->first->symbol));
}

static void reduce(lowering *l, const expression *node, value *target) {
    const builtin *extreme = node->op == TOKEN_ASSIGN ? extreme_called(l, node->first->next) : NULL;
    ir_opcode opcode = reducing_opcode(node->op);
    if (extreme) {
        reduce_extreme(l, node, target, (ir_opcode)extreme->detail);
    } else if (opcode != IR_CONSTANT) {
        value *operand = lower_operand(l, node);
        lowering_at(l, node->first->position);
        value *share = reduce_accumulator(l, target, opcode);
        lowering_at(l, node->position);
        place_write(l, share, operator_binary(l, node->op, place_read(l, share), operand));
    } else if (!calls_unknown_function(l, node->first->next)) {
        assign(l, node, target);
    }
}

void lower_effect(lowering *l, const expression *node) {
    if (node->kind != EXPRESSION_ASSIGN && node->kind != EXPRESSION_PREFIX &&
        node->kind != EXPRESSION_POSTFIX) {
        const value *result = lower_value(l, node);
        if (result->type->kind == TYPE_FUNCTION || result->type->kind == TYPE_TYPE) {
            lowering_fail(l,
                          result->type->kind == TYPE_FUNCTION
                              ? "call it, with its arguments in parentheses"
                              : NULL,
                          "this statement only names %s", lowering_name(l, result->type));
        }
        return;
    }
    value *target = lower_expression(l, node->first);
    if (reduce_is_outer(l, target)) {
        reduce(l, node, target);
    } else {
        assign(l, node, target);
    }
}
