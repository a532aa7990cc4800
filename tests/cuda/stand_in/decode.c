/* Decodes one instruction of PTX into steps that the interpreter runs.
 *
 * The opcode is split at its dots. Types and rounding are taken out first, each family of
 * instructions takes the modifiers that it knows, and what is left must name an operation. */
#include "cuda/stand_in/lanes.h"
#include "cuda/stand_in/parser.h"

#include <fenv.h>
#include <stdio.h>

enum {
    MAX_MODIFIERS = 12
};

typedef struct decoder {
    ptx_parser *parser;
    ptx_token opcode;
    ptx_token base;
    ptx_token modifiers[MAX_MODIFIERS];
    int modifier_count;
    ptx_instruction guard;       /* What every step starts from. */
    ptx_instruction instruction; /* The main step. */
} decoder;

/* A modifier and what it stands for. Lists end with a NULL spelling. */
typedef struct choice {
    const char *spelling;
    int value;
} choice;

static const ptx_type word_type = {PTX_UNSIGNED, 64};

_Noreturn static void fail_unknown(const decoder *d) {
    parser_fail(d->parser, "unknown opcode '%.*s'", (int)d->opcode.length, d->opcode.start);
}

/* ---- Modifiers ---- */

static bool take(decoder *d, const char *spelling) {
    for (int i = 0; i < d->modifier_count; i++) {
        if (token_is(d->modifiers[i], spelling)) {
            d->modifier_count--;
            memmove(&d->modifiers[i], &d->modifiers[i + 1],
                    (size_t)(d->modifier_count - i) * sizeof(ptx_token));
            return true;
        }
    }
    return false;
}

static int take_choice(decoder *d, const choice *choices, int otherwise) {
    for (; choices->spelling; choices++) {
        if (take(d, choices->spelling)) {
            return choices->value;
        }
    }
    return otherwise;
}

static void split_opcode(decoder *d) {
    const char *end = d->opcode.start + d->opcode.length;
    int type_count = 0;
    for (const char *start = d->opcode.start; start < end;) {
        const char *dot = memchr(start, '.', (size_t)(end - start));
        ptx_token part = {start, (size_t)((dot ? dot : end) - start)};
        if (start == d->opcode.start) {
            d->base = part;
        } else if (token_names_type(part, &d->instruction.source_type)) {
            if (type_count++ == 0) {
                d->instruction.type = d->instruction.source_type;
            }
        } else if (d->modifier_count < MAX_MODIFIERS) {
            d->modifiers[d->modifier_count++] = part;
        }
        start += part.length + 1;
    }
}

static void take_float_modifiers(decoder *d) {
    static const choice roundings[] = {
        {"rn", FE_TONEAREST}, {"rz", FE_TOWARDZERO}, {"rm", FE_DOWNWARD}, {"rp", FE_UPWARD}, {0}};
    static const choice integer_roundings[] = {{"rni", FE_TONEAREST},
                                               {"rzi", FE_TOWARDZERO},
                                               {"rmi", FE_DOWNWARD},
                                               {"rpi", FE_UPWARD},
                                               {0}};
    int to_integer = take_choice(d, integer_roundings, -1);
    d->instruction.rounds_to_integer = to_integer >= 0;
    d->instruction.rounding = take_choice(d, roundings, to_integer < 0 ? FE_TONEAREST : to_integer);
    d->instruction.flushes_subnormals = take(d, "ftz");
    if (d->instruction.type.kind == PTX_FLOAT || token_is(d->base, "cvt")) {
        d->instruction.saturates = take(d, "sat");
    }
}

/* Threads run one at a time and there is no cache, so ordering and cache hints change nothing. */
static void take_memory_hints(decoder *d) {
    static const char *const hints[] = {
        "nc", "volatile", "weak", "relaxed", "acquire", "release", "acq_rel", "sc", "cta", "gpu",
        "gl", "sys",      "ca",   "cg",      "cs",      "lu",      "cv",      "wb", "wt"};
    for (size_t i = 0; i < COUNT_OF(hints); i++) {
        take(d, hints[i]);
    }
}

static ptx_space take_space(decoder *d) {
    static const choice spaces[] = {{"global", SPACE_GLOBAL}, {"const", SPACE_CONST},
                                    {"shared", SPACE_SHARED}, {"local", SPACE_LOCAL},
                                    {"param", SPACE_PARAM},   {0}};
    return (ptx_space)take_choice(d, spaces, SPACE_GENERIC);
}

static const lane_operation *find_operation(const decoder *d, const char *name, ptx_type type) {
    const lane_operation *operation = integer_operations;
    if (type.kind == PTX_FLOAT || type.kind == PTX_BFLOAT) {
        operation = type.bits == 32 ? f32_operations : type.bits == 64 ? f64_operations : NULL;
    }
    for (; operation && type.bits && operation->name; operation++) {
        if (strcmp(operation->name, name) == 0) {
            return operation;
        }
    }
    fail_unknown(d);
}

/* Finds the operation that `base`, if it is not empty, and the remaining modifiers name. */
static const lane_operation *take_operation(decoder *d, ptx_token base) {
    char name[64];
    int length = snprintf(name, sizeof name, "%.*s", (int)base.length, base.start);
    for (int i = 0; i < d->modifier_count && length < (int)sizeof name; i++) {
        length += snprintf(name + length, sizeof name - (size_t)length, "%s%.*s", length ? "." : "",
                           (int)d->modifiers[i].length, d->modifiers[i].start);
    }
    d->modifier_count = 0;
    return find_operation(d, name, d->instruction.type);
}

/* ---- Steps and operands ---- */

static void emit(decoder *d, ptx_instruction step) {
    LIST_PUSH(d->parser->memory, &d->parser->module->code, step);
}

static void emit_main(decoder *d, ptx_action action) {
    d->instruction.action = action;
    emit(d, d->instruction);
}

#define OPERANDS(...) ((const int[4]){__VA_ARGS__})

static void emit_step(decoder *d, const char *name, ptx_type type, int out, const int in[4]) {
    ptx_instruction step = d->guard;
    step.compute = find_operation(d, name, type)->compute;
    step.type = type;
    step.out[0] = out;
    memcpy(step.in, in, sizeof step.in);
    emit(d, step);
}

static int constant(decoder *d, uint64_t value) {
    return parser_constant(d->parser, value);
}

static int parse_result(decoder *d) {
    int row = parser_find_name(d->parser, scan_next(d->parser)).row;
    if (row < ROW_CARRY) {
        parser_fail(d->parser, "the result is not a register");
    }
    return row;
}

static int parse_value(decoder *d) {
    if (scan_is_at_number(d->parser)) {
        return constant(d, scan_number(d->parser));
    }
    bool negated = scan_accept(d->parser, "!");
    int row = parser_find_name(d->parser, scan_next(d->parser)).row;
    if (negated) {
        emit_step(d, "not", word_type, ROW_TEMPORARY + 1, OPERANDS(row));
        return ROW_TEMPORARY + 1;
    }
    return row;
}

static int parse_next_value(decoder *d) {
    scan_expect(d->parser, ",");
    return parse_value(d);
}

static void parse_sources(decoder *d, int first, int end) {
    for (int i = first; i < end; i++) {
        d->instruction.in[i] = parse_next_value(d);
    }
}

/* Parses one operand or a list in braces into `out`, and returns how many. */
static int parse_vector(decoder *d, int (*parse_element)(decoder *)) {
    bool is_list = scan_accept(d->parser, "{");
    int count = 0;
    do {
        d->instruction.out[count++] = parse_element(d);
    } while (is_list && count < PTX_MAX_VECTOR && scan_accept(d->parser, ","));
    if (is_list) {
        scan_expect(d->parser, "}");
    }
    return count;
}

static void parse_address(decoder *d) {
    ptx_instruction *access = &d->instruction;
    scan_expect(d->parser, "[");
    access->address_mask = UINT64_MAX;
    if (scan_is_at_number(d->parser)) {
        access->in[0] = parse_value(d);
    } else {
        ptx_name name = parser_find_name(d->parser, scan_next(d->parser));
        access->in[0] = name.row;
        access->address_mask = name.bits == 32 ? UINT32_MAX : UINT64_MAX;
        if (name.variable && (access->space == SPACE_PARAM || access->space == SPACE_GENERIC)) {
            access->space = d->parser->module->variables.items[name.variable].space;
        }
    }
    if (scan_accept(d->parser, "+")) {
        access->offset = (int64_t)scan_number(d->parser);
    }
    scan_expect(d->parser, "]");
}

/* ---- Arithmetic ---- */

static void decode_arithmetic(decoder *d) {
    const lane_operation *operation = take_operation(d, d->base);
    d->instruction.compute = operation->compute;
    d->instruction.out[0] = parse_result(d);
    parse_sources(d, 0, operation->operand_count);
    emit_main(d, ACTION_COMPUTE);
}

static void decode_select(decoder *d) {
    d->instruction.type.kind = PTX_UNSIGNED;
    decode_arithmetic(d);
}

/* add.cc, addc, sub.cc, subc, mad.cc and madc, and the plain forms. */
static void decode_carrying(decoder *d) {
    bool reads_carry = d->base.length == 4;
    bool writes_carry = take(d, "cc");
    if (!reads_carry && !writes_carry) {
        decode_arithmetic(d);
        return;
    }
    ptx_type type = d->instruction.type;
    int out = parse_result(d);
    int in[4] = {0, 0, reads_carry ? ROW_CARRY : constant(d, 0)};
    in[0] = parse_next_value(d);
    in[1] = parse_next_value(d);
    if (d->base.start[0] == 'm') {
        emit_step(d, take_operation(d, (ptx_token){"mul", 3})->name, type, ROW_TEMPORARY, in);
        in[0] = ROW_TEMPORARY;
        in[1] = parse_next_value(d);
    }
    bool subtracts = d->base.start[0] == 's';
    emit_step(d, subtracts ? "borrow" : "carry", type, ROW_TEMPORARY + 1, in);
    emit_step(d, subtracts ? "difference" : "sum", type, out, in);
    if (writes_carry) {
        emit_step(d, "mov", word_type, ROW_CARRY, OPERANDS(ROW_TEMPORARY + 1));
    }
}

static void decode_move(decoder *d) {
    const int *parts = d->instruction.out;
    int count = parse_vector(d, parse_result);
    scan_expect(d->parser, ",");
    if (count > 1) {
        int whole = parse_value(d);
        for (int i = 0; i < count; i++) {
            int position = constant(d, i * d->instruction.type.bits / count);
            emit_step(d, "shr", word_type, parts[i], OPERANDS(whole, position));
        }
        return;
    }
    int out = parts[0];
    count = parse_vector(d, parse_value);
    emit_step(d, "mov", word_type, out, OPERANDS(parts[0]));
    for (int i = 1; i < count; i++) {
        int width = d->instruction.type.bits / count;
        emit_step(d, "bfi", word_type, out,
                  OPERANDS(parts[i], out, constant(d, i * width), constant(d, width)));
    }
}

static void decode_convert(decoder *d) {
    if (!d->instruction.type.bits) {
        fail_unknown(d);
    }
    d->instruction.compute = lanes_convert;
    d->instruction.out[0] = parse_result(d);
    parse_sources(d, 0, 1);
    emit_main(d, ACTION_COMPUTE);
}

static void decode_compare(decoder *d) {
    enum {
        LT = OUTCOME_LESS,
        EQ = OUTCOME_EQUAL,
        GT = OUTCOME_GREATER,
        UN = OUTCOME_UNORDERED
    };
    static const choice comparisons[] = {{"eq", EQ},
                                         {"ne", LT | GT},
                                         {"lt", LT},
                                         {"le", LT | EQ},
                                         {"gt", GT},
                                         {"ge", GT | EQ},
                                         {"lo", LT},
                                         {"ls", LT | EQ},
                                         {"hi", GT},
                                         {"hs", GT | EQ},
                                         {"equ", EQ | UN},
                                         {"neu", LT | GT | UN},
                                         {"ltu", LT | UN},
                                         {"leu", LT | EQ | UN},
                                         {"gtu", GT | UN},
                                         {"geu", GT | EQ | UN},
                                         {"nan", UN},
                                         {"num", LT | EQ | GT},
                                         {0}};
    d->instruction.outcomes = take_choice(d, comparisons, 0);
    if (!d->instruction.outcomes) {
        fail_unknown(d);
    }
    decode_arithmetic(d);
}

/* ---- Memory ---- */

static void decode_address_conversion(decoder *d) {
    take(d, "to");
    ptx_space space = take_space(d);
    int out = parse_result(d);
    int address = parse_next_value(d);
    uint64_t change = space == SPACE_GLOBAL || space == SPACE_CONST ? 0 : GENERIC_VARIABLE_BIT;
    emit_step(d, "xor", word_type, out, OPERANDS(address, constant(d, change)));
}

static void take_access_modifiers(decoder *d) {
    static const choice sizes[] = {{"v2", 2}, {"v4", 4}, {"v8", 8}, {0}};
    take_memory_hints(d);
    d->instruction.space = take_space(d);
    d->instruction.vector_size = take_choice(d, sizes, 1);
    if (d->instruction.type.bits < 8) {
        fail_unknown(d);
    }
}

static void parse_elements(decoder *d, int (*parse_element)(decoder *)) {
    if (parse_vector(d, parse_element) != d->instruction.vector_size) {
        parser_fail(d->parser, "the vector has the wrong length");
    }
}

static void decode_load(decoder *d) {
    take_access_modifiers(d);
    parse_elements(d, parse_result);
    scan_expect(d->parser, ",");
    parse_address(d);
    emit_main(d, ACTION_LOAD);
}

static void decode_store(decoder *d) {
    take_access_modifiers(d);
    parse_address(d);
    scan_expect(d->parser, ",");
    parse_elements(d, parse_value);
    emit_main(d, ACTION_STORE);
}

static void decode_atomic(decoder *d) {
    take_access_modifiers(d);
    const lane_operation *operation = take_operation(d, (ptx_token){"", 0});
    d->instruction.compute = operation->compute;
    d->instruction.out[0] = ROW_DISCARD;
    if (token_is(d->base, "atom")) {
        d->instruction.out[0] = parse_result(d);
        scan_expect(d->parser, ",");
    }
    parse_address(d);
    parse_sources(d, 1, operation->operand_count);
    emit_main(d, ACTION_ATOMIC);
}

/* ---- Control ---- */

static void emit_branch(decoder *d, ptx_token label) {
    ptx_place branch = {label, d->parser->module->code.count};
    LIST_PUSH(d->parser->memory, &d->parser->branches, branch);
    emit_main(d, ACTION_BRANCH);
}

static void decode_branch(decoder *d) {
    take(d, "uni");
    emit_branch(d, scan_next(d->parser));
}

static void decode_indexed_branch(decoder *d) {
    take(d, "uni");
    if (!take(d, "idx") || d->guard.guarded) {
        fail_unknown(d);
    }
    int index = parse_value(d);
    scan_expect(d->parser, ",");
    scan_next(d->parser);
    d->instruction.guarded = true;
    d->instruction.guard = ROW_TEMPORARY;
    for (int i = 0; i < d->parser->branch_targets.count; i++) {
        emit_step(d, "xor", word_type, ROW_TEMPORARY, OPERANDS(index, constant(d, i)));
        emit_step(d, "cnot", (ptx_type){PTX_UNSIGNED, 32}, ROW_TEMPORARY, OPERANDS(ROW_TEMPORARY));
        emit_branch(d, d->parser->branch_targets.items[i]);
    }
    emit(d, (ptx_instruction){.action = ACTION_TRAP, .line = d->guard.line});
}

static void emit_parameter_copy(decoder *d, int to, int from) {
    if (to <= 0 || from <= 0) {
        parser_fail(d->parser, "a call does not match its function");
    }
    d->instruction.in[0] = to;
    d->instruction.in[1] = from;
    emit_main(d, ACTION_COPY_PARAMETER);
}

static int parse_variable(decoder *d) {
    return parser_find_name(d->parser, scan_next(d->parser)).variable;
}

static void decode_call(decoder *d) {
    ptx_parser *parser = d->parser;
    take(d, "uni");
    int result = 0;
    if (scan_accept(parser, "(")) {
        result = parse_variable(d);
        scan_expect(parser, ")");
        scan_expect(parser, ",");
    }
    ptx_token name = scan_next(parser);
    const ptx_function *callee = parser_find_function(parser, name);
    if (!callee || callee == parser->function) {
        parser_fail(parser, "a call is indirect or recursive");
    }
    if (scan_accept(parser, ",")) {
        scan_expect(parser, "(");
        for (int i = 0; i < callee->parameters.count; i++) {
            emit_parameter_copy(d, callee->parameters.items[i], parse_variable(d));
            scan_accept(parser, ",");
        }
        scan_expect(parser, ")");
    }
    ptx_place call = {name, parser->module->code.count + 1};
    LIST_PUSH(parser->memory, &parser->calls, call);
    emit_step(d, "mov", word_type, callee->return_row, OPERANDS(constant(d, call.instruction + 1)));
    emit_main(d, ACTION_BRANCH);
    if (result) {
        emit_parameter_copy(d, result, callee->result);
    }
}

static void decode_return(decoder *d) {
    take(d, "uni");
    d->instruction.in[0] = d->parser->function->return_row;
    emit_main(d, d->parser->function->is_entry ? ACTION_EXIT : ACTION_RETURN);
}

static void decode_exit(decoder *d) {
    emit_main(d, ACTION_EXIT);
}

static void decode_trap(decoder *d) {
    emit_main(d, ACTION_TRAP);
}

/* ---- Collectives ---- */

static void take_collective(decoder *d, const choice *choices, const char *required) {
    int collective = take_choice(d, choices, -1);
    if (collective < 0 || !take(d, required)) {
        fail_unknown(d);
    }
    d->instruction.collective = (ptx_collective)collective;
}

static void decode_barrier(decoder *d) {
    static const choice reductions[] = {
        {"and", COLLECTIVE_ALL}, {"or", COLLECTIVE_ANY}, {"popc", COLLECTIVE_COUNT}, {0}};
    take(d, "cta");
    take(d, "aligned");
    d->instruction.out[0] = ROW_DISCARD;
    if (!take(d, "sync")) {
        take_collective(d, reductions, "red");
        d->instruction.out[0] = parse_result(d);
        scan_expect(d->parser, ",");
        scan_expect(d->parser, "0");
        parse_sources(d, 0, 1);
    } else if (take(d, "warp")) {
        d->instruction.in[3] = parse_value(d);
        emit_main(d, ACTION_WARP_COLLECTIVE);
        return;
    } else {
        scan_expect(d->parser, "0");
    }
    emit_main(d, ACTION_BARRIER);
}

static void decode_shuffle(decoder *d) {
    static const choice modes[] = {{"up", COLLECTIVE_SHUFFLE_UP},
                                   {"down", COLLECTIVE_SHUFFLE_DOWN},
                                   {"bfly", COLLECTIVE_SHUFFLE_XOR},
                                   {"idx", COLLECTIVE_SHUFFLE_INDEX},
                                   {0}};
    take_collective(d, modes, "sync");
    d->instruction.out[0] = parse_result(d);
    d->instruction.out[1] = scan_accept(d->parser, "|") ? parse_result(d) : ROW_DISCARD;
    parse_sources(d, 0, 4);
    emit_main(d, ACTION_WARP_COLLECTIVE);
}

static void decode_vote(decoder *d) {
    static const choice modes[] = {{"all", COLLECTIVE_ALL},
                                   {"any", COLLECTIVE_ANY},
                                   {"uni", COLLECTIVE_UNIFORM},
                                   {"ballot", COLLECTIVE_BALLOT},
                                   {0}};
    take_collective(d, modes, "sync");
    d->instruction.out[0] = parse_result(d);
    d->instruction.in[0] = parse_next_value(d);
    d->instruction.in[3] = parse_next_value(d);
    emit_main(d, ACTION_WARP_COLLECTIVE);
}

static void decode_active_mask(decoder *d) {
    d->instruction.out[0] = parse_result(d);
    emit_main(d, ACTION_ACTIVE_MASK);
}

static const struct {
    const char *base;
    void (*decode)(decoder *d);
} families[] = {{"mov", decode_move},
                {"selp", decode_select},
                {"setp", decode_compare},
                {"cvt", decode_convert},
                {"add", decode_carrying},
                {"addc", decode_carrying},
                {"sub", decode_carrying},
                {"subc", decode_carrying},
                {"mad", decode_carrying},
                {"madc", decode_carrying},
                {"cvta", decode_address_conversion},
                {"ld", decode_load},
                {"ldu", decode_load},
                {"st", decode_store},
                {"atom", decode_atomic},
                {"red", decode_atomic},
                {"membar", take_memory_hints},
                {"fence", take_memory_hints},
                {"bra", decode_branch},
                {"brx", decode_indexed_branch},
                {"call", decode_call},
                {"ret", decode_return},
                {"exit", decode_exit},
                {"trap", decode_trap},
                {"bar", decode_barrier},
                {"barrier", decode_barrier},
                {"shfl", decode_shuffle},
                {"vote", decode_vote},
                {"activemask", decode_active_mask}};

void decode_instruction(ptx_parser *parser, ptx_token opcode, ptx_instruction guard) {
    guard.rounding = FE_TONEAREST;
    decoder d = {.parser = parser, .opcode = opcode, .guard = guard, .instruction = guard};
    split_opcode(&d);
    take_float_modifiers(&d);
    void (*decode)(decoder *) = decode_arithmetic;
    for (size_t i = 0; i < COUNT_OF(families); i++) {
        if (token_is(d.base, families[i].base)) {
            decode = families[i].decode;
        }
    }
    decode(&d);
    if (d.modifier_count) {
        fail_unknown(&d);
    }
    scan_expect(parser, ";");
}
