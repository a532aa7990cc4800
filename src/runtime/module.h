/* Counted modules, and the handles of their kernels and functions. All is safe from any thread. */
#ifndef TREADLE_RUNTIME_MODULE_H
#define TREADLE_RUNTIME_MODULE_H

#include "lang/lang.h"

#include <stdatomic.h>
#include <treadle/module.h>

typedef struct module_entry {
    tdl_module *module;
    const lang_function *function;
    const lang_signature *signature;
    uint64_t id; /* Never repeated in this process, so it can stand for the entry in a key. */
} module_entry;

struct tdl_kernel {
    module_entry entry;
};

struct tdl_function {
    module_entry entry;
};

struct tdl_module {
    lang_module *source;
    _Atomic int64_t references;
    atomic_bool is_abandoned; /* By tdl_module_free, so that caches can drop its programs. */
    tdl_kernel *kernels;
    tdl_function *functions;
    int kernel_count;
    int function_count;
};

/* Takes over `source`, even on failure. End the result with tdl_module_free. */
tdl_module *module_adopt(lang_module *source);

tdl_module *module_retain(tdl_module *module);
void module_release(tdl_module *module);

/* Records an error when it is not. A count of -1 is a failure that is already recorded. */
bool module_index_is_valid(int index, int count, const char *what);

#endif
