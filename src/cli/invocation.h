/* A kernel with its arguments on a device, as `run`, `bench` and `inspect` all need it. */
#ifndef TREADLE_CLI_INVOCATION_H
#define TREADLE_CLI_INVOCATION_H

#include "options.h"

typedef struct invocation {
    const options *options;
    tdl_device *device;
    tdl_module *module;
    const tdl_signature *signature;
    int parameter_count;
    tdl_call call;
    tdl_argument *arguments; /* Those of `call`, with room for one more for each parameter. */
    tdl_array **arrays;      /* For each parameter: its array, once there is one. */
    tdl_scope scope;         /* Owns the arrays. */
} invocation;

/* Loads the source and the arguments. It takes over `device`, which may be the NULL of a failure.
 * Call invocation_end whatever the outcome. */
outcome invocation_begin(invocation *job, const options *given, tdl_device *device);
void invocation_end(invocation *job);

/* The index of the parameter of that name, or -1. */
int invocation_find_parameter(const invocation *job, const char *name);

/* The argument of that name, or NULL. */
const tdl_argument *invocation_find_argument(const invocation *job, const char *name);

/* Launches for the first time and waits. The arrays that this creates become arguments. */
outcome invocation_launch(invocation *job);

/* Reports the library's last error, with the kernel's declaration where that helps. */
outcome invocation_report_error(const invocation *job);

/* Prints the table of --profile, if it was asked for. */
outcome invocation_print_profile(const invocation *job);

#endif
