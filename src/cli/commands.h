/* The commands. Each reports its own failures. */
#ifndef TREADLE_CLI_COMMANDS_H
#define TREADLE_CLI_COMMANDS_H

#include "options.h"

#include <stdio.h>

outcome command_run(const options *given);
outcome command_bench(const options *given);
outcome command_inspect(const options *given);
outcome command_check(const options *given);
outcome command_devices(const options *given);
outcome command_cache(const options *given);

/* Explains one command, or the whole program when `topic` is COMMAND_COUNT. */
void help_print(FILE *stream, command topic);

#endif
