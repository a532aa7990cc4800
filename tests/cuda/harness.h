/* Runs CUDA C on the stand-in driver through the driver API alone, for the stand-in's own tests. */
#ifndef TREADLE_TESTS_CUDA_HARNESS_H
#define TREADLE_TESTS_CUDA_HARNESS_H

#include "base/error.h"

#include <cuda.h>
#include <setjmp.h>

#include <cmocka.h>

/* CUDA C as a string, with its macros expanded. */
#define CUDA_SOURCE(...) CUDA_SOURCE_TEXT(__VA_ARGS__)
#define CUDA_SOURCE_TEXT(...) #__VA_ARGS__
#define KERNEL extern "C" __global__ void

#define assert_cuda(call) assert_int_equal(call, CUDA_SUCCESS)

/* Each test gets a fresh context, which frees what the functions below gave it. */
#define CUDA_TEST(test) cmocka_unit_test_setup_teardown(test, harness_open, harness_close)
int harness_open(void **state);
int harness_close(void **state);

/* Compiles with NVRTC, after typedefs for the types of stdint.h, and loads the PTX. */
CUmodule harness_compile(const char *source);

/* Unloads the module that was compiled last. */
CUresult harness_unload_last(void);

CUfunction harness_kernel(CUmodule module, const char *name);

/* Device memory that holds a copy of `bytes`, unless that is NULL. */
CUdeviceptr harness_upload(const void *bytes, size_t size);
void harness_download(void *to, CUdeviceptr from, size_t size);

/* Launches in the default stream and waits. */
CUresult harness_run(CUfunction kernel, unsigned blocks, unsigned threads, void **arguments);

/* Runs `name(data)` on a copy of `data`, and copies it back. */
void harness_run_in_place(CUmodule module, const char *name, unsigned blocks, unsigned threads,
                          void *data, size_t size);

#endif
