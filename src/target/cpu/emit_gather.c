/* Accesses whose lanes go to unrelated places. Inactive lanes are pointed at a safe place, because
 * LLVM's masked gathers become a branch for each lane on most processors. */
#include "target/cpu/emit.h"

ll_value emit_indices(emitter *e, const ir_op *access) {
    const ir_op *index = access->operands[1];
    bool is_narrow = cpu_has_small_offsets(e->function, access->operands[0]) ||
                     cpu_value_fits(&e->facts.ranges, index, 32);
    return is_narrow ? emit_low_halves(e, index) : emit_vector(e, index);
}

/* Indices pass through memory, since several loads fit in the time of one extraction. */
static ll_value *addresses_of(emitter *e, const ir_op *array, ll_value indices) {
    ll_writer *w = e->w;
    ll_value *addresses = ARENA_ARRAY(e->memory, ll_value, e->lanes);
    ll_type scalar = ll_with_lanes(indices.type, 0);
    ll_value spill = ll_slot_create(w, indices.type).address;
    ll_statement(w, "store volatile $a, $a, align 64", indices, spill);
    for (int lane = 0; lane < e->lanes; lane++) {
        ll_value index = ll_instruction(w, scalar, "load volatile $t, $a", scalar,
                                        ll_offset_by(w, spill, scalar, lane));
        addresses[lane] =
            ll_offset(w, e->arrays[array->id].address, emit_element_type(array, 0), index);
    }
    return addresses;
}

ll_value *emit_lane_addresses(emitter *e, const ir_op *access) {
    return addresses_of(e, access->operands[0], emit_indices(e, access));
}

static bool prefers_instructions(const emitter *e, ll_type element) {
    return e->variant->has_mask_registers && element.bits >= 32 &&
           (e->mask.lanes.name || e->program->schedule.is_large);
}

static ll_value every_lane(emitter *e) {
    return e->mask.lanes.name ? e->mask.lanes : ll_integer(e->w, ll_with_lanes(LL_I1, e->lanes), 1);
}

static ll_value gather_by_instruction(emitter *e, const ir_op *array, ll_value indices,
                                      int64_t offset) {
    ll_writer *w = e->w;
    ll_type type = emit_element_type(array, e->lanes);
    ll_value base = ll_offset_by(w, e->arrays[array->id].address, type, offset);
    return LL_CALL(w, type, "llvm.masked.gather", ll_offset(w, base, type, indices),
                   ll_integer(w, LL_I32, 1), every_lane(e), ll_zero(type));
}

/* Loads `span` elements from each address, and lays them end to end, `padded` to a lane. */
static ll_value load_each(emitter *e, const access_group *group, const ll_value *addresses,
                          int padded) {
    ll_writer *w = e->w;
    const ir_op *array = group->members[0]->operands[0];
    const char *notes = e->arrays[array->id].load_notes;
    ll_type type = emit_element_type(array, padded * e->lanes);
    int bits = type.bits * padded;
    if (padded == group->span && bits <= 64) {
        ll_type piece = padded == 1 ? ll_with_lanes(type, 0) : (ll_type){LL_INTEGER, bits, 0};
        ll_value all = {ll_with_lanes(piece, e->lanes), "poison"};
        for (int lane = 0; lane < e->lanes; lane++) {
            ll_value address = ll_offset_by(w, addresses[lane], type, group->lowest);
            all = ll_insert(w, all, ll_load(w, piece, address, notes), lane);
        }
        return ll_cast(w, "bitcast", all, type);
    }
    ll_value *pieces = ARENA_ARRAY(e->memory, ll_value, e->lanes);
    for (int lane = 0; lane < e->lanes; lane++) {
        ll_value address = ll_offset_by(w, addresses[lane], type, group->lowest);
        pieces[lane] = ll_slice(
            w, ll_load(w, ll_with_lanes(type, (int)group->span), address, notes), 0, padded);
    }
    return ll_concatenate(w, pieces, e->lanes);
}

void emit_gather(emitter *e, const access_group *group, ll_value *loaded) {
    ll_writer *w = e->w;
    const ir_op *array = group->members[0]->operands[0];
    ll_value indices = emit_indices(e, group->members[0]);
    if (prefers_instructions(e, emit_element_type(array, 0)) &&
        (group->count == 1 || e->program->schedule.is_large)) {
        for (int i = 0; i < group->count; i++) {
            loaded[i] = gather_by_instruction(e, array, indices, group->offsets[i]);
        }
        return;
    }
    if (e->mask.lanes.name) {
        /* Element 0 is sure to exist, but its neighbours are not. */
        indices = emit_masked(e, indices,
                              group->span == 1 ? ll_zero(ll_with_lanes(indices.type, 0))
                                               : emit_active_lane_of(e, indices));
    }
    int padded = 1;
    while (padded < group->span) {
        padded *= 2;
    }
    ll_value all = load_each(e, group, addresses_of(e, array, indices), padded);
    int64_t *places = ARENA_ARRAY(e->memory, int64_t, e->lanes);
    for (int i = 0; i < group->count; i++) {
        for (int lane = 0; lane < e->lanes; lane++) {
            places[lane] = lane * padded + group->offsets[i] - group->lowest;
        }
        loaded[i] = ll_shuffle(w, all, LL_NONE, places, e->lanes);
    }
}

void emit_scatter(emitter *e, const ir_op *store, ll_value elements) {
    ll_writer *w = e->w;
    const ir_op *array = store->operands[0];
    const emitted_array *emitted = &e->arrays[array->id];
    ll_value indices = emit_indices(e, store);
    if (prefers_instructions(e, elements.type)) {
        LL_CALL(w, LL_VOID, "llvm.masked.scatter", elements,
                ll_offset(w, emitted->address, elements.type, indices), ll_integer(w, LL_I32, 1),
                every_lane(e));
    } else if (!e->mask.lanes.name && !e->program->schedule.is_large) {
        const ll_value *addresses = addresses_of(e, array, indices);
        for (int lane = 0; lane < e->lanes; lane++) {
            ll_store(w, ll_extract(w, elements, lane), addresses[lane], emitted->store_notes);
        }
    } else {
        emit_to_buffer(e, 0, indices);
        emit_to_buffer(e, 1, elements);
        lane_loop loop = emit_begin_lanes(e, e->mask.lanes);
        ll_value index = emit_from_buffer(e, 0, indices.type, loop.lane);
        ll_value element = emit_from_buffer(e, 1, elements.type, loop.lane);
        ll_store(w, element, ll_offset(w, emitted->address, element.type, index),
                 emitted->store_notes);
        emit_end_lanes(e, &loop);
    }
}
