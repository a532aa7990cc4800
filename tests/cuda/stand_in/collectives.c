/* Shuffles, votes and barriers. */
#include "cuda/stand_in/machine.h"
#include "cuda/stand_in/memory.h"

#include <string.h>

/* The lane that a shuffle reads, or -1 if that is out of range and the lane keeps its own value. */
static int shuffle_source(ptx_collective mode, int lane, uint64_t operand, uint64_t bounds) {
    int distance = (int)(operand & 31);
    int segment_mask = (int)(bounds >> 8 & 31);
    int segment_start = lane & segment_mask;
    int limit = segment_start | ((int)(bounds & 31) & ~segment_mask);
    if (mode == COLLECTIVE_SHUFFLE_UP) {
        return lane - distance >= limit ? lane - distance : -1;
    }
    int source = mode == COLLECTIVE_SHUFFLE_DOWN  ? lane + distance
                 : mode == COLLECTIVE_SHUFFLE_XOR ? lane ^ distance
                                                  : segment_start | (distance & ~segment_mask);
    return source <= limit ? source : -1;
}

static void shuffle(machine *state, warp *owner, const ptx_instruction *instruction,
                    lane_mask lanes) {
    ptx_row values;
    memcpy(values, machine_row(state, owner, instruction->in[0]), sizeof values);
    const uint64_t *operands = machine_row(state, owner, instruction->in[1]);
    const uint64_t *bounds = machine_row(state, owner, instruction->in[2]);
    const uint64_t *members = machine_row(state, owner, instruction->in[3]);
    FOR_EACH_LANE(lane, lanes) {
        int source = shuffle_source(instruction->collective, lane, operands[lane], bounds[lane]);
        int read = source < 0 ? (int)lane : source;
        bool is_defined = (lanes & members[lane]) >> read & 1;
        owner->rows[instruction->out[0]][lane] =
            is_defined ? values[read] : POISON_BYTE * 0x01010101U;
        owner->rows[instruction->out[1]][lane] = source >= 0;
    }
}

static uint64_t result_of_count(ptx_collective collective, int yes, int voters) {
    switch (collective) {
    case COLLECTIVE_ALL:
        return yes == voters;
    case COLLECTIVE_ANY:
        return yes > 0;
    case COLLECTIVE_UNIFORM:
        return yes == 0 || yes == voters;
    default:
        return (uint64_t)yes;
    }
}

static void vote(machine *state, warp *owner, const ptx_instruction *instruction, lane_mask lanes) {
    lane_mask holds = lanes_where(machine_row(state, owner, instruction->in[0]), lanes);
    const uint64_t *members = machine_row(state, owner, instruction->in[3]);
    FOR_EACH_LANE(lane, lanes) {
        lane_mask voters = lanes & (lane_mask)members[lane];
        owner->rows[instruction->out[0]][lane] =
            instruction->collective == COLLECTIVE_BALLOT
                ? holds & voters
                : result_of_count(instruction->collective, __builtin_popcount(holds & voters),
                                  __builtin_popcount(voters));
    }
}

bool collective_try_warp(machine *state, warp *owner, const ptx_instruction *collective,
                         lane_mask lanes) {
    const uint64_t *members = machine_row(state, owner, collective->in[3]);
    lane_mask awaited = 0;
    FOR_EACH_LANE(lane, lanes) {
        if (!(members[lane] >> lane & 1)) {
            machine_fail(state, collective, CUDA_ERROR_ILLEGAL_INSTRUCTION,
                         "lane %u is not in its own mask of members", lane);
        }
        awaited |= (lane_mask)members[lane];
    }
    if (awaited & ~lanes & (owner->runnable | owner->at_collective | owner->at_barrier)) {
        return false;
    }
    if (collective->collective >= COLLECTIVE_SHUFFLE_UP) {
        shuffle(state, owner, collective, lanes);
    } else if (collective->collective != COLLECTIVE_SYNC) {
        vote(state, owner, collective, lanes);
    }
    return true;
}

/* The one barrier at which all lanes that have not exited must be waiting; NULL if none is. */
static const ptx_instruction *find_barrier(machine *state) {
    const ptx_instruction *barrier = NULL;
    for (warp *owner = state->warps; owner < state->warps + state->warp_count; owner++) {
        FOR_EACH_LANE(lane, owner->at_barrier) {
            const ptx_instruction *reached = &state->module->code.items[owner->next[lane]];
            if (barrier && reached != barrier) {
                machine_fail(state, reached, CUDA_ERROR_LAUNCH_FAILED,
                             "threads wait at different barriers");
            }
            barrier = reached;
        }
    }
    return barrier;
}

bool collective_release_barrier(machine *state) {
    const ptx_instruction *barrier = find_barrier(state);
    if (!barrier) {
        return false;
    }
    int yes = 0;
    int voters = 0;
    for (warp *owner = state->warps; owner < state->warps + state->warp_count; owner++) {
        const uint64_t *predicate = machine_row(state, owner, barrier->in[0]);
        yes += __builtin_popcount(lanes_where(predicate, owner->at_barrier));
        voters += __builtin_popcount(owner->at_barrier);
    }
    uint64_t result = result_of_count(barrier->collective, yes, voters);
    for (warp *owner = state->warps; owner < state->warps + state->warp_count; owner++) {
        FOR_EACH_LANE(lane, owner->at_barrier) {
            owner->rows[barrier->out[0]][lane] = result;
            owner->next[lane]++;
        }
        owner->runnable = owner->at_barrier;
        owner->at_barrier = 0;
    }
    return true;
}
