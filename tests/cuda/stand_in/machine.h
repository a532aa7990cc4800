/* The state of a running kernel, shared by the scheduler (run.c), memory accesses (access.c) and
 * collectives (collectives.c). One block runs at a time, and within it one warp. */
#ifndef TREADLE_TESTS_CUDA_MACHINE_H
#define TREADLE_TESTS_CUDA_MACHINE_H

#include "cuda/stand_in/ptx.h"

#include <cuda.h>

typedef uint32_t lane_mask;

/* NOLINTBEGIN(bugprone-macro-parentheses): `lane` is declared */
#define FOR_EACH_LANE(lane, mask)                                                                  \
    for (lane_mask rest = (mask), lane; rest && (lane = __builtin_ctz(rest), true);                \
         rest &= rest - 1)
/* NOLINTEND(bugprone-macro-parentheses) */

typedef struct kernel_launch {
    const ptx_function *kernel;
    unsigned grid[3];
    unsigned block[3];
    size_t dynamic_shared_bytes;
    char *parameters;
} kernel_launch;

/* A lane that has not exited is in exactly one of the three masks. */
typedef struct warp {
    ptx_row *rows;
    char *local_memory;
    int index;
    lane_mask runnable;
    lane_mask at_collective;
    lane_mask at_barrier;
    int next[WARP_SIZE]; /* Each lane's next instruction. */
} warp;

typedef struct machine {
    const kernel_launch *launch;
    const ptx_module *module;
    char *shared_memory;
    unsigned block_id[3];
    warp warps[32];
    int warp_count;
    CUresult fault;
    jmp_buf on_fault;
} machine;

/* Runs the blocks in a scrambled order. A fault is described by tdl_error(). */
CUresult machine_run(const kernel_launch *launch);

_Noreturn void machine_fail(machine *state, const ptx_instruction *instruction, CUresult fault,
                            const char *format, ...) PRINTF_LIKE(4);

static inline uint64_t *machine_row(const machine *state, const warp *owner, int operand) {
    return operand < 0 ? state->module->constant_rows[~operand] : owner->rows[operand];
}

/* The lanes in which a predicate holds. */
static inline lane_mask lanes_where(const uint64_t *predicate, lane_mask among) {
    lane_mask holds = 0;
    FOR_EACH_LANE(lane, among) {
        holds |= (lane_mask)(predicate[lane] & 1) << lane;
    }
    return holds;
}

void access_load(machine *state, warp *owner, const ptx_instruction *load, lane_mask lanes);
void access_store(machine *state, warp *owner, const ptx_instruction *store, lane_mask lanes);
void access_atomic(machine *state, warp *owner, const ptx_instruction *atomic, lane_mask lanes);
void access_copy_parameter(machine *state, warp *owner, const ptx_instruction *copy,
                           lane_mask lanes);

/* Runs a shuffle, vote or warp barrier, unless a member that has not exited is yet to come. */
bool collective_try_warp(machine *state, warp *owner, const ptx_instruction *collective,
                         lane_mask lanes);

/* Once no lane of the block can run: lets all past their barrier. False if all have exited. */
bool collective_release_barrier(machine *state);

#endif
