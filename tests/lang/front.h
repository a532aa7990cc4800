/* Helpers for tests of the front end. Each fails the test when a step that should work does not. */
#ifndef TREADLE_TESTS_LANG_FRONT_H
#define TREADLE_TESTS_LANG_FRONT_H

#include "ir/ir.h"
#include "lang/lang.h"

#include <treadle.h>

#include <cmocka.h>

lang_module *front_parse(const char *source);

/* Loading must fail with a compile error that holds `expected`. */
void front_refuses(const char *source, const char *expected);

const lang_signature *front_signature(const lang_module *module, const char *kernel);

/* How often an opcode occurs in the first IR of the module's first kernel, with every type
 * parameter f32. `type` narrows the count unless it is IR_VOID. */
int front_count_in(const lang_module *module, ir_opcode opcode, ir_type type);
int front_count(const char *source, ir_opcode opcode, ir_type type);

/* Host memory for one array parameter. */
typedef struct front_array {
    tdl_dtype dtype;
    tdl_shape shape;
    void *data;
} front_array;

/* Runs the only kernel of `source` on the reference device. */
void front_run(const char *source, const front_array *arrays, int count);

#endif
