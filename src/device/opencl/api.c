/* Opens the OpenCL loader, and puts its results into words. */
#include "device/opencl/api.h"

#include "base/library.h"

#include <dlfcn.h>
#include <pthread.h>

opencl_api opencl;

#define LIST_SYMBOL(name, result, parameters) {#name, offsetof(opencl_api, name), false},
static const library_symbol symbols[] = {OPENCL_FUNCTIONS(LIST_SYMBOL)};

/* The first may be replaced. */
static const char *file_names[] = {"libOpenCL.so.1", "libOpenCL.so.1", "libOpenCL.so", NULL};

static library loader = {
    .title = "the OpenCL loader",
    .file_names = file_names,
    .advice = "install it with: sudo apt-get install ocl-icd-libopencl1",
    .symbols = symbols,
    .symbol_count = COUNT_OF(symbols),
    .table = &opencl,
};

/* A process that already has OpenCL, linked in or preloaded as Oclgrind is, must use that one. */
static void prefer_resident_library(void) {
    void *function = dlsym(RTLD_DEFAULT, "clGetPlatformIDs");
    Dl_info place;
    if (function && dladdr(function, &place) && place.dli_fname) {
        file_names[0] = place.dli_fname;
    }
}

tdl_status opencl_load(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, prefer_resident_library);
    return library_open(&loader);
}

static const char *reason_for(int32_t result) {
    switch (result) {
    case OPENCL_MEM_OBJECT_ALLOCATION_FAILURE:
        return "the device is out of memory";
    case OPENCL_OUT_OF_HOST_MEMORY:
        return "the host is out of memory";
    case OPENCL_OUT_OF_RESOURCES:
        return "the device is out of resources, or a kernel made a bad access";
    case OPENCL_INVALID_BINARY:
        return "the driver refuses its own compiled program";
    case OPENCL_INVALID_WORK_GROUP_SIZE:
        return "the group is too large for this kernel on this device";
    case OPENCL_INVALID_BUFFER_SIZE:
        return "the buffer is larger than the device allows";
    default:
        return "the driver reports a failure";
    }
}

tdl_status opencl_check(int32_t result, const char *action) {
    if (result == 0) {
        return TDL_OK;
    }
    bool lacks_memory = result == OPENCL_MEM_OBJECT_ALLOCATION_FAILURE ||
                        result == OPENCL_OUT_OF_HOST_MEMORY || result == OPENCL_INVALID_BUFFER_SIZE;
    return error_set(lacks_memory ? TDL_ERROR_MEMORY : TDL_ERROR_DEVICE,
                     "OpenCL cannot %s: %s (error %d)", action, reason_for(result), (int)result);
}
