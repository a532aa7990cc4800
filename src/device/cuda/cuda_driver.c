/* Loads the CUDA driver, and explains its errors. */
#include "device/cuda/cuda_driver.h"

#include "base/library.h"

#include <stdio.h>

cuda_driver cuda;

#define CUDA_SYMBOL(name, symbol, parameters) {#symbol, offsetof(cuda_driver, name), false},
static const library_symbol symbols[] = {CUDA_FUNCTIONS(CUDA_SYMBOL)};

/* The name without a version is the toolkit's stub, which only serves for linking. */
static const char *const file_names[] = {"libcuda.so.1", NULL};

static library driver_library = {.title = "the CUDA driver",
                                 .file_names = file_names,
                                 .advice = "the cuda device needs an NVIDIA GPU and its driver",
                                 .symbols = symbols,
                                 .symbol_count = COUNT_OF(symbols),
                                 .table = &cuda};

tdl_status cuda_driver_open(void) {
    tdl_status status = library_open(&driver_library);
    return status ? status : cuda_check(cuda.initialise(0), "start");
}

static void write_advice(cuda_result result, char *advice, size_t size) {
    const char *fixed = "";
    int version = 0;
    switch (result) {
    case CUDA_NOT_INITIALISED:
        fixed = "; a forked child cannot use CUDA once its parent has";
        break;
    case CUDA_STUB_LIBRARY:
        fixed = "; the libcuda.so.1 that was found is the toolkit's stub, not a driver";
        break;
    case CUDA_NO_DEVICE:
        fixed = "; there is no NVIDIA GPU, or CUDA_VISIBLE_DEVICES hides it";
        break;
    case CUDA_ILLEGAL_ADDRESS:
    case CUDA_MISALIGNED_ADDRESS:
        fixed = "; an earlier kernel made a bad access, after which this process cannot use CUDA. "
                "Run with TREADLE_CHECK=1 to find it";
        break;
    case CUDA_OUT_OF_RESOURCES:
        fixed = "; try a smaller group size";
        break;
    case CUDA_INVALID_IMAGE:
    case CUDA_NO_BINARY:
    case CUDA_PTX_TOO_NEW:
        cuda.driver_version(&version);
        (void)snprintf(advice, size,
                       "; the driver is for CUDA %d.%d, so update it if NVRTC is newer than that",
                       version / 1000, version % 1000 / 10);
        return;
    }
    (void)snprintf(advice, size, "%s", fixed);
}

tdl_status cuda_check(cuda_result result, const char *action) {
    if (!result) {
        return TDL_OK;
    }
    const char *name = NULL;
    const char *description = NULL;
    char advice[256];
    write_advice(result, advice, sizeof advice);
    tdl_status status = result == CUDA_OUT_OF_MEMORY ? TDL_ERROR_MEMORY : TDL_ERROR_DEVICE;
    if (cuda.error_name(result, &name) || cuda.error_string(result, &description) || !name ||
        !description) {
        return error_set(status, "CUDA cannot %s: error %u%s", action, result, advice);
    }
    return error_set(status, "CUDA cannot %s: %s (%s)%s", action, description, name, advice);
}
