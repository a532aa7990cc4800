/* The stand-in driver's control flow, state spaces, collectives and atomics. */
#include "cuda/harness.h"

#include <string.h>

#define DIVERGENT_FUNCTION                                                                         \
    static int wander(int start) {                                                                 \
        int history[8];                                                                            \
        for (int i = 0; i < 8; i++) {                                                              \
            history[i] = i;                                                                        \
        }                                                                                          \
        for (int n = start + 1, steps = 0; n != 1; steps++) {                                      \
            n = n % 2 ? 3 * n + 1 : n / 2;                                                         \
            switch (n % 9) {                                                                       \
            case 0:                                                                                \
                continue;                                                                          \
            case 1:                                                                                \
                history[n % 8] += steps;                                                           \
                break;                                                                             \
            case 2:                                                                                \
                history[steps % 8] ^= n;                                                           \
                break;                                                                             \
            case 4:                                                                                \
                history[3] -= history[n % 7];                                                      \
                break;                                                                             \
            case 5:                                                                                \
                history[start % 8]++;                                                              \
                break;                                                                             \
            case 7:                                                                                \
                if (steps > 60) {                                                                  \
                    return -n;                                                                     \
                }                                                                                  \
            }                                                                                      \
        }                                                                                          \
        return history[start % 8] + history[3];                                                    \
    }

DIVERGENT_FUNCTION

static void lanes_diverge_through_loops_switches_and_calls(void **state) {
    (void)state;
    CUmodule module = harness_compile(
        "__device__ __noinline__ " CUDA_SOURCE(DIVERGENT_FUNCTION KERNEL walk(int *out) {
            int i = blockIdx.x * blockDim.x + threadIdx.x;
            out[i] = i % 3 ? wander(i) : wander(2 * i) - wander(i + 5);
        }));
    int out[300] = {0};
    harness_run_in_place(module, "walk", 4, 75, out, sizeof out);
    for (int i = 0; i < 300; i++) {
        assert_int_equal(out[i], i % 3 ? wander(i) : wander(2 * i) - wander(i + 5));
    }
}

static void generic_pointers_reach_every_state_space(void **state) {
    (void)state;
    CUmodule module = harness_compile(
        "__constant__ int primes[4] = {2, 3, 5, 7};"
        "__device__ int signs[4] = {1, -1};"
        "struct pair { double scale; char digits[5]; };" CUDA_SOURCE(
            __device__ __noinline__ pair pick(const int *from, int k, pair given) {
                given.scale *= from[k] + given.digits[k];
                return given;
            } KERNEL spaces(int *out, pair given) {
                __shared__ int fixed[4];
                extern __shared__ int sized[];
                int k = threadIdx.x;
                int own[4];
                for (int i = 0; i < 4; i++) {
                    own[i] = i * k;
                }
                fixed[k] = 10 * k;
                sized[3 - k] = 100 * k;
                __syncthreads();
                out[k] = pick(primes, k, given).scale + pick(signs, k, given).scale +
                         pick(fixed, k, given).scale + pick(sized, k, given).scale +
                         pick(own, k, given).scale + primes[k];
            }));
    struct {
        double scale;
        char digits[5];
    } given = {2, {9, 8, 7, 6, 5}};
    int out[4];
    CUdeviceptr address = harness_upload(NULL, sizeof out);
    assert_cuda(cuLaunchKernel(harness_kernel(module, "spaces"), 1, 1, 1, 4, 1, 1, 16, NULL,
                               (void *[]){&address, &given}, NULL));
    harness_download(out, address, sizeof out);
    const int primes[] = {2, 3, 5, 7};
    const int signs[] = {1, -1, 0, 0};
    for (int k = 0; k < 4; k++) {
        int picked = primes[k] + signs[k] + 10 * k + 100 * (3 - k) + k * k;
        assert_int_equal(out[k], 2 * (picked + 5 * given.digits[k]) + primes[k]);
    }
}

static void vectors_of_bytes_and_words_move_whole(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(
        struct __align__(16) bytes { int8_t at[16]; }; KERNEL reverse(bytes * data) {
            bytes in = data[threadIdx.x];
            bytes out;
            for (int k = 0; k < 16; k++) {
                out.at[k] = in.at[15 - k] / 3;
            }
            data[threadIdx.x] = out;
        } KERNEL rotate(float4 * data) {
            float4 in = __ldg(data + threadIdx.x);
            data[threadIdx.x] = make_float4(in.y, in.z, in.w, in.x);
        }));
    int8_t bytes[256];
    float words[256];
    for (int i = 0; i < 256; i++) {
        bytes[i] = (int8_t)i;
        words[i] = (float)i;
    }
    harness_run_in_place(module, "reverse", 1, 16, bytes, sizeof bytes);
    harness_run_in_place(module, "rotate", 1, 64, words, sizeof words);
    for (int i = 0; i < 256; i++) {
        assert_int_equal(bytes[i], (int8_t)(i ^ 15) / 3);
        assert_int_equal((int)words[i], i / 4 * 4 + (i + 1) % 4);
    }
}

static void every_thread_of_a_three_axis_launch_runs_once(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(KERNEL mark(int *out) {
        int block = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        int row = (block * blockDim.z + threadIdx.z) * blockDim.y + threadIdx.y;
        out[row * blockDim.x + threadIdx.x] += gridDim.z;
    }));
    int out[2 * 3 * 4 * 5 * 3 * 7] = {0};
    CUdeviceptr address = harness_upload(out, sizeof out);
    assert_cuda(cuLaunchKernel(harness_kernel(module, "mark"), 2, 3, 4, 5, 3, 7, 0, NULL,
                               (void *[]){&address}, NULL));
    harness_download(out, address, sizeof out);
    for (size_t i = 0; i < COUNT_OF(out); i++) {
        assert_int_equal(out[i], 4);
    }
}

static void shuffles_and_votes_follow_their_masks(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(KERNEL exchange(int64_t *rows) {
        int i = threadIdx.x;
        int64_t *out = rows + 8 * i;
        for (int k = 0; k < i % 5; k++) {
            atomicAdd((uint64_t *)out + 7, 1);
        }
        out[0] = __shfl_sync(~0U, (int64_t)i << 33, 35);
        out[1] = __shfl_up_sync(~0U, i, 3, 8);
        out[2] = __shfl_down_sync(~0U, (double)i, 5);
        out[3] = __shfl_xor_sync(~0U, i, 9, 16);
        out[4] = __ballot_sync(~0U, i % 4 == 1);
        out[5] = __any_sync(~0U, i == 40) + 2 * __all_sync(i & 16 ? 0xFFFF0000 : 0xFFFF, i > 7);
        if (i % 2) {
            out[6] = __shfl_sync(0xAAAAAAAA, i, 7);
        }
        __syncwarp();
    }));
    int64_t rows[64][8] = {0};
    harness_run_in_place(module, "exchange", 1, 64, rows, sizeof rows);
    for (int i = 0; i < 64; i++) {
        int first = i / 32 * 32;
        assert_int_equal(rows[i][0], (int64_t)(first + 3) << 33);
        assert_int_equal(rows[i][1], i % 8 >= 3 ? i - 3 : i);
        assert_int_equal(rows[i][2], i % 32 < 27 ? i + 5 : i);
        assert_int_equal(rows[i][3], i ^ 9);
        assert_int_equal(rows[i][4], 0x22222222);
        assert_int_equal(rows[i][5], (i >= 32) + 2 * (i >= 16));
        assert_int_equal(rows[i][6], i % 2 ? first + 7 : 0);
        assert_int_equal(rows[i][7], i % 5);
    }
}

static void barriers_order_a_block_and_count(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(KERNEL total(int *out) {
        __shared__ int sums[256];
        int i = threadIdx.x;
        sums[i] = i * (blockIdx.x + 1);
        for (int half = blockDim.x / 2; half; half /= 2) {
            __syncthreads();
            if (i < half) {
                sums[i] += sums[i + half];
            }
        }
        int votes = __syncthreads_count(i % 3 == 0) + 1000 * !!__syncthreads_or(i == 200) +
                    2000 * !!__syncthreads_and(i != 200);
        if (i == 77) {
            out[2 * blockIdx.x] = sums[0];
            out[2 * blockIdx.x + 1] = votes;
        }
    }));
    int out[3][2] = {0};
    harness_run_in_place(module, "total", 3, 256, out, sizeof out);
    for (int block = 0; block < 3; block++) {
        assert_int_equal(out[block][0], 255 * 128 * (block + 1));
        assert_int_equal(out[block][1], 1086);
    }
}

#define TOTALS                                                                                     \
    struct totals {                                                                                \
        int64_t least;                                                                             \
        uint64_t product;                                                                          \
        double sum;                                                                                \
        float tiny_global;                                                                         \
        float tiny_shared;                                                                         \
        uint32_t most;                                                                             \
        uint32_t bits;                                                                             \
        int tickets;                                                                               \
        int ticket_sum;                                                                            \
    };

TOTALS

static void atomics_combine_every_thread(void **state) {
    (void)state;
    CUmodule module = harness_compile(CUDA_SOURCE(TOTALS KERNEL combine(totals * all) {
        __shared__ float tiny;
        int i = blockIdx.x * blockDim.x + threadIdx.x;
        tiny = 0;
        __syncthreads();
        atomicMin(&all->least, 50 - (int64_t)i);
        atomicMax(&all->most, 50U - i);
        atomicXor(&all->bits, 1U << i % 32);
        atomicAdd(&all->sum, i * 0.5);
        atomicAdd(&all->ticket_sum, atomicAdd(&all->tickets, 1));
        atomicAdd(&all->tiny_global, __int_as_float(1));
        atomicAdd(&tiny, __int_as_float(1));
        uint64_t seen = 0;
        for (uint64_t old = 1; old != seen; old = atomicCAS(&all->product, seen, seen * 3)) {
            seen = old;
        }
        __threadfence();
        __syncthreads();
        atomicExch(&all->tiny_shared, tiny);
    }));
    struct totals all = {.product = 1};
    harness_run_in_place(module, "combine", 2, 50, &all, sizeof all);
    uint64_t product = 1;
    for (int i = 0; i < 100; i++) {
        product *= 3;
    }
    assert_int_equal(all.product, product);
    assert_int_equal(all.least, -49);
    assert_int_equal(all.most, UINT32_MAX);
    assert_int_equal(all.bits, 0xFFFFFFF0);
    assert_int_equal(all.ticket_sum, 4950);
    assert_true(all.sum == 2475);
    assert_true(all.tiny_global == 0);
    assert_true(all.tiny_shared == 50 * 0x1p-149F);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CUDA_TEST(lanes_diverge_through_loops_switches_and_calls),
        CUDA_TEST(generic_pointers_reach_every_state_space),
        CUDA_TEST(vectors_of_bytes_and_words_move_whole),
        CUDA_TEST(every_thread_of_a_three_axis_launch_runs_once),
        CUDA_TEST(shuffles_and_votes_follow_their_masks),
        CUDA_TEST(barriers_order_a_block_and_count),
        CUDA_TEST(atomics_combine_every_thread),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
