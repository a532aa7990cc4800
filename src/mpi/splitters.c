/* Finds exactly where the ranks' sorted keys must be cut, by rounds of sampling.
 *
 * Each splitter has a target: how many keys, over all ranks, come before it. It lies in a window of
 * keys, of which every rank holds a stretch. A round draws samples from each window, and sums over
 * the ranks how many keys come before each sample. That histogram shrinks every window to the two
 * samples around its target. Only counts are compared here, so the keys stay on their device. */
#include "grid.h"
#include "sort.h"

#include <stdlib.h>
#include <string.h>

/* A window shrinks about sixteenfold in a round. */
enum {
    SAMPLES = 32
};

/* A place in the order of the keys: how many come before it on all ranks, and on this one. */
typedef struct place {
    int64_t global;
    int64_t local;
} place;

typedef struct window {
    int64_t target;
    place low;
    place high;
} window;

typedef struct search {
    const team *ranks;
    tdl_kernel *count_before;
    tdl_array *sorted;
    size_t key_size;
    int window_count;
    int sample_count;
    uint64_t random_state; /* The same on every rank. */
    window *windows;
    int64_t *lower_lengths; /* For each window, how much of it the lower ranks hold. */
    /* For each sample: */
    int64_t *indices;   /* Among this rank's keys, or -1 if another rank holds it. */
    bool *after_equals; /* Whether a higher rank holds it. */
    char *keys;
    int64_t *local_counts;
    int64_t *global_counts;
} search;

static bool is_settled(const window *bounds) {
    return bounds->low.global == bounds->target || bounds->high.global == bounds->target;
}

static bool all_are_settled(const search *state) {
    for (int i = 0; i < state->window_count; i++) {
        if (!is_settled(&state->windows[i])) {
            return false;
        }
    }
    return true;
}

/* One draw from each of SAMPLES equal parts. Evenly spaced ones could meet the same quantile of
 * every rank's stretch. */
static int64_t draw_position(search *state, int64_t length, int sample) {
    state->random_state = state->random_state * 6364136223846793005U + 1442695040888963407U;
    int64_t start = block_start(length, SAMPLES, sample);
    int64_t choices = block_start(length, SAMPLES, sample + 1) - start;
    return choices ? start + (int64_t)(state->random_state >> 16) % choices : 0;
}

static tdl_status locate_samples(search *state) {
    for (int i = 0; i < state->window_count; i++) {
        state->lower_lengths[i] = state->windows[i].high.local - state->windows[i].low.local;
    }
    tdl_status status =
        check_mpi(MPI_Exscan(MPI_IN_PLACE, state->lower_lengths, state->window_count, MPI_INT64_T,
                             MPI_SUM, state->ranks->communicator));
    for (int sample = 0; sample < state->sample_count; sample++) {
        const window *bounds = &state->windows[sample / SAMPLES];
        int64_t lower = state->ranks->rank ? state->lower_lengths[sample / SAMPLES] : 0;
        int64_t position =
            draw_position(state, bounds->high.global - bounds->low.global, sample % SAMPLES);
        int64_t index = bounds->low.local + position - lower;
        state->after_equals[sample] = index >= bounds->high.local;
        state->indices[sample] = position >= lower && index < bounds->high.local ? index : -1;
    }
    return status;
}

/* Reads the samples that this rank holds, and zeros for the others, so that OR joins them. */
static tdl_status read_samples(search *state) {
    size_t size = (size_t)state->sample_count * state->key_size;
    tdl_status status = TDL_OK;
    if (tdl_size(state->sorted) > 0) {
        tdl_array *indices = tdl_from_host(tdl_device_of(state->sorted), TDL_I64,
                                           TDL_SHAPE(state->sample_count), state->indices);
        status = tdl_read(tdl_take(state->sorted, indices, 0), state->keys, size);
    }
    for (int sample = 0; sample < state->sample_count; sample++) {
        if (state->indices[sample] < 0) {
            memset(state->keys + (size_t)sample * state->key_size, 0, state->key_size);
        }
    }
    return status;
}

static tdl_status count_locally(search *state) {
    tdl_device *device = tdl_device_of(state->sorted);
    tdl_shape shape = TDL_SHAPE(state->sample_count);
    tdl_array *counts = tdl_empty(device, TDL_I64, shape);
    tdl_status status =
        tdl_launch(state->count_before, counts,
                   tdl_from_host(device, tdl_dtype_of(state->sorted), shape, state->keys),
                   tdl_from_host(device, TDL_BOOL, shape, state->after_equals), state->sorted);
    size_t size = (size_t)state->sample_count * sizeof(int64_t);
    status = status ? status : tdl_read(counts, state->local_counts, size);
    for (int sample = 0; sample < state->sample_count; sample++) {
        if (state->indices[sample] >= 0) {
            state->local_counts[sample] = state->indices[sample];
        }
    }
    return status;
}

/* A sample below the target leaves the window too, so each round makes progress. */
static void shrink_windows(search *state) {
    for (int sample = 0; sample < state->sample_count; sample++) {
        window *bounds = &state->windows[sample / SAMPLES];
        place before = {state->global_counts[sample], state->local_counts[sample]};
        if (is_settled(bounds) || before.global < bounds->low.global ||
            before.global >= bounds->high.global) {
            continue;
        }
        if (before.global < bounds->target) {
            bounds->low = (place){before.global + 1, before.local + (state->indices[sample] >= 0)};
        } else {
            bounds->high = before;
        }
    }
}

static tdl_status run_round(search *state) {
    MPI_Comm communicator = state->ranks->communicator;
    tdl_status status = locate_samples(state);
    if (status) {
        return status;
    }
    tdl_status own_status = read_samples(state);
    status = check_mpi(MPI_Allreduce(MPI_IN_PLACE, state->keys,
                                     state->sample_count * (int)state->key_size, MPI_BYTE, MPI_BOR,
                                     communicator));
    status =
        status ? status : team_agree(state->ranks, own_status ? own_status : count_locally(state));
    if (!status) {
        status = check_mpi(MPI_Allreduce(state->local_counts, state->global_counts,
                                         state->sample_count, MPI_INT64_T, MPI_SUM, communicator));
    }
    if (!status) {
        shrink_windows(state);
    }
    return status;
}

static tdl_status allocate_search(search *state) {
    size_t windows = (size_t)state->window_count + 1;
    size_t samples = (size_t)state->sample_count + 1;
    state->windows = calloc(windows, sizeof *state->windows);
    state->lower_lengths = calloc(windows, sizeof *state->lower_lengths);
    state->indices = calloc(samples, sizeof *state->indices);
    state->after_equals = calloc(samples, sizeof *state->after_equals);
    state->keys = calloc(samples, state->key_size);
    state->local_counts = calloc(samples, sizeof *state->local_counts);
    state->global_counts = calloc(samples, sizeof *state->global_counts);
    bool has_all = state->windows && state->lower_lengths && state->indices &&
                   state->after_equals && state->keys && state->local_counts &&
                   state->global_counts;
    return has_all ? TDL_OK : fail_out_of_memory();
}

static void free_search(search *state) {
    free(state->windows);
    free(state->lower_lengths);
    free(state->indices);
    free(state->after_equals);
    free(state->keys);
    free(state->local_counts);
    free(state->global_counts);
}

static tdl_status settle_windows(search *state) {
    place end = {0, tdl_size(state->sorted)};
    tdl_status status = check_mpi(MPI_Allreduce(&end.local, &end.global, 1, MPI_INT64_T, MPI_SUM,
                                                state->ranks->communicator));
    for (int i = 0; i < state->window_count; i++) {
        state->windows[i] =
            (window){.target = block_start(end.global, state->ranks->size, i + 1), .high = end};
    }
    while (!status && !all_are_settled(state)) {
        tdl_scope scope = tdl_scope_begin();
        status = run_round(state);
        tdl_scope_end(scope);
    }
    return status;
}

tdl_status find_cuts(const team *ranks, tdl_module *kernels, tdl_array *sorted, int64_t *cuts) {
    search state = {.ranks = ranks,
                    .count_before = tdl_module_kernel(kernels, "count_before"),
                    .sorted = sorted,
                    .key_size = tdl_dtype_size(tdl_dtype_of(sorted)),
                    .window_count = ranks->size - 1,
                    .sample_count = (ranks->size - 1) * SAMPLES};
    tdl_status status = team_agree(ranks, allocate_search(&state));
    status = status ? status : settle_windows(&state);
    cuts[0] = 0;
    cuts[ranks->size] = tdl_size(sorted);
    for (int i = 0; i < state.window_count && !status; i++) {
        const window *bounds = &state.windows[i];
        cuts[i + 1] = bounds->low.global == bounds->target ? bounds->low.local : bounds->high.local;
    }
    free_search(&state);
    return status;
}
