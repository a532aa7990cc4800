/* Checks that a function keeps the rules of ir.h and opcodes.h. */
#ifndef TREADLE_IR_VERIFY_H
#define TREADLE_IR_VERIFY_H

#include "ir/ir.h"

/* Fails with TDL_ERROR_INTERNAL, naming `stage` and the rule broken. */
void ir_verify(arena *memory, const ir_function *function, const char *stage);

/* As ir_verify, in builds without NDEBUG, which the tests include. */
void ir_verify_when_testing(arena *memory, const ir_function *function, const char *stage);

#endif
