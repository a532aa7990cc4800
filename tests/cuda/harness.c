/* The harness of the stand-in driver's tests. */
#include "cuda/harness.h"

#include "base/text.h"

#include <nvrtc.h>

static const char typedefs[] = "typedef signed char int8_t; typedef unsigned char uint8_t;"
                               "typedef short int16_t; typedef unsigned short uint16_t;"
                               "typedef int int32_t; typedef unsigned uint32_t;"
                               "typedef long long int64_t; typedef unsigned long long uint64_t;";

static arena memory;
static LIST(CUmodule) modules;
static LIST(CUdeviceptr) allocations;

int harness_open(void **state) {
    (void)state;
    CUcontext context = NULL;
    return cuInit(0) || cuDevicePrimaryCtxRetain(&context, 0) || cuCtxPushCurrent(context);
}

CUresult harness_unload_last(void) {
    return cuModuleUnload(modules.items[--modules.count]);
}

int harness_close(void **state) {
    (void)state;
    while (modules.count) {
        harness_unload_last();
    }
    while (allocations.count) {
        cuMemFree(allocations.items[--allocations.count]);
    }
    return cuCtxPopCurrent(NULL) || cuDevicePrimaryCtxRelease(0);
}

/* The latest architecture that both NVRTC and the device have. */
static int choose_architecture(void) {
    int major = 0;
    assert_cuda(cuDeviceGetAttribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 0));
    int count = 0;
    assert_int_equal(nvrtcGetNumSupportedArchs(&count), NVRTC_SUCCESS);
    int *known = ARENA_ARRAY(&memory, int, count);
    assert_int_equal(nvrtcGetSupportedArchs(known), NVRTC_SUCCESS);
    while (count > 1 && known[count - 1] > 10 * major) {
        count--;
    }
    return known[count - 1];
}

CUmodule harness_compile(const char *source) {
    nvrtcProgram program = NULL;
    const char *whole = arena_format(&memory, "%s%s", typedefs, source);
    assert_int_equal(nvrtcCreateProgram(&program, whole, "test.cu", 0, NULL, NULL), NVRTC_SUCCESS);
    const char *options[] = {arena_format(&memory, "-arch=compute_%d", choose_architecture()),
                             "--fmad=false", "-w"};
    size_t size = 0;
    if (nvrtcCompileProgram(program, COUNT_OF(options), options)) {
        nvrtcGetProgramLogSize(program, &size);
        char *log = ARENA_ARRAY(&memory, char, size);
        nvrtcGetProgramLog(program, log);
        fail_msg("%s", log);
    }
    nvrtcGetPTXSize(program, &size);
    char *ptx = ARENA_ARRAY(&memory, char, size);
    nvrtcGetPTX(program, ptx);
    nvrtcDestroyProgram(&program);
    CUmodule module = NULL;
    assert_cuda(cuModuleLoadDataEx(&module, ptx, 0, NULL, NULL));
    LIST_PUSH(&memory, &modules, module);
    return module;
}

CUfunction harness_kernel(CUmodule module, const char *name) {
    CUfunction kernel = NULL;
    assert_cuda(cuModuleGetFunction(&kernel, module, name));
    return kernel;
}

CUdeviceptr harness_upload(const void *bytes, size_t size) {
    CUdeviceptr address = 0;
    assert_cuda(cuMemAlloc(&address, size));
    LIST_PUSH(&memory, &allocations, address);
    if (bytes) {
        assert_cuda(cuMemcpyHtoDAsync(address, bytes, size, NULL));
        assert_cuda(cuStreamSynchronize(NULL));
    }
    return address;
}

void harness_download(void *to, CUdeviceptr from, size_t size) {
    assert_cuda(cuMemcpyDtoHAsync(to, from, size, NULL));
    assert_cuda(cuStreamSynchronize(NULL));
}

CUresult harness_run(CUfunction kernel, unsigned blocks, unsigned threads, void **arguments) {
    CUresult result = cuLaunchKernel(kernel, blocks, 1, 1, threads, 1, 1, 0, NULL, arguments, NULL);
    return result ? result : cuStreamSynchronize(NULL);
}

void harness_run_in_place(CUmodule module, const char *name, unsigned blocks, unsigned threads,
                          void *data, size_t size) {
    CUdeviceptr copy = harness_upload(data, size);
    assert_cuda(harness_run(harness_kernel(module, name), blocks, threads, (void *[]){&copy}));
    harness_download(data, copy, size);
}
