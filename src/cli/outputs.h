/* The files that a command writes: the arrays of -o and the trace of --trace. */
#ifndef TREADLE_CLI_OUTPUTS_H
#define TREADLE_CLI_OUTPUTS_H

#include "invocation.h"

/* Finds, before a long run, what would keep its results from being saved. Writes nothing. */
outcome outputs_check(const invocation *job);

/* Writes every file under a temporary name, and renames them only once all are complete. */
outcome outputs_save(const invocation *job);

#endif
