/* The IR as text. */
#ifndef TREADLE_IR_PRINT_H
#define TREADLE_IR_PRINT_H

#include "base/hash.h"
#include "ir/ir.h"

/* Values are numbered in order, so equal functions print alike but for their names. */
void ir_print(text *out, const ir_function *function);

/* A hash of all that decides the function's code: not its names or source positions. */
hash128 ir_fingerprint(arena *memory, const ir_function *function);

#endif
