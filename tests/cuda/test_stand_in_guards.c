/* Each mistake that the stand-in driver exists to catch is made here, and must be caught. */
#include "cuda/harness.h"
#include "cuda/stand_in/probe.h"

#include <stdio.h>
#include <string.h>

static void assert_refused(CUresult result, CUresult expected, const char *explanation) {
    assert_int_equal(result, expected);
    stand_in_counts counts = stand_in_read_counts();
    if (!strstr(counts.last_failure, explanation)) {
        fail_msg("'%s' lacks '%s'", counts.last_failure, explanation);
    }
}

static CUresult load_body(const char *target, const char *body) {
    char ptx[512];
    (void)snprintf(ptx, sizeof ptx,
                   ".version 8.0\n.target %s\n.address_size 64\n"
                   ".entry k() {\n.reg .b32 %%r<2>;\n%s\nret;\n}",
                   target, body);
    CUmodule module = NULL;
    CUresult result = cuModuleLoadDataEx(&module, ptx, 0, NULL, NULL);
    return result ? result : cuModuleUnload(module);
}

static void unknown_code_is_refused_at_loading(void **state) {
    (void)state;
    assert_cuda(load_body("sm_75", "add.s32 %r1, %r0, 1;"));
    static const struct {
        const char *body;
        const char *explanation;
    } cases[] = {{"frobnicate.s32 %r1, %r0;", "line 6: unknown opcode 'frobnicate.s32'"},
                 {"add.sat.s32 %r1, %r0, 1;", "unknown opcode 'add.sat.s32'"},
                 {"ld.global.odd.u32 %r1, [%r0];", "unknown opcode"},
                 {"add.s32 %r2, %r0, 1;", "unknown name '%r2'"},
                 {"bra nowhere;", "unknown label"},
                 {"{", "ends early"},
                 {".shared .b8 big[49153]; mov.u32 %r0, big;", "too much shared memory"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_refused(load_body("sm_75", cases[i].body), CUDA_ERROR_INVALID_PTX,
                       cases[i].explanation);
    }
    assert_refused(load_body("sm_100", ""), CUDA_ERROR_INVALID_PTX, "later architecture");
    CUmodule module = NULL;
    assert_refused(cuModuleLoadDataEx(&module, "\177ELF", 0, NULL, NULL),
                   CUDA_ERROR_NO_BINARY_FOR_GPU, "cubin");
}

/* Each body runs in 64 threads, with `p` at 64 ints and `n` = 64. */
static void faults_fail_the_wait_and_spoil_the_context(void **state) {
    static const struct {
        const char *body;
        CUresult fault;
        const char *explanation;
    } cases[] = {
        {"p[i + 1] = 0;", CUDA_ERROR_ILLEGAL_ADDRESS, "thread 63 makes a stray write of 4 bytes"},
        {"p[i] = p[i - 1];", CUDA_ERROR_ILLEGAL_ADDRESS, "thread 0 makes a stray read"},
        {"atomicAdd(p + n, 1);", CUDA_ERROR_ILLEGAL_ADDRESS, "stray write"},
        {"*(int4 *)(p + n / 32) = make_int4(i, i, i, i);", CUDA_ERROR_MISALIGNED_ADDRESS,
         "misaligned write of 16 bytes"},
        {"__shared__ int a[64], b[64]; a[i + 1] = b[i] = i; __syncthreads(); p[i] = a[p[0] & 1] + "
         "b[1];",
         CUDA_ERROR_ILLEGAL_ADDRESS, "stray write"},
        {"int a[8]; for (int k = 0; k < 8; k++) a[k] = p[k]; p[i] = a[n / 8];",
         CUDA_ERROR_ILLEGAL_ADDRESS, "stray read"},
        {"if (i < n / 2) { asm volatile(\"bar.sync 0; // one\"); } else { asm volatile(\"bar.sync "
         "0;\"); }",
         CUDA_ERROR_LAUNCH_FAILED, "different barriers"},
        {"if (i % 2) p[i] = __shfl_sync(~0U, i, 1); __syncthreads();", CUDA_ERROR_LAUNCH_FAILED,
         "never comes"},
        {"p[i] = __ballot_sync(n, 1);", CUDA_ERROR_ILLEGAL_INSTRUCTION, "own mask"},
        {"if (i == n - 1) __trap();", CUDA_ERROR_LAUNCH_FAILED, "traps"}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        char source[512];
        (void)snprintf(source, sizeof source,
                       "extern \"C\" __global__ void k(int *p, int n) { int i = threadIdx.x; %s }",
                       cases[i].body);
        CUfunction kernel = harness_kernel(harness_compile(source), "k");
        int count = 64;
        CUdeviceptr address = harness_upload(NULL, count * sizeof(int));
        assert_refused(harness_run(kernel, 1, count, (void *[]){&address, &count}), cases[i].fault,
                       cases[i].explanation);
        assert_int_equal(cuMemAlloc(&address, 4), cases[i].fault);
        assert_int_equal(harness_close(state) || harness_open(state), 0);
    }
}

/* Each block appends its number to a list whose length is in element 0. */
static CUfunction compile_sign_in(void) {
    return harness_kernel(harness_compile(CUDA_SOURCE(KERNEL __launch_bounds__(512) sign_in(
                              int *list) { list[1 + atomicAdd(list, 1)] = blockIdx.x; })),
                          "sign_in");
}

static void launches_past_a_limit_are_refused(void **state) {
    (void)state;
    CUfunction kernel = compile_sign_in();
    CUdeviceptr list = 0;
    static const unsigned shapes[][7] = {{0, 1, 1, 1, 1, 1, 0},     {1U << 31, 1, 1, 1, 1, 1, 0},
                                         {1, 65536, 1, 1, 1, 1, 0}, {1, 1, 65536, 1, 1, 1, 0},
                                         {1, 1, 1, 1025, 1, 1, 0},  {1, 1, 1, 1, 1, 65, 0},
                                         {1, 1, 1, 32, 17, 1, 0},   {1, 1, 1, 1, 1, 1, 49153}};
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        const unsigned *shape = shapes[i];
        assert_refused(cuLaunchKernel(kernel, shape[0], shape[1], shape[2], shape[3], shape[4],
                                      shape[5], shape[6], NULL, (void *[]){&list}, NULL),
                       CUDA_ERROR_INVALID_VALUE, "out of range");
    }
    assert_int_equal(cuMemAlloc(&list, (size_t)1 << 39), CUDA_ERROR_OUT_OF_MEMORY);
    list = harness_upload(NULL, 16);
    assert_refused(cuMemsetD8Async(list + 1, 0, 16, NULL), CUDA_ERROR_INVALID_VALUE, "bounds");
    assert_refused(cuMemcpyDtoDAsync(list, list + 4, 8, NULL), CUDA_ERROR_INVALID_VALUE, "overlap");
    assert_refused(cuMemFree(list + 4), CUDA_ERROR_INVALID_VALUE, "not allocated");
}

static void blocks_run_out_of_order_and_only_when_awaited(void **state) {
    (void)state;
    int list[1 + 100] = {0};
    CUdeviceptr address = harness_upload(list, sizeof list);
    CUstream stream = NULL;
    CUstream unrelated = NULL;
    assert_cuda(cuStreamCreate(&stream, CU_STREAM_DEFAULT));
    assert_cuda(cuStreamCreate(&unrelated, CU_STREAM_DEFAULT));
    assert_cuda(cuLaunchKernel(compile_sign_in(), 100, 1, 1, 1, 1, 1, 0, stream,
                               (void *[]){&address}, NULL));
    assert_cuda(cuMemcpyDtoHAsync(list, address, sizeof list, unrelated));
    assert_cuda(cuStreamSynchronize(unrelated));
    assert_int_equal(list[0], 0);
    harness_download(list, address, sizeof list);
    assert_int_equal(list[0], 100);
    int sum = 0;
    int in_place = 0;
    for (int i = 0; i < 100; i++) {
        sum += list[1 + i];
        in_place += list[1 + i] == i;
    }
    assert_int_equal(sum, 4950);
    assert_true(in_place < 100);
    assert_cuda(cuStreamDestroy(stream));
    assert_cuda(cuStreamDestroy(unrelated));
}

static void freeing_what_queued_work_uses_is_a_fault(void **state) {
    (void)state;
    CUdeviceptr list = 0;
    assert_cuda(cuMemAlloc(&list, 64));
    assert_cuda(
        cuLaunchKernel(compile_sign_in(), 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&list}, NULL));
    assert_cuda(cuMemFree(list));
    assert_refused(cuCtxSynchronize(), CUDA_ERROR_ILLEGAL_ADDRESS, "stray");
}

static void unloading_what_queued_work_uses_is_a_fault(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(KERNEL nothing(){}));
    assert_cuda(
        cuLaunchKernel(harness_kernel(module, "nothing"), 1, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL));
    assert_refused(harness_unload_last(), CUDA_ERROR_LAUNCH_FAILED, "lost its module");
}

static void a_missing_or_wrong_context_is_refused(void **state) {
    (void)state;
    CUfunction kernel = compile_sign_in();
    CUcontext first = NULL;
    CUcontext second = NULL;
    CUdeviceptr list = 0;
    assert_cuda(cuCtxPopCurrent(&first));
    assert_cuda(cuDevicePrimaryCtxRetain(&second, 1));
    assert_refused(cuMemAlloc(&list, 64), CUDA_ERROR_INVALID_CONTEXT, "no current context");
    assert_cuda(cuCtxPushCurrent(second));
    assert_cuda(cuMemAlloc(&list, 64));
    assert_refused(harness_run(kernel, 1, 1, (void *[]){&list}), CUDA_ERROR_INVALID_HANDLE,
                   "another context");
    assert_cuda(cuCtxPopCurrent(NULL));
    assert_cuda(cuCtxPushCurrent(first));
    assert_refused(harness_run(kernel, 1, 1, (void *[]){&list}), CUDA_ERROR_ILLEGAL_ADDRESS,
                   "stray");
    assert_cuda(cuDevicePrimaryCtxRelease(1));
}

static void unwritten_memory_is_not_zero(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(KERNEL peek(uint32_t *out) {
        __shared__ volatile uint32_t unwritten[2];
        out[0] = unwritten[1];
    }));
    uint32_t words[2];
    CUdeviceptr address = harness_upload(NULL, sizeof words);
    assert_cuda(harness_run(harness_kernel(module, "peek"), 1, 1, (void *[]){&address}));
    harness_download(words, address, sizeof words);
    assert_int_equal(words[0], 0xA5A5A5A5);
    assert_int_equal(words[1], 0xA5A5A5A5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CUDA_TEST(unknown_code_is_refused_at_loading),
        CUDA_TEST(faults_fail_the_wait_and_spoil_the_context),
        CUDA_TEST(launches_past_a_limit_are_refused),
        CUDA_TEST(blocks_run_out_of_order_and_only_when_awaited),
        CUDA_TEST(freeing_what_queued_work_uses_is_a_fault),
        CUDA_TEST(unloading_what_queued_work_uses_is_a_fault),
        CUDA_TEST(a_missing_or_wrong_context_is_refused),
        CUDA_TEST(unwritten_memory_is_not_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
