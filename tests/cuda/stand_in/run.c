/* Runs a kernel. Blocks, and the warps of a block between barriers, go in scrambled orders, so that
 * code which relies on an order gives wrong answers. Within a warp the lanes that are furthest
 * behind go first, together, which brings divergent lanes back into step. */
#include "cuda/stand_in/lanes.h"
#include "cuda/stand_in/machine.h"
#include "cuda/stand_in/memory.h"

#include <fenv.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

void machine_fail(machine *state, const ptx_instruction *instruction, CUresult fault,
                  const char *format, ...) {
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    error_set(TDL_ERROR_DEVICE, "%s, block (%u, %u, %u), PTX line %d: %s",
              state->launch->kernel->name, state->block_id[0], state->block_id[1],
              state->block_id[2], instruction->line, message);
    state->fault = fault;
    longjmp(state->on_fault, 1);
}

/* ---- Scrambled orders ---- */

/* Visits each number below `count` once, by steps that share no factor with it. */
typedef struct scramble {
    uint64_t count;
    uint64_t step;
    uint64_t position;
} scramble;

static uint64_t next_random(void) {
    static uint64_t seed = 1;
    seed = seed * 6364136223846793005U + 1442695040888963407U;
    return seed >> 24;
}

static uint64_t common_factor(uint64_t a, uint64_t b) {
    return b ? common_factor(b, a % b) : a;
}

static scramble scramble_begin(uint64_t count) {
    scramble order = {.count = count, .step = next_random() % count};
    while (common_factor(count, order.step) != 1) {
        order.step++;
    }
    order.position = next_random() % count;
    return order;
}

static uint64_t scramble_next(scramble *order) {
    order->position = (order->position + order->step) % order->count;
    return order->position;
}

/* ---- Warps ---- */

static void compute(machine *state, warp *owner, const ptx_instruction *instruction,
                    lane_mask lanes) {
    lane_operands operands = {.first = __builtin_ctz(lanes),
                              .end = WARP_SIZE - __builtin_clz(lanes)};
    for (int i = 0; i < 4; i++) {
        operands.in[i] = machine_row(state, owner, instruction->in[i]);
    }
    lane_mask shifted = lanes >> operands.first;
    bool has_gaps = shifted & (shifted + 1);
    uint64_t *out = owner->rows[instruction->out[0]];
    ptx_row results;
    operands.out = has_gaps ? results : out;
    lanes_compute(instruction, &operands);
    FOR_EACH_LANE(lane, has_gaps ? lanes : 0) {
        out[lane] = results[lane];
    }
}

static void send_lanes(warp *owner, lane_mask lanes, int instruction) {
    FOR_EACH_LANE(lane, lanes) {
        owner->next[lane] = instruction;
    }
}

static void park_lanes(warp *owner, lane_mask lanes, int instruction, lane_mask *parked) {
    send_lanes(owner, lanes, instruction);
    owner->runnable &= ~lanes;
    *parked |= lanes;
}

/* Runs the instruction `at`. Returns whether `lanes` go on to the next; if not, it has said where
 * they go. */
static bool step(machine *state, warp *owner, int at, lane_mask lanes) {
    const ptx_instruction *instruction = &state->module->code.items[at];
    switch (instruction->action) {
    case ACTION_COMPUTE:
        compute(state, owner, instruction, lanes);
        return true;
    case ACTION_LOAD:
        access_load(state, owner, instruction, lanes);
        return true;
    case ACTION_STORE:
        access_store(state, owner, instruction, lanes);
        return true;
    case ACTION_ATOMIC:
        access_atomic(state, owner, instruction, lanes);
        return true;
    case ACTION_COPY_PARAMETER:
        access_copy_parameter(state, owner, instruction, lanes);
        return true;
    case ACTION_ACTIVE_MASK:
        FOR_EACH_LANE(lane, lanes) {
            owner->rows[instruction->out[0]][lane] = lanes;
        }
        return true;
    case ACTION_WARP_COLLECTIVE:
        if (collective_try_warp(state, owner, instruction, lanes)) {
            return true;
        }
        park_lanes(owner, lanes, at, &owner->at_collective);
        return false;
    case ACTION_BARRIER:
        park_lanes(owner, lanes, at, &owner->at_barrier);
        return false;
    case ACTION_BRANCH:
        send_lanes(owner, lanes, instruction->target);
        return false;
    case ACTION_RETURN:
        FOR_EACH_LANE(lane, lanes) {
            owner->next[lane] = (int)owner->rows[instruction->in[0]][lane];
        }
        return false;
    case ACTION_EXIT:
        owner->runnable &= ~lanes;
        return false;
    case ACTION_TRAP:
        break;
    }
    machine_fail(state, instruction, CUDA_ERROR_LAUNCH_FAILED, "the kernel traps");
}

/* Runs `lanes` from `at` until they part, stop, or reach `stop`, where others wait. Returns
 * whether they got anywhere. */
static bool run_together(machine *state, warp *owner, lane_mask lanes, int at, int stop) {
    for (bool progressed = false;; progressed = true) {
        const ptx_instruction *instruction = &state->module->code.items[at];
        lane_mask enabled = lanes;
        if (instruction->guarded) {
            enabled = lanes_where(machine_row(state, owner, instruction->guard), lanes);
            enabled ^= instruction->guard_negated ? lanes : 0;
        }
        if (instruction->action == ACTION_BRANCH && enabled == lanes) {
            at = instruction->target;
        } else if (!enabled || step(state, owner, at, enabled)) {
            at++;
        } else {
            send_lanes(owner, lanes & ~enabled, at + 1);
            return progressed || instruction->action != ACTION_WARP_COLLECTIVE;
        }
        if (at >= stop) {
            send_lanes(owner, lanes, at);
            return true;
        }
    }
}

static bool run_hindmost_lanes(machine *state, warp *owner) {
    int hindmost = INT_MAX;
    int second = INT_MAX;
    lane_mask lanes = 0;
    FOR_EACH_LANE(lane, owner->runnable) {
        int next = owner->next[lane];
        if (next < hindmost) {
            second = hindmost;
            hindmost = next;
            lanes = 0;
        }
        if (next == hindmost) {
            lanes |= (lane_mask)1 << lane;
        } else if (next < second) {
            second = next;
        }
    }
    return run_together(state, owner, lanes, hindmost, second);
}

/* Runs until every lane has exited or is at a barrier. */
static void run_warp(machine *state, warp *owner) {
    while (owner->runnable) {
        bool progressed = false;
        while (owner->runnable) {
            progressed |= run_hindmost_lanes(state, owner);
        }
        if (!progressed) {
            int at = owner->next[__builtin_ctz(owner->at_collective)];
            machine_fail(state, &state->module->code.items[at], CUDA_ERROR_LAUNCH_FAILED,
                         "a warp collective waits for a member that never comes");
        }
        owner->runnable = owner->at_collective;
        owner->at_collective = 0;
    }
}

/* ---- Blocks ---- */

static unsigned thread_count_of(const kernel_launch *launch) {
    return launch->block[0] * launch->block[1] * launch->block[2];
}

static void fill_row(uint64_t *row, uint64_t value) {
    for (int lane = 0; lane < WARP_SIZE; lane++) {
        row[lane] = value;
    }
}

static void prepare_warp_for_launch(const kernel_launch *launch, warp *owner) {
    for (unsigned lane = 0; lane < WARP_SIZE; lane++) {
        unsigned thread = (unsigned)owner->index * WARP_SIZE + lane;
        for (int axis = 0; axis < 3; axis++) {
            owner->rows[ROW_TID + axis][lane] = thread % launch->block[axis];
            owner->rows[ROW_NTID + axis][lane] = launch->block[axis];
            owner->rows[ROW_NCTAID + axis][lane] = launch->grid[axis];
            thread /= launch->block[axis];
        }
        owner->rows[ROW_LANE][lane] = lane;
        owner->rows[ROW_WARP][lane] = (uint64_t)owner->index;
    }
}

static void prepare_warp_for_block(const machine *state, warp *owner) {
    for (int axis = 0; axis < 3; axis++) {
        fill_row(owner->rows[ROW_CTAID + axis], state->block_id[axis]);
    }
    unsigned threads = thread_count_of(state->launch) - (unsigned)owner->index * WARP_SIZE;
    owner->runnable = threads >= WARP_SIZE ? UINT32_MAX : ((lane_mask)1 << threads) - 1;
    send_lanes(owner, owner->runnable, state->launch->kernel->start);
}

static void run_block(machine *state) {
    memset(state->shared_memory, POISON_BYTE,
           state->module->shared_bytes + state->launch->dynamic_shared_bytes);
    for (int i = 0; i < state->warp_count; i++) {
        prepare_warp_for_block(state, &state->warps[i]);
    }
    do {
        scramble order = scramble_begin((uint64_t)state->warp_count);
        for (int i = 0; i < state->warp_count; i++) {
            run_warp(state, &state->warps[scramble_next(&order)]);
        }
    } while (collective_release_barrier(state));
}

static void run_grid(machine *state) {
    const unsigned *grid = state->launch->grid;
    scramble order = scramble_begin((uint64_t)grid[0] * grid[1] * grid[2]);
    for (uint64_t i = 0; i < order.count; i++) {
        uint64_t block = scramble_next(&order);
        for (int axis = 0; axis < 3; axis++) {
            state->block_id[axis] = (unsigned)(block % grid[axis]);
            block /= grid[axis];
        }
        run_block(state);
    }
}

/* Registers and local and shared memory come from one buffer, kept from launch to launch. */
static bool provide_storage(machine *state) {
    static char *storage;
    static size_t capacity;
    size_t register_bytes = (size_t)state->module->row_count * sizeof(ptx_row);
    size_t warp_bytes = register_bytes + WARP_SIZE * state->module->local_bytes;
    size_t shared_start = warp_bytes * (size_t)state->warp_count;
    size_t size = shared_start + state->module->shared_bytes + state->launch->dynamic_shared_bytes;
    if (size > capacity) {
        free(storage);
        storage = calloc(size, 1);
        capacity = storage ? size : 0;
    }
    if (!storage) {
        return false;
    }
    state->shared_memory = storage + shared_start;
    for (int i = 0; i < state->warp_count; i++) {
        char *start = storage + warp_bytes * (size_t)i;
        state->warps[i] =
            (warp){.rows = (ptx_row *)start, .local_memory = start + register_bytes, .index = i};
        prepare_warp_for_launch(state->launch, &state->warps[i]);
    }
    return true;
}

static void run_until_fault(machine *state) {
    if (setjmp(state->on_fault) == 0) {
        run_grid(state);
    }
}

CUresult machine_run(const kernel_launch *launch) {
    machine state = {.launch = launch,
                     .module = launch->kernel->module,
                     .warp_count = (int)(thread_count_of(launch) + WARP_SIZE - 1) / WARP_SIZE};
    if (!provide_storage(&state)) {
        error_out_of_memory();
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    fenv_t callers_mode;
    (void)fegetenv(&callers_mode);
    (void)fesetenv(FE_DFL_ENV);
    run_until_fault(&state);
    (void)fesetenv(&callers_mode);
    return state.fault;
}
