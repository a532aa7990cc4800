/* Halo exchange.
 *
 * Along one axis, a padded block is a row of runs, each of which lies in one owner's block. The
 * boxes that a rank receives are the products of its runs on the three axes, less its own block.
 * Every rank works out the others' runs too, so planning needs no messages, and corners go straight
 * to their rank, so an exchange has one round. */
#include "exchange.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

struct tdl_mpi_halo {
    tdl_mpi_grid grid; /* With a team of its own, so that several exchanges can be under way. */
    int64_t widths[GRID_AXES];
    int64_t padded_extents[GRID_AXES];
    exchange plan;

    bool is_under_way;
    tdl_array *target;
    tdl_status begin_status;
    char begin_message[DESCRIPTION_CAPACITY];
};

/* Positions count from the start of the padded array, of the owner or the receiver. */
typedef struct run {
    int owner;
    int receiver;
    int64_t source;
    int64_t target;
    int64_t length;
} run;

typedef struct run_list {
    run *runs;
    size_t count;
} run_list;

/* ---- Planning ---- */

/* Finds the receiver's runs that come from `owner`, or with -1 all, storing them if there is room.
 */
static void find_runs(const tdl_mpi_halo *halo, int axis, int receiver, int owner, run_list *list) {
    int64_t extent = halo->grid.extents[axis];
    int blocks = halo->grid.blocks[axis];
    int64_t width = halo->widths[axis];
    int64_t origin = block_start(extent, blocks, receiver) - width;
    int64_t position = origin;
    int64_t end = block_start(extent, blocks, receiver + 1) + width;
    if (!halo->grid.periodic[axis] || extent == 0) {
        position = position > 0 ? position : 0;
        end = end < extent ? end : extent;
    }
    while (position < end) {
        int64_t wrapped = (position % extent + extent) % extent;
        int holder = block_holding(extent, blocks, wrapped);
        int64_t available = block_start(extent, blocks, holder + 1) - wrapped;
        run found = {.owner = holder,
                     .receiver = receiver,
                     .source = wrapped - block_start(extent, blocks, holder) + width,
                     .target = position - origin,
                     .length = available < end - position ? available : end - position};
        if (owner < 0 || holder == owner) {
            if (list->runs) {
                list->runs[list->count] = found;
            }
            list->count++;
        }
        position += found.length;
    }
}

static void find_own_runs(const tdl_mpi_halo *halo, int axis, direction way, run_list *list) {
    int own = grid_coordinate(&halo->grid, halo->grid.ranks.rank, axis);
    list->count = 0;
    if (way == RECEIVING) {
        find_runs(halo, axis, own, -1, list);
        return;
    }
    for (int receiver = 0; receiver < halo->grid.blocks[axis]; receiver++) {
        find_runs(halo, axis, receiver, own, list);
    }
}

static tdl_status add_piece(tdl_mpi_halo *halo, direction way, const run *const runs[GRID_AXES]) {
    box cells;
    int peer = 0;
    bool is_own_block = true;
    for (int axis = 0; axis < GRID_AXES; axis++) {
        const run *along = runs[axis];
        cells.start[axis] = way == SENDING ? along->source : along->target;
        cells.extent[axis] = along->length;
        peer = peer * halo->grid.blocks[axis] + (way == SENDING ? along->receiver : along->owner);
        is_own_block &= along->owner == along->receiver && along->source == along->target;
    }
    return is_own_block ? TDL_OK : exchange_add(&halo->plan, way, peer, cells);
}

static tdl_status add_products(tdl_mpi_halo *halo, direction way, const run_list lists[GRID_AXES],
                               const run *chosen[GRID_AXES], int axis) {
    if (axis == GRID_AXES) {
        return add_piece(halo, way, chosen);
    }
    tdl_status status = TDL_OK;
    for (size_t i = 0; i < lists[axis].count && !status; i++) {
        chosen[axis] = &lists[axis].runs[i];
        status = add_products(halo, way, lists, chosen, axis + 1);
    }
    return status;
}

static tdl_status plan_direction(tdl_mpi_halo *halo, direction way) {
    run_list lists[GRID_AXES] = {0};
    tdl_status status = TDL_OK;
    for (int axis = 0; axis < GRID_AXES && !status; axis++) {
        find_own_runs(halo, axis, way, &lists[axis]);
        lists[axis].runs = calloc(lists[axis].count + 1, sizeof(run));
        status = lists[axis].runs ? TDL_OK : fail_out_of_memory();
        find_own_runs(halo, axis, way, &lists[axis]);
    }
    const run *chosen[GRID_AXES];
    status = status ? status : add_products(halo, way, lists, chosen, 0);
    for (int axis = 0; axis < GRID_AXES; axis++) {
        free(lists[axis].runs);
    }
    return status;
}

static tdl_status set_widths(tdl_mpi_halo *halo, tdl_shape widths) {
    if (widths.count != halo->grid.axis_count || !widths.extents) {
        return fail(TDL_ERROR_VALUE, "a grid of %d axes needs as many halo widths, not %d",
                    halo->grid.axis_count, widths.count);
    }
    box own = grid_block(&halo->grid, halo->grid.ranks.rank);
    for (int axis = 0; axis < widths.count; axis++) {
        int64_t width = widths.extents[axis];
        if (width < 0 || width > (INT64_MAX - halo->grid.extents[axis]) / 2) {
            return fail(TDL_ERROR_VALUE, "a halo cannot be %" PRId64 " cells wide", width);
        }
        halo->widths[axis] = width;
        halo->padded_extents[axis] = own.extent[axis] + 2 * width;
    }
    return TDL_OK;
}

static tdl_status plan_halo(tdl_mpi_halo *halo, tdl_array *like, tdl_shape widths,
                            description *request) {
    tdl_status status = set_widths(halo, widths);
    if (!status) {
        status = grid_check_array(&halo->grid, like, halo->padded_extents,
                                  "this rank's block with its halo");
    }
    if (status) {
        return status;
    }
    describe(request, "a halo of widths ");
    describe_shape(request, widths);
    describe(request, " on ");
    describe_array(request, like, halo->grid.axis_count);
    halo->plan.form = form_of(like, halo->grid.axis_count);
    status = plan_direction(halo, RECEIVING);
    status = status ? status : plan_direction(halo, SENDING);
    return status ? status : exchange_prepare(&halo->plan, &halo->grid.ranks, tdl_device_of(like));
}

tdl_mpi_halo *tdl_mpi_halo_create(tdl_mpi_grid *grid, tdl_array *like, tdl_shape widths) {
    team ranks;
    if (check_usable(grid) || team_duplicate(&grid->ranks, &ranks)) {
        return NULL;
    }
    description request = {0};
    tdl_mpi_halo *halo = calloc(1, sizeof *halo);
    if (!halo) {
        team_agree(&ranks, fail_out_of_memory());
        team_free(&ranks);
        return NULL;
    }
    halo->grid = *grid;
    halo->grid.ranks = ranks;
    tdl_status status = plan_halo(halo, like, widths, &request);
    if (team_agree_on(&ranks, status, &request)) {
        tdl_mpi_halo_free(halo);
        return NULL;
    }
    return halo;
}

void tdl_mpi_halo_free(tdl_mpi_halo *halo) {
    if (!halo) {
        return;
    }
    if (halo->is_under_way && mpi_is_running()) {
        messages_wait(&halo->plan.transfers);
    }
    tdl_free(halo->target);
    exchange_free(&halo->plan);
    team_free(&halo->grid.ranks);
    free(halo);
}

/* ---- Exchanging ---- */

static tdl_status check_padded(const tdl_mpi_halo *halo, const tdl_array *padded) {
    tdl_status status = grid_check_array(&halo->grid, padded, halo->padded_extents,
                                         "this rank's block with its halo");
    if (status) {
        return status;
    }
    const array_form *form = &halo->plan.form;
    bool matches = tdl_dtype_of(padded) == form->dtype && tdl_rank(padded) == form->rank &&
                   tdl_device_of(padded) == tdl_device_of(halo->plan.sides[SENDING].buffer.array);
    for (int axis = form->axis_count; axis < form->rank && matches; axis++) {
        matches = tdl_extent(padded, axis) == form->extents[axis];
    }
    if (!matches) {
        return fail(TDL_ERROR_VALUE,
                    "the array's device, type or shape is not the one that the halo was made for");
    }
    return tdl_is_writable(padded) ? TDL_OK
                                   : fail(TDL_ERROR_VALUE, "a halo cannot be written into a "
                                                           "read-only or broadcast array");
}

static tdl_status pack_and_hold(tdl_mpi_halo *halo, tdl_array *padded) {
    tdl_status status = check_padded(halo, padded);
    status = status ? status : exchange_pack(&halo->plan, padded);
    if (status) {
        return status;
    }
    halo->target = tdl_keep(tdl_alias(padded));
    return check_handle(halo->target);
}

static void keep_failure(tdl_mpi_halo *halo, tdl_status status) {
    if (status && !halo->begin_status) {
        halo->begin_status = status;
        (void)snprintf(halo->begin_message, sizeof halo->begin_message, "%s", tdl_error());
    }
}

void tdl_mpi_halo_begin(tdl_mpi_halo *halo, tdl_array *padded) {
    if (check_usable(halo)) {
        return;
    }
    if (halo->is_under_way) {
        keep_failure(halo, fail(TDL_ERROR_VALUE, "a halo exchange was begun twice"));
        return;
    }
    keep_failure(halo, pack_and_hold(halo, padded));
    /* The neighbours wait for these messages even if they hold nothing of use. */
    keep_failure(halo, messages_start(&halo->plan.transfers));
    halo->is_under_way = true;
}

tdl_status tdl_mpi_halo_end(tdl_mpi_halo *halo) {
    tdl_status status = check_usable(halo);
    if (!halo || status) {
        return status;
    }
    if (!halo->is_under_way) {
        keep_failure(halo, fail(TDL_ERROR_VALUE, "a halo exchange was ended but not begun"));
        keep_failure(halo, messages_start(&halo->plan.transfers));
    }
    status = messages_wait(&halo->plan.transfers);
    if (halo->begin_status) {
        status = fail(halo->begin_status, "%s", halo->begin_message);
    }
    status = status ? status : exchange_unpack(&halo->plan, halo->target);
    tdl_free(halo->target);
    halo->target = NULL;
    halo->begin_status = TDL_OK;
    halo->is_under_way = false;
    return team_agree(&halo->grid.ranks, status);
}
