/* Arrays as text, such as [[1, 2], [3, 4]]. */
#ifndef TREADLE_CLI_LITERAL_H
#define TREADLE_CLI_LITERAL_H

#include "options.h"

typedef struct literal {
    tdl_dtype dtype;
    int rank; /* 0 for a number alone. */
    int64_t extents[TDL_MAX_RANK];
    char *elements; /* Row-major. */
} literal;

/* Parses the value of an assignment as elements of `dtype`. The caller frees `parsed->elements`
 * whatever the outcome. */
outcome literal_parse(const assignment *given, tdl_dtype dtype, literal *parsed);

/* Prints `name = [...]`, abridged past 1000 elements. On a terminal, each row gets a line. */
outcome literal_print(const char *name, tdl_array *array);

#endif
