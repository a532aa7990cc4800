/* Packs, sends and unpacks boxes of arrays. */
#include "exchange.h"

#include <stdlib.h>

array_form form_of(const tdl_array *array, int axis_count) {
    array_form form = {tdl_dtype_of(array), tdl_rank(array), axis_count, {0}};
    for (int axis = axis_count; axis < form.rank; axis++) {
        form.extents[axis] = tdl_extent(array, axis);
    }
    return form;
}

static array_form with_extents(array_form form, const int64_t *extents) {
    for (int axis = 0; axis < form.axis_count; axis++) {
        form.extents[axis] = extents[axis];
    }
    return form;
}

tdl_array *form_allocate(const array_form *form, tdl_device *device, const int64_t *extents) {
    array_form sized = with_extents(*form, extents);
    return tdl_empty(device, sized.dtype, (tdl_shape){sized.rank, sized.extents});
}

/* A box lies within an array that exists on some rank, so this cannot overflow. */
static int64_t element_count(const array_form *form, const box *cells) {
    array_form sized = with_extents(*form, cells->extent);
    int64_t count = 1;
    for (int axis = 0; axis < sized.rank; axis++) {
        count *= sized.extents[axis];
    }
    return count;
}

tdl_status exchange_add(exchange *plan, direction way, int peer, box cells) {
    exchange_side *side = &plan->sides[way];
    if (element_count(&plan->form, &cells) == 0) {
        return TDL_OK;
    }
    if (side->count == side->capacity) {
        int capacity = side->capacity ? 2 * side->capacity : 32;
        piece *pieces = realloc(side->pieces, (size_t)capacity * sizeof *pieces);
        if (!pieces) {
            return fail_out_of_memory();
        }
        side->pieces = pieces;
        side->capacity = capacity;
    }
    side->pieces[side->count++] = (piece){.peer = peer, .cells = cells};
    return TDL_OK;
}

static tdl_status prepare_side(exchange *plan, direction way, const team *ranks,
                               tdl_device *device) {
    exchange_side *side = &plan->sides[way];
    int64_t total = 0;
    for (int i = 0; i < side->count; i++) {
        if (__builtin_add_overflow(total, element_count(&plan->form, &side->pieces[i].cells),
                                   &total)) {
            return fail_out_of_memory();
        }
    }
    tdl_status status =
        mailbox_adopt(&side->buffer, tdl_empty(device, plan->form.dtype, TDL_SHAPE(total)));
    size_t element_size = tdl_dtype_size(plan->form.dtype);
    int64_t offset = 0;
    for (piece *part = side->pieces; part < side->pieces + side->count && !status; part++) {
        array_form sized = with_extents(plan->form, part->cells.extent);
        int64_t count = element_count(&plan->form, &part->cells);
        tdl_array *flat = tdl_slice(side->buffer.array, 0, offset, offset + count, 1);
        part->packed = tdl_keep(tdl_reshape_view(flat, (tdl_shape){sized.rank, sized.extents}));
        tdl_free(flat);
        status = check_handle(part->packed);
        if (!status) {
            status = messages_add(&plan->transfers, ranks, way, part->peer,
                                  side->buffer.bytes + offset * element_size, count * element_size);
        }
        offset += count;
    }
    return status;
}

/* Receives are started first, so that messages find their place waiting. */
tdl_status exchange_prepare(exchange *plan, const team *ranks, tdl_device *device) {
    tdl_status status = prepare_side(plan, RECEIVING, ranks, device);
    return status ? status : prepare_side(plan, SENDING, ranks, device);
}

static tdl_status copy_pieces(exchange *plan, direction way, tdl_array *array) {
    const exchange_side *side = &plan->sides[way];
    tdl_status status = TDL_OK;
    for (const piece *part = side->pieces; part < side->pieces + side->count && !status; part++) {
        tdl_selector selectors[GRID_AXES];
        for (int axis = 0; axis < GRID_AXES; axis++) {
            int64_t start = part->cells.start[axis];
            selectors[axis] =
                (tdl_selector){TDL_SELECT_SLICE, start, start + part->cells.extent[axis], 1};
        }
        tdl_array *view = tdl_select(array, selectors, (size_t)plan->form.axis_count);
        status = way == SENDING ? tdl_assign(part->packed, view) : tdl_assign(view, part->packed);
        tdl_free(view);
    }
    return status;
}

tdl_status exchange_pack(exchange *plan, tdl_array *source) {
    tdl_status status = copy_pieces(plan, SENDING, source);
    return status ? status : mailbox_send_out(&plan->sides[SENDING].buffer);
}

tdl_status exchange_unpack(exchange *plan, tdl_array *target) {
    tdl_status status = mailbox_take_in(&plan->sides[RECEIVING].buffer);
    return status ? status : copy_pieces(plan, RECEIVING, target);
}

void exchange_free(exchange *plan) {
    messages_free(&plan->transfers);
    for (exchange_side *side = plan->sides; side < plan->sides + 2; side++) {
        for (int i = 0; i < side->count; i++) {
            tdl_free(side->pieces[i].packed);
        }
        free(side->pieces);
        mailbox_free(&side->buffer);
    }
}
