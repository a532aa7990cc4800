/* Opens outside libraries with dlopen and fills their tables of functions. */
#include "base/library.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

static pthread_mutex_t opening = PTHREAD_MUTEX_INITIALIZER;

static void *open_first_file(const library *wanted) {
    char first_reason[512] = "";
    for (const char *const *name = wanted->file_names; *name; name++) {
        void *handle = dlopen(*name, RTLD_LAZY | RTLD_LOCAL);
        if (handle) {
            return handle;
        }
        if (name == wanted->file_names) {
            (void)snprintf(first_reason, sizeof first_reason, "%s", dlerror());
        }
    }
    error_set(TDL_ERROR_DEVICE, "cannot load %s (%s); %s", wanted->title, first_reason,
              wanted->advice);
    return NULL;
}

static tdl_status fill_table(const library *wanted, void *handle) {
    for (size_t i = 0; i < wanted->symbol_count; i++) {
        const library_symbol *symbol = &wanted->symbols[i];
        void *address = dlsym(handle, symbol->name);
        if (!address && !symbol->optional) {
            return error_set(TDL_ERROR_DEVICE, "the installed %s lacks %s; %s", wanted->title,
                             symbol->name, wanted->advice);
        }
        memcpy((char *)wanted->table + symbol->offset, (const void *)&address, sizeof address);
    }
    return TDL_OK;
}

static tdl_status open_and_fill(library *wanted) {
    void *handle = open_first_file(wanted);
    if (!handle) {
        return TDL_ERROR_DEVICE;
    }
    tdl_status status = fill_table(wanted, handle);
    if (status) {
        dlclose(handle);
        return status;
    }
    atomic_store(&wanted->handle, handle);
    return TDL_OK;
}

tdl_status library_open(library *wanted) {
    if (atomic_load(&wanted->handle)) {
        return TDL_OK;
    }
    pthread_mutex_lock(&opening);
    tdl_status status = atomic_load(&wanted->handle) ? TDL_OK : open_and_fill(wanted);
    pthread_mutex_unlock(&opening);
    return status;
}

void *library_find(library *opened, const char *name) {
    return dlsym(atomic_load(&opened->handle), name);
}
