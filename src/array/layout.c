/* Lays a tape out: orders and merges its axes, chooses how elements move, and sets its arguments
 * apart from its form. Then runs it, as plain copies or as a program. */
#include "array/tape.h"

#include <stdlib.h>
#include <string.h>

enum {
    /* Code is specialised to a small stride or extent only in loops at least this long. */
    LONG_LOOP = 1024,
    SMALL_STRIDE = 16,
    MOST_UNROLLED = 8,
    MOST_UNROLLED_STEPS = 160,
    SHORT_ROW_BYTES = 128,
    TILE_SIDE = 16,
    /* What a target may spend on an argument, and keep for its own. */
    SCALAR_BYTES = 8,
    ARRAY_BYTES = 16,
    RESERVED_BYTES = 256,
    MOST_ARGUMENT_BYTES = 4096
};

static bool is_reduced(const tape *record, int axis) {
    return record->reduced_axes >> axis & 1;
}

static int64_t loop_size(const tape *record) {
    int64_t size = 1;
    for (int axis = 0; axis < record->loop_count; axis++) {
        size *= record->extents[axis];
    }
    return size;
}

/* The access that the loop follows through memory: the first that is written, or in a reduction,
 * the load that moves on the most axes. */
static const tape_access *leading_access(const tape *record) {
    const tape_access *best = NULL;
    int most = 0;
    for (int index = 0; index < record->access_count; index++) {
        const tape_access *access = &record->accesses[index];
        int moving = 0;
        for (int axis = 0; axis < record->loop_count; axis++) {
            moving += access->strides[axis] != 0;
        }
        if (access->node && access->is_written == (record->reduced_axes == 0) && moving > most) {
            best = access;
            most = moving;
        }
    }
    return best;
}

static void exchange(int64_t *list, int first, int second) {
    int64_t held = list[first];
    list[first] = list[second];
    list[second] = held;
}

static void exchange_axes(tape *record, int first, int second) {
    exchange(record->extents, first, second);
    for (int index = 0; index < record->access_count; index++) {
        exchange(record->accesses[index].strides, first, second);
    }
    if (is_reduced(record, first) != is_reduced(record, second)) {
        record->reduced_axes ^= (uint64_t)1 << first | (uint64_t)1 << second;
    }
}

static void reverse_axis(tape *record, int axis) {
    for (int index = 0; index < record->access_count; index++) {
        tape_access *access = &record->accesses[index];
        int64_t unit = access->node ? dtype_size(access->dtype) : 1;
        access->offset += access->strides[axis] * (record->extents[axis] - 1) * unit;
        access->strides[axis] = -access->strides[axis];
    }
}

static void order_axes(tape *record) {
    const tape_access *leader = leading_access(record);
    for (int axis = 0; leader && axis < record->loop_count; axis++) {
        if (leader->strides[axis] < 0) {
            reverse_axis(record, axis);
        }
        /* Less one and unsigned, a stride of 0 sorts as the largest. */
        for (int place = axis; place > 0 && (uint64_t)leader->strides[place] - 1 >
                                                (uint64_t)leader->strides[place - 1] - 1;
             place--) {
            exchange_axes(record, place, place - 1);
        }
    }
}

static void remove_axis(tape *record, int removed) {
    for (int axis = removed; axis + 1 < record->axis_count; axis++) {
        exchange_axes(record, axis, axis + 1);
    }
    record->axis_count--;
    record->loop_count--;
    record->reduced_axes &= ~((uint64_t)1 << record->axis_count);
}

static void merge_axes(tape *record) {
    for (int inner = record->loop_count - 1; inner > 0; inner--) {
        bool merges = is_reduced(record, inner) == is_reduced(record, inner - 1);
        for (int index = 0; merges && index < record->access_count; index++) {
            const int64_t *strides = record->accesses[index].strides;
            merges = strides[inner - 1] == strides[inner] * record->extents[inner];
        }
        if (merges) {
            record->extents[inner] *= record->extents[inner - 1];
            remove_axis(record, inner - 1);
        }
    }
}

/* A single element is a vector of one, and so shares the code of longer ones. */
static void add_unit_axis(tape *record) {
    record->extents[record->axis_count] = 1;
    for (int index = 0; index < record->access_count; index++) {
        record->accesses[index].strides[record->axis_count] = 1;
    }
    for (int axis = record->axis_count; axis > 0; axis--) {
        exchange_axes(record, axis, axis - 1);
    }
    record->axis_count++;
    record->loop_count = 1;
}

/* Whether the tape only moves elements of one size from loads to stores. */
static bool only_moves(const tape *record) {
    for (int index = 0; index < record->step_count; index++) {
        const tape_step *step = &record->steps[index];
        if ((step->kind != STEP_LOAD && step->kind != STEP_STORE) ||
            dtype_size(step->dtype) != dtype_size(record->steps[0].dtype)) {
            return false;
        }
    }
    return true;
}

static bool rows_are_contiguous(const tape *record) {
    for (int index = 0; index < record->access_count; index++) {
        if (record->accesses[index].strides[record->loop_count - 1] != 1) {
            return false;
        }
    }
    return true;
}

/* The bits of every address and every stride in bytes, but for the strides of `skipped_axis`. */
static uint64_t address_bits(const tape *record, int skipped_axis) {
    uint64_t bits = 0;
    for (int index = 0; index < record->access_count; index++) {
        const tape_access *access = &record->accesses[index];
        const buffer *memory = access->node->buffer;
        bits |= (uint64_t)access->offset;
        bits |= memory && memory->is_borrowed ? (uintptr_t)memory->handle : 0;
        for (int axis = 0; axis < record->loop_count; axis++) {
            bits |= axis == skipped_axis ? 0 : access->strides[axis] * dtype_size(access->dtype);
        }
    }
    return bits;
}

/* Moves elements as unsigned integers, so that types of one size share code, and moves short rows
 * in the widest units that they are aligned to. */
static void choose_units(tape *record) {
    int inner = record->loop_count - 1;
    int64_t size = dtype_size(record->accesses[0].dtype);
    int64_t row_bytes = record->extents[inner] * size;
    bool widens = rows_are_contiguous(record) &&
                  (size >= 8 || (row_bytes <= SHORT_ROW_BYTES && loop_size(record) >= LONG_LOOP));
    uint64_t bits = address_bits(record, widens ? inner : TAPE_NONE) | 8;
    bits |= (uint64_t)(widens ? row_bytes : size);
    int64_t unit = (int64_t)(bits & -bits);
    if (unit != size && !widens) {
        return;
    }
    tdl_dtype dtype = (tdl_dtype)ir_integer_type((int)unit, false);
    for (int index = 0; index < record->access_count; index++) {
        tape_access *access = &record->accesses[index];
        for (int axis = 0; axis < (widens ? inner : 0); axis++) {
            access->strides[axis] = access->strides[axis] * size / unit;
        }
        access->dtype = dtype;
    }
    for (int index = 0; index < record->step_count; index++) {
        record->steps[index].dtype = (int16_t)dtype;
    }
    if (widens) {
        record->extents[inner] = row_bytes / unit;
    }
    if (record->extents[inner] == 1 && inner > 0) {
        remove_axis(record, inner);
    }
}

/* The axis, other than the innermost, along which some access is contiguous instead. */
static int crossing_axis(const tape *record, int inner) {
    for (int index = 0; index < record->access_count; index++) {
        const tape_access *access = &record->accesses[index];
        int64_t least = llabs(access->strides[inner]);
        int found = TAPE_NONE;
        for (int axis = 0; access->node && axis < inner; axis++) {
            if (access->strides[axis] != 0 && llabs(access->strides[axis]) < least) {
                least = llabs(access->strides[axis]);
                found = axis;
            }
        }
        if (found != TAPE_NONE) {
            return found;
        }
    }
    return TAPE_NONE;
}

static bool is_worth_unrolling(const tape *record, int axis) {
    int64_t extent = axis == TAPE_NONE ? INT32_MAX : record->extents[axis];
    return record->loop_count > 1 && extent <= MOST_UNROLLED &&
           extent * record->step_count <= MOST_UNROLLED_STEPS &&
           loop_size(record) >= extent * LONG_LOOP;
}

/* Returns the axis that vectors run along. A short axis is unrolled, so that its rows are
 * interleaved in registers; a long one that crosses the loop's order is left to be tiled. */
static int choose_schedule(tape *record) {
    int inner = record->loop_count - 1;
    int crossing = crossing_axis(record, inner);
    if (is_worth_unrolling(record, inner)) {
        record->unrolled_axis = inner--;
        crossing = crossing_axis(record, inner);
    } else if (is_worth_unrolling(record, crossing)) {
        record->unrolled_axis = crossing;
        crossing = TAPE_NONE;
    }
    record->any_order = crossing != TAPE_NONE && record->reduced_axes == 0 &&
                        record->extents[crossing] * record->extents[inner] >= TILE_SIDE * TILE_SIDE;
    return inner;
}

static int add_parameter(tape *record, tdl_dtype dtype, int rank, int bytes) {
    record->argument_bytes += bytes;
    if (record->parameter_count == TAPE_PARAMETERS) {
        record->argument_bytes = INT32_MAX / 2;
        return TAPE_PARAMETERS - 1;
    }
    record->parameter_forms[record->parameter_count] = (parameter_form){dtype, rank, 0, 0};
    record->arguments[record->parameter_count] = (program_argument){0};
    return record->parameter_count++;
}

static int add_scalar(tape *record, ir_type type, ir_scalar value) {
    int parameter = add_parameter(record, (tdl_dtype)type, TAPE_NONE, SCALAR_BYTES);
    record->arguments[parameter].scalar = value;
    return parameter;
}

static tape_term add_term(tape *record, int64_t value) {
    return (tape_term)(TAPE_PARAMETER_TERM + add_scalar(record, IR_I64, (ir_scalar){.i = value}));
}

/* The view's buffer is filled in when the tape runs. */
static int add_array(tape *record, graph_node *node, view part) {
    for (int axis = 0; axis < part.rank; axis++) {
        add_term(record, part.extents[axis]);
    }
    int parameter = add_parameter(record, part.dtype, part.rank, ARRAY_BYTES);
    record->view_nodes[record->view_count] = node;
    record->views[record->view_count] = part;
    record->arguments[parameter].array = &record->views[record->view_count++];
    return parameter;
}

static int64_t scalars_per_element(const tape_access *access) {
    return dtype_is_complex(access->dtype) ? 2 : 1;
}

static bool have_same_strides(const tape *record, const tape_access *first,
                              const tape_access *second) {
    bool same = scalars_per_element(first) == scalars_per_element(second);
    for (int axis = 0; same && axis < record->axis_count; axis++) {
        same = first->strides[axis] == second->strides[axis];
    }
    return same;
}

static bool is_small_stride(const tape *record, int64_t stride, int axis, int inner) {
    bool may_be_small = axis == record->unrolled_axis || axis == inner;
    return llabs(stride) <= 1 ||
           (may_be_small && llabs(stride) <= SMALL_STRIDE && loop_size(record) >= LONG_LOOP &&
            record->extents[inner] > SMALL_STRIDE);
}

static void bind_strides(tape *record, int index, int inner) {
    const tape_access *access = &record->accesses[index];
    tape_term *terms = record->access_forms[index].strides;
    for (int other = 0; other < index; other++) {
        if (have_same_strides(record, access, &record->accesses[other])) {
            memcpy(terms, record->access_forms[other].strides,
                   (size_t)record->axis_count * sizeof(tape_term));
            return;
        }
    }
    for (int axis = 0; axis < record->axis_count; axis++) {
        int64_t scalars = access->strides[axis] * scalars_per_element(access);
        terms[axis] = is_small_stride(record, access->strides[axis], axis, inner)
                          ? (tape_term)scalars
                          : add_term(record, scalars);
    }
}

/* Whether two accesses are the same, or are columns of one table of short rows. They then share an
 * array, which shows the target that they can share vectors too. */
static bool are_siblings(const tape *record, const tape_access *first, const tape_access *second,
                         int inner) {
    if (first->node != second->node || first->dtype != second->dtype ||
        !have_same_strides(record, first, second)) {
        return false;
    }
    int64_t size = dtype_size(first->dtype);
    int64_t distance = llabs(first->offset - second->offset);
    int64_t stride = first->strides[inner];
    return distance == 0 || (is_small_stride(record, stride, inner, inner) &&
                             distance < llabs(stride) * size && distance % size == 0);
}

/* Gives an access, and its later siblings, a flat array of scalars that spans their elements. */
static void bind_array(tape *record, int first, int inner) {
    const tape_access *access = &record->accesses[first];
    tdl_dtype scalar = (tdl_dtype)dtype_scalar(access->dtype);
    int64_t unit = dtype_size(scalar);
    int siblings[TAPE_ACCESSES];
    int count = 0;
    int64_t lowest = access->offset;
    int64_t highest = access->offset;
    for (int index = first; index < record->access_count; index++) {
        const tape_access *other = &record->accesses[index];
        if (record->access_forms[index].array == TAPE_NONE &&
            are_siblings(record, access, other, inner)) {
            siblings[count++] = index;
            lowest = other->offset < lowest ? other->offset : lowest;
            highest = other->offset > highest ? other->offset : highest;
        }
    }
    int64_t below = 0;
    int64_t above = 1;
    for (int axis = 0; axis < record->axis_count; axis++) {
        int64_t reach = access->strides[axis] * (record->extents[axis] - 1);
        *(reach < 0 ? &below : &above) += llabs(reach);
    }
    below *= scalars_per_element(access);
    above *= scalars_per_element(access);
    static const int64_t unit_stride = 1;
    int64_t *extent = &record->spans[first];
    *extent = below + (highest - lowest) / unit + above;
    view span = {NULL, lowest - below * unit, scalar, 1, extent, &unit_stride, false};
    int array = add_array(record, access->node, span);
    record->argument_bytes -= record->owner->device->is_checking ? 0 : SCALAR_BYTES;
    for (int number = 0; number < count; number++) {
        const tape_access *sibling = &record->accesses[siblings[number]];
        access_form *form = &record->access_forms[siblings[number]];
        int64_t shift = (sibling->offset - lowest) / unit;
        form->array = (int16_t)array;
        form->first = below > 0 ? add_term(record, below + shift) : (tape_term)shift;
        record->parameter_forms[array].is_written |= sibling->is_written;
        record->arguments[array].is_written |= sibling->is_written;
    }
}

static void bind_step(tape *record, tape_step *step) {
    if (step->kind == STEP_NUMBER) {
        ir_type type = dtype_scalar(step->dtype);
        step->parameter = (int16_t)add_scalar(record, type, record->numbers[step->slot][0]);
        if (dtype_is_complex(step->dtype)) {
            add_scalar(record, type, record->numbers[step->slot][1]);
        }
    } else if (step->kind == STEP_WHOLE) {
        const graph_edge *edge = record->wholes[step->slot];
        step->parameter = (int16_t)add_array(record, edge->source, edge->view);
    }
}

static void bind_arguments(tape *record, int inner) {
    for (int axis = 0; axis < record->loop_count; axis++) {
        int64_t extent = record->extents[axis];
        record->extent_terms[axis] =
            axis == record->unrolled_axis ? (tape_term)extent : add_term(record, extent);
    }
    for (int index = 0; index < record->step_count; index++) {
        bind_step(record, &record->steps[index]);
    }
    for (int index = 0; index < record->access_count; index++) {
        record->access_forms[index].array = TAPE_NONE;
        bind_strides(record, index, inner);
    }
    for (int index = 0; index < record->access_count; index++) {
        const tape_access *access = &record->accesses[index];
        if (!access->node) {
            record->access_forms[index].first = add_term(record, access->offset);
        } else if (record->access_forms[index].array == TAPE_NONE) {
            bind_array(record, index, inner);
        }
    }
}

bool tape_lay_out(tape *record) {
    record->unrolled_axis = TAPE_NONE;
    record->parameter_count = 0;
    record->view_count = 0;
    record->argument_bytes = 0;
    order_axes(record);
    merge_axes(record);
    if (record->loop_count == 0) {
        add_unit_axis(record);
    }
    bool moves = only_moves(record);
    record->is_plain_copy = moves && record->loop_count == 1 && rows_are_contiguous(record);
    if (record->is_plain_copy) {
        return true;
    }
    if (moves) {
        choose_units(record);
    }
    bind_arguments(record, choose_schedule(record));
    int limit = record->owner->device->driver->description.max_argument_bytes;
    limit = limit > 0 && limit < MOST_ARGUMENT_BYTES ? limit : MOST_ARGUMENT_BYTES;
    return record->argument_bytes <= limit - RESERVED_BYTES;
}

static tdl_status run_plain_copies(const tape *record) {
    device *driver = record->owner->device->driver;
    tdl_status status = TDL_OK;
    for (int index = 0; !status && index < record->step_count; index++) {
        const tape_step *step = &record->steps[index];
        if (step->kind != STEP_STORE) {
            continue;
        }
        const tape_access *to = &record->accesses[step->slot];
        const tape_access *from = &record->accesses[record->steps[step->inputs[0]].slot];
        if (to->node != from->node || to->offset != from->offset) {
            status = driver->operations->copy(
                driver, (device_pointer){to->node->buffer->handle, to->offset},
                (device_pointer){from->node->buffer->handle, from->offset},
                (size_t)record->extents[0] * (size_t)dtype_size(to->dtype));
        }
    }
    return status;
}

static char *append(char *end, const void *bytes, size_t count, size_t size) {
    memcpy(end, bytes, count * size);
    return end + count * size;
}

/* Writes the form over the words of the trace, which has ended. Returns how many it takes. */
static int write_key(tape *record) {
    const int16_t counts[] = {record->loop_count,      record->axis_count,    record->unrolled_axis,
                              record->any_order,       record->step_count,    record->access_count,
                              record->parameter_count, record->function_count};
    char *start = (char *)record->words;
    char *end = append(start, counts, 1, sizeof counts);
    end = append(end, &record->reduced_axes, 1, sizeof(uint64_t));
    end = append(end, record->steps, (size_t)record->step_count, sizeof(tape_step));
    for (int index = 0; index < record->function_count; index++) {
        end = append(end, &record->functions[index]->entry.id, 1, sizeof(uint64_t));
    }
    end = append(end, record->parameter_forms, (size_t)record->parameter_count,
                 sizeof(parameter_form));
    end = append(end, record->extent_terms, (size_t)record->loop_count, sizeof(tape_term));
    for (int index = 0; index < record->access_count; index++) {
        end = append(end, &record->access_forms[index], 2 + (size_t)record->axis_count,
                     sizeof(tape_term));
    }
    memset(end, 0, sizeof(uint64_t));
    return (int)((size_t)(end - start) / sizeof(uint64_t)) + 1;
}

tdl_status tape_run(tape *record) {
    if (record->is_plain_copy) {
        return run_plain_copies(record);
    }
    if (record->argument_bytes >= INT32_MAX / 2) {
        return error_set(TDL_ERROR_UNSUPPORTED, "an array operation has too many operands");
    }
    for (int index = 0; index < record->view_count; index++) {
        record->views[index].buffer = record->view_nodes[index]->buffer;
    }
    program_request request = {.build = tape_lower,
                               .context = record,
                               .key = (const uint64_t *)record->words,
                               .key_length = write_key(record),
                               .arguments = record->arguments,
                               .argument_count = record->parameter_count};
    return program_run(record->owner->device, &request);
}
