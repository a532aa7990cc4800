/* Helpers for tests of the front end. */
#include "lang/front.h"

#include "ir/verify.h"

#include <string.h>

lang_module *front_parse(const char *source) {
    lang_module *module = NULL;
    if (lang_module_parse("test.tdl", source, strlen(source), &module)) {
        fail_msg("%s", tdl_error());
    }
    return module;
}

void front_refuses(const char *source, const char *expected) {
    lang_module *module = NULL;
    tdl_status status = lang_module_parse("test.tdl", source, strlen(source), &module);
    if (status != TDL_ERROR_SOURCE || !strstr(tdl_error(), expected)) {
        fail_msg("%.300s\nshould fail with: %s\nbut gave: %s", source, expected,
                 status ? tdl_error() : "no error");
    }
    assert_null(module);
}

const lang_signature *front_signature(const lang_module *module, const char *kernel) {
    int index = lang_module_find(module, kernel, true);
    assert_true(index >= 0);
    return lang_function_signature(lang_module_at(module, index));
}

typedef struct tally {
    const lang_module *module;
    ir_opcode opcode;
    ir_type type;
    int count;
} tally;

static void count_op(ir_op *op, void *context) {
    tally *t = context;
    t->count += op->opcode == t->opcode && (t->type == IR_VOID || op->type == t->type);
}

static void lower_and_count(arena *memory, void *context) {
    tally *t = context;
    int first = 0;
    while (!lang_function_signature(lang_module_at(t->module, first))->is_kernel) {
        first++;
    }
    const tdl_dtype types[] = {TDL_F32, TDL_F32};
    lang_instance instance = {.types = types, .group_size = {8, 1, 1}, .subgroup_size = 4};
    const ir_function *function =
        lang_lower_kernel(memory, lang_module_at(t->module, first), &instance);
    ir_verify(memory, function, "lowering");
    ir_walk(function->root, count_op, t);
}

int front_count_in(const lang_module *module, ir_opcode opcode, ir_type type) {
    tally t = {module, opcode, type, 0};
    arena memory = {0};
    tdl_status status = arena_try(&memory, lower_and_count, &t);
    arena_free(&memory);
    if (status) {
        fail_msg("%s", tdl_error());
    }
    return t.count;
}

int front_count(const char *source, ir_opcode opcode, ir_type type) {
    lang_module *module = front_parse(source);
    int count = front_count_in(module, opcode, type);
    lang_module_free(module);
    return count;
}

void front_run(const char *source, const front_array *arrays, int count) {
    tdl_device *reference = tdl_device_open("reference");
    tdl_module *module = tdl_module_parse("test.tdl", source);
    tdl_scope scope = tdl_scope_begin();
    tdl_value arguments[8];
    for (int k = 0; k < count; k++) {
        arguments[k] =
            TDL_VALUE(tdl_wrap(reference, arrays[k].dtype, arrays[k].shape, arrays[k].data, NULL));
    }
    if (tdl_launchv(tdl_module_kernel_at(module, 0), arguments, (size_t)count) ||
        tdl_device_sync(reference)) {
        fail_msg("%s", tdl_error());
    }
    tdl_scope_end(scope);
    tdl_module_free(module);
    tdl_device_close(reference);
}
