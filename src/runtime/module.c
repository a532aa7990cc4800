/* Loading modules, counting their users, and finding their kernels and functions. */
#include "runtime/module.h"

#include "runtime/runtime.h"

#include <string.h>

static _Atomic uint64_t entries_made;

tdl_module *module_retain(tdl_module *module) {
    atomic_fetch_add_explicit(&module->references, 1, memory_order_relaxed);
    return module;
}

void module_release(tdl_module *module) {
    if (atomic_fetch_sub_explicit(&module->references, 1, memory_order_acq_rel) == 1) {
        lang_module_free(module->source);
        free(module->kernels);
        free(module->functions);
        free(module);
    }
}

tdl_module *module_adopt(lang_module *source) {
    tdl_module *module = calloc(1, sizeof *module);
    if (!module) {
        lang_module_free(source);
        error_out_of_memory();
        return NULL;
    }
    int count = lang_module_count(source);
    module->source = source;
    atomic_init(&module->references, 1);
    module->kernels = calloc((size_t)count + 1, sizeof *module->kernels);
    module->functions = calloc((size_t)count + 1, sizeof *module->functions);
    if (!module->kernels || !module->functions) {
        module_release(module);
        error_out_of_memory();
        return NULL;
    }
    for (int index = 0; index < count; index++) {
        const lang_function *function = lang_module_at(source, index);
        module_entry entry = {module, function, lang_function_signature(function),
                              atomic_fetch_add(&entries_made, 1) + 1};
        if (entry.signature->is_kernel) {
            module->kernels[module->kernel_count++].entry = entry;
        } else {
            module->functions[module->function_count++].entry = entry;
        }
    }
    return module;
}

/* Loading reads literals and evaluates constants, so it too needs the default float mode. */
static tdl_module *read_module(const char *name, const char *characters) {
    float_mode callers;
    float_mode_enter(&callers);
    lang_module *source = NULL;
    tdl_status status = characters
                            ? lang_module_parse(name, characters, strlen(characters), &source)
                            : lang_module_load(name, &source);
    float_mode_leave(&callers);
    return status ? NULL : module_adopt(source);
}

tdl_module *tdl_module_load(const char *path) {
    if (!path) {
        error_set(TDL_ERROR_VALUE, "the module's path is NULL");
        return NULL;
    }
    return read_module(path, NULL);
}

tdl_module *tdl_module_parse(const char *name, const char *source) {
    if (!source) {
        error_set(TDL_ERROR_VALUE, "the module's source is NULL");
        return NULL;
    }
    return read_module(name ? name : "<source>", source);
}

void tdl_module_free(tdl_module *module) {
    if (module) {
        atomic_store(&module->is_abandoned, true);
        module_release(module);
    }
}

/* NULL after recording an error. */
static const lang_function *find_function(const tdl_module *module, const char *name,
                                          bool is_kernel) {
    if (!module) {
        runtime_null_operand("module");
        return NULL;
    }
    if (!name) {
        error_set(TDL_ERROR_VALUE, "the name of the %s is NULL", is_kernel ? "kernel" : "function");
        return NULL;
    }
    int index = lang_module_find(module->source, name, is_kernel);
    return index < 0 ? NULL : lang_module_at(module->source, index);
}

tdl_kernel *tdl_module_kernel(tdl_module *module, const char *name) {
    const lang_function *wanted = find_function(module, name, true);
    for (int index = 0; wanted && index < module->kernel_count; index++) {
        if (module->kernels[index].entry.function == wanted) {
            return &module->kernels[index];
        }
    }
    return NULL;
}

tdl_function *tdl_module_function(tdl_module *module, const char *name) {
    const lang_function *wanted = find_function(module, name, false);
    for (int index = 0; wanted && index < module->function_count; index++) {
        if (module->functions[index].entry.function == wanted) {
            return &module->functions[index];
        }
    }
    return NULL;
}

int tdl_module_kernel_count(const tdl_module *module) {
    if (!module) {
        runtime_null_operand("module");
        return -1;
    }
    return module->kernel_count;
}

int tdl_module_function_count(const tdl_module *module) {
    if (!module) {
        runtime_null_operand("module");
        return -1;
    }
    return module->function_count;
}

bool module_index_is_valid(int index, int count, const char *what) {
    if (count >= 0 && (index < 0 || index >= count)) {
        error_set(TDL_ERROR_INDEX, "there is no %s number %d among %d", what, index, count);
    }
    return index >= 0 && index < count;
}

tdl_kernel *tdl_module_kernel_at(tdl_module *module, int index) {
    bool is_valid = module_index_is_valid(index, tdl_module_kernel_count(module), "kernel");
    return is_valid ? &module->kernels[index] : NULL;
}

tdl_function *tdl_module_function_at(tdl_module *module, int index) {
    bool is_valid = module_index_is_valid(index, tdl_module_function_count(module), "function");
    return is_valid ? &module->functions[index] : NULL;
}
