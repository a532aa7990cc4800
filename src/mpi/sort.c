/* The distributed sort; sort.h gives the plan. */
#include "sort.h"

#include "exchange.h"

#include <stdlib.h>

/* The keys, or the values that go with them. */
typedef struct column {
    mailbox sorted;
    mailbox received;
    tdl_array *result;
} column;

enum {
    KEYS,
    VALUES
};

typedef struct sorting {
    team ranks;
    tdl_module *kernels;
    column columns[2];
    int column_count;
    /* Bounds of what goes to, and comes from, each rank; they have one more entry than ranks. */
    int64_t *cuts;
    int64_t *starts;
    messages transfers;
} sorting;

static tdl_status check_operands(tdl_array *keys, tdl_array *values, tdl_array **sorted_keys,
                                 tdl_array **sorted_values) {
    if (!keys || (sorted_values && !values)) {
        return check_handle(NULL);
    }
    if (!sorted_keys || (values && !sorted_values)) {
        return fail(TDL_ERROR_VALUE, "tdl_mpi_sort has nowhere to put a result");
    }
    if (tdl_rank(keys) != 1) {
        return fail(TDL_ERROR_VALUE, "the keys must have one axis, not %d", tdl_rank(keys));
    }
    if (tdl_dtype_of(keys) == TDL_C64 || tdl_dtype_of(keys) == TDL_C128) {
        return fail(TDL_ERROR_TYPE, "the keys of a distributed sort cannot be complex");
    }
    if (values && (tdl_rank(values) < 1 || tdl_extent(values, 0) != tdl_size(keys))) {
        return fail(TDL_ERROR_VALUE, "the first axis of the values must be as long as the keys");
    }
    return TDL_OK;
}

static tdl_status sort_with_values(tdl_array *keys, tdl_array *values, tdl_array *results[2]) {
    if (tdl_rank(values) == 1) {
        return tdl_sort_by_key(keys, values, 0, false, &results[KEYS], &results[VALUES]);
    }
    tdl_array *order = tdl_argsort(keys, 0, false);
    results[KEYS] = tdl_take(keys, order, 0);
    results[VALUES] = tdl_take(values, order, 0);
    tdl_free(order);
    return TDL_OK;
}

static tdl_status sort_locally(sorting *state, tdl_array *keys, tdl_array *values) {
    state->cuts = calloc((size_t)state->ranks.size + 1, sizeof *state->cuts);
    state->starts = calloc((size_t)state->ranks.size + 1, sizeof *state->starts);
    if (!state->cuts || !state->starts) {
        return fail_out_of_memory();
    }
    state->kernels = sort_module_parse();
    if (!state->kernels) {
        return check_handle(NULL);
    }
    mailbox *sorted_keys = &state->columns[KEYS].sorted;
    if (!values) {
        return mailbox_adopt(sorted_keys, tdl_sort(keys, 0, false));
    }
    tdl_array *results[2] = {0};
    tdl_status status = sort_with_values(keys, values, results);
    status = status ? status : mailbox_adopt(sorted_keys, results[KEYS]);
    return status ? status : mailbox_adopt(&state->columns[VALUES].sorted, results[VALUES]);
}

static tdl_status share_counts(sorting *state) {
    int64_t *counts = state->starts + 1;
    for (int rank = 0; rank < state->ranks.size; rank++) {
        counts[rank] = state->cuts[rank + 1] - state->cuts[rank];
    }
    tdl_status status = check_mpi(MPI_Alltoall(MPI_IN_PLACE, 1, MPI_INT64_T, counts, 1, MPI_INT64_T,
                                               state->ranks.communicator));
    for (int rank = 0; rank < state->ranks.size; rank++) {
        state->starts[rank + 1] += state->starts[rank];
    }
    return status;
}

/* Each rank starts with the one after it, so that they do not all turn to rank 0 at once. */
static tdl_status add_messages(sorting *state, direction way, const mailbox *rows) {
    const int64_t *bounds = way == SENDING ? state->cuts : state->starts;
    if (!rows->size) {
        return TDL_OK;
    }
    size_t row_size = rows->size / (size_t)tdl_extent(rows->array, 0);
    tdl_status status = TDL_OK;
    for (int step = 1; step <= state->ranks.size && !status; step++) {
        int peer = (state->ranks.rank + step) % state->ranks.size;
        status = messages_add(&state->transfers, &state->ranks, way, peer,
                              rows->bytes + bounds[peer] * row_size,
                              (bounds[peer + 1] - bounds[peer]) * row_size);
    }
    return status;
}

static tdl_status prepare_transfers(sorting *state) {
    tdl_status status = TDL_OK;
    for (column *data = state->columns; data < state->columns + state->column_count && !status;
         data++) {
        array_form form = form_of(data->sorted.array, 1);
        tdl_device *device = tdl_device_of(data->sorted.array);
        status = mailbox_adopt(&data->received,
                               form_allocate(&form, device, &state->starts[state->ranks.size]));
        status = status ? status : mailbox_send_out(&data->sorted);
        status = status ? status : add_messages(state, RECEIVING, &data->received);
        status = status ? status : add_messages(state, SENDING, &data->sorted);
    }
    return status;
}

static tdl_status merge_received(sorting *state) {
    column *keys = &state->columns[KEYS];
    column *values = &state->columns[VALUES];
    bool has_values = state->column_count > 1;
    mailbox_free(&keys->sorted);
    mailbox_free(&values->sorted);
    tdl_array *origins = NULL;
    keys->result = tdl_alias(keys->received.array);
    tdl_status status = keys->result ? mailbox_take_in(&keys->received) : check_handle(NULL);
    if (!status) {
        status = merge_runs(state->kernels, &keys->result, state->starts, state->ranks.size,
                            has_values ? &origins : NULL);
    }
    if (status || !has_values) {
        return status;
    }
    status = mailbox_take_in(&values->received);
    if (status) {
        return status;
    }
    values->result = tdl_take(values->received.array, origins, 0);
    return tdl_eval(values->result);
}

static tdl_status redistribute(sorting *state) {
    const team *ranks = &state->ranks;
    tdl_status status =
        find_cuts(ranks, state->kernels, state->columns[KEYS].sorted.array, state->cuts);
    status = status ? status : share_counts(state);
    status = status ? status : team_agree(ranks, prepare_transfers(state));
    status = status ? status : messages_start(&state->transfers);
    return status ? status : messages_wait(&state->transfers);
}

static void free_sorting(sorting *state) {
    messages_free(&state->transfers);
    for (int i = 0; i < state->column_count; i++) {
        mailbox_free(&state->columns[i].sorted);
        mailbox_free(&state->columns[i].received);
    }
    free(state->cuts);
    free(state->starts);
    tdl_module_free(state->kernels);
}

/* A scope hands on only one handle, so the results leave it by tdl_keep and join the caller's scope
 * as aliases. */
static tdl_status hand_over(sorting *state, tdl_scope scope) {
    tdl_array *kept[2] = {0};
    for (int i = 0; i < state->column_count; i++) {
        kept[i] = tdl_keep(state->columns[i].result);
    }
    tdl_scope_end(scope);
    tdl_status status = TDL_OK;
    for (int i = 0; i < state->column_count; i++) {
        state->columns[i].result = tdl_alias(kept[i]);
        status = status ? status : check_handle(state->columns[i].result);
        tdl_free(kept[i]);
    }
    return status;
}

static tdl_status merge_and_agree(sorting *state, tdl_scope scope) {
    tdl_status status = merge_received(state);
    if (status) {
        return team_agree(&state->ranks, status);
    }
    status = team_agree(&state->ranks, hand_over(state, scope));
    for (int i = 0; i < state->column_count && status; i++) {
        tdl_free(state->columns[i].result);
    }
    return status;
}

tdl_status tdl_mpi_sort(MPI_Comm communicator, tdl_array *keys, tdl_array *values,
                        tdl_array **sorted_keys, tdl_array **sorted_values) {
    sorting state = {.column_count = values ? 2 : 1};
    tdl_status status = team_of(communicator, &state.ranks);
    if (status) {
        return status;
    }
    description request = {0};
    describe(&request, "a sort of keys ");
    describe_array(&request, keys, 1);
    describe(&request, "%s", values ? " with values " : "");
    describe_array(&request, values, 1);
    tdl_scope scope = tdl_scope_begin();
    status = check_operands(keys, values, sorted_keys, sorted_values);
    status = status ? status : sort_locally(&state, keys, values);
    status = team_agree_on(&state.ranks, status, &request);
    status = status ? status : redistribute(&state);
    status = status ? status : merge_and_agree(&state, scope);
    tdl_scope_end(scope);
    free_sorting(&state);
    if (!status) {
        *sorted_keys = state.columns[KEYS].result;
    }
    if (!status && values) {
        *sorted_values = state.columns[VALUES].result;
    }
    return status;
}
