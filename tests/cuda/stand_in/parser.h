/* What the parts of the PTX parser share: tokens (scan.c), names and declarations (parse.c), and
 * instructions (decode.c). Anything that they do not know fails the whole module. */
#ifndef TREADLE_TESTS_CUDA_PARSER_H
#define TREADLE_TESTS_CUDA_PARSER_H

#include "cuda/stand_in/ptx.h"

/* A word, with any dots in it; a string; or one other character. Empty at the end. */
typedef struct ptx_token {
    const char *start;
    size_t length;
} ptx_token;

/* A register, a numbered family such as %r<12>, or a variable. */
typedef struct ptx_name {
    ptx_token spelling;
    int row;      /* For a variable, the constant that holds its address. */
    int count;    /* Of a family; else 0. */
    int bits;     /* Of a register; else 0. */
    int variable; /* Of a shared, local or parameter variable; else 0. */
    const ptx_function *last_user;
} ptx_name;

/* A label and its instruction, or a branch or call and what it names. */
typedef struct ptx_place {
    ptx_token name;
    int instruction;
} ptx_place;

typedef struct ptx_parser {
    arena *memory;
    ptx_module *module;
    ptx_token token;
    int line;
    ptx_function *function;
    int next_row;
    LIST(ptx_name) names; /* Innermost last. */
    LIST(ptx_place) labels;
    LIST(ptx_place) branches;
    LIST(ptx_place) calls;
    LIST(ptx_token) branch_targets; /* Of the latest .branchtargets. */
} ptx_parser;

_Noreturn void parser_fail(ptx_parser *parser, const char *format, ...) PRINTF_LIKE(2);

bool token_equals(ptx_token a, ptx_token b);
bool token_is(ptx_token token, const char *spelling);

/* Reads a type's name, such as "u32" or ".u32". */
bool token_names_type(ptx_token token, ptx_type *type);

/* Returns the current token and moves on. */
ptx_token scan_next(ptx_parser *parser);
bool scan_accept(ptx_parser *parser, const char *spelling);
void scan_expect(ptx_parser *parser, const char *spelling);
bool scan_is_at_number(const ptx_parser *parser);

/* An integer, or the bits of a float. */
uint64_t scan_number(ptx_parser *parser);

ptx_name parser_find_name(ptx_parser *parser, ptx_token spelling);
ptx_function *parser_find_function(ptx_parser *parser, ptx_token spelling);

/* The row that holds `value` in every lane. */
int parser_constant(ptx_parser *parser, uint64_t value);

/* Decodes from after the guard, which `guard` holds, to the semicolon. */
void decode_instruction(ptx_parser *parser, ptx_token opcode, ptx_instruction guard);

#endif
