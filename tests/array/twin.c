/* The eager model of arrays. */
#include "array/twin.h"

#include <stdlib.h>
#include <string.h>

typedef struct block {
    struct block *next;
    number bytes[];
} block;

static block *blocks;

static void *allocate(int64_t count, size_t size) {
    block *made = calloc(1, sizeof(block) + (size_t)count * size);
    made->next = blocks;
    blocks = made;
    return made->bytes;
}

void twin_forget_all(void) {
    while (blocks) {
        block *next = blocks->next;
        free(blocks);
        blocks = next;
    }
}

/* A twin whose cells are yet to be chosen. */
static twin shaped(tdl_array *array, tdl_dtype dtype, tdl_shape shape) {
    assert_ok(array ? TDL_OK : tdl_error_status());
    twin made = {array, dtype, shape.count, {0}, 1, NULL};
    for (int axis = 0; axis < shape.count; axis++) {
        made.extents[axis] = shape.extents[axis];
        made.size *= shape.extents[axis];
    }
    made.cells = allocate(made.size, sizeof(number *));
    return made;
}

/* A twin with cells of its own, which are 0. */
static twin fresh(tdl_array *array, tdl_dtype dtype, tdl_shape shape) {
    twin made = shaped(array, dtype, shape);
    number *values = allocate(made.size, sizeof(number));
    for (int64_t place = 0; place < made.size; place++) {
        made.cells[place] = &values[place];
    }
    return made;
}

static twin with_extent(twin of, int axis, int64_t extent) {
    of.extents[axis] = extent;
    return of;
}

static void find_index(const twin *of, int64_t place, int64_t *index) {
    for (int axis = of->rank - 1; axis >= 0; axis--) {
        index[axis] = place % of->extents[axis];
        place /= of->extents[axis];
    }
}

/* An axis of extent 1 takes any index. */
static int64_t place_of(const twin *of, const int64_t *index) {
    int64_t place = 0;
    for (int axis = 0; axis < of->rank; axis++) {
        place = place * of->extents[axis] + (of->extents[axis] == 1 ? 0 : index[axis]);
    }
    return place;
}

static number *cell(const twin *of, const int64_t *index) {
    return of->cells[place_of(of, index)];
}

#define FOR_EACH_PLACE(of)                                                                         \
    for (int64_t place = 0, index[TWIN_RANK] = {0};                                                \
         place < (of).size && (find_index(&(of), place, index), true); place++)

void check_twin(twin of, const char *file, int line) {
    number *values = allocate(of.size, sizeof(number));
    for (int64_t place = 0; place < of.size; place++) {
        values[place] = *of.cells[place];
    }
    check_array(of.array, of.dtype, twin_shape(&of), values, file, line);
}

/* Writes the elements into a larger array, every `step` places from `first`, on every axis. */
static tdl_array *spread_out(tdl_array *stored, int64_t first, int64_t step, bool is_lazy) {
    int rank = tdl_rank(stored);
    int64_t extents[TWIN_RANK];
    tdl_selector selectors[TWIN_RANK];
    for (int axis = 0; axis < rank; axis++) {
        int64_t end = first + tdl_extent(stored, axis) * step;
        extents[axis] = end + 1;
        selectors[axis] = (tdl_selector){TDL_SELECT_SLICE, first, end, step};
    }
    tdl_array *larger = counted(tdl_dtype_of(stored), (tdl_shape){rank, extents});
    assert_ok(tdl_assign(tdl_select(larger, selectors, (size_t)rank), stored));
    return tdl_select(is_lazy ? tdl_copy(larger) : larger, selectors, (size_t)rank);
}

static tdl_array *evaluated_copy(tdl_array *array) {
    tdl_array *copy = tdl_copy(array);
    assert_ok(tdl_eval(copy));
    return copy;
}

static tdl_array *rejoined(tdl_array *stored) {
    int64_t half = tdl_extent(stored, -1) / 2;
    tdl_array *parts[] = {evaluated_copy(tdl_slice(stored, -1, 0, half, 1)),
                          tdl_slice(stored, -1, half, TDL_END, 1)};
    return tdl_concat(parts, LENGTH(parts), -1);
}

static tdl_array *build_form(tdl_array *stored, twin_form form) {
    bool has_axis = tdl_rank(stored) > 0;
    switch (form) {
    case FORM_UNEVALUATED:
        return tdl_where(tdl_value_bool(true), stored, tdl_zeros_like(stored));
    case FORM_OFFSET:
        return spread_out(stored, 1, 1, false);
    case FORM_STRIDED:
        return spread_out(stored, 0, 2, false);
    case FORM_REVERSED:
        return tdl_flip(evaluated_copy(tdl_flip(stored, TDL_ALL_AXES)), TDL_ALL_AXES);
    case FORM_TRANSPOSED:
        return tdl_transpose(evaluated_copy(tdl_transpose(stored)));
    case FORM_UNEVALUATED_VIEW:
        return spread_out(stored, 1, 2, true);
    case FORM_JOINED:
        return has_axis ? rejoined(stored) : tdl_alias(stored);
    case FORM_BROADCAST:
        return has_axis ? tdl_broadcast_to(tdl_slice(stored, 0, 0, 1, 1), tdl_shape_of(stored))
                        : tdl_alias(stored);
    default:
        return tdl_alias(stored);
    }
}

tdl_array *in_form(tdl_array *stored, twin_form form) {
    tdl_scope scope = tdl_scope_begin();
    return tdl_scope_return(scope, build_form(stored, form));
}

twin twin_random(tdl_dtype dtype, tdl_shape shape, twin_form form) {
    twin made = fresh(tdl_ones(here, TDL_BOOL, shape), dtype, shape);
    tdl_free(made.array);
    for (int64_t place = 0; place < made.size; place++) {
        int64_t real = random_below(dtype == TDL_BOOL ? 2 : 7);
        *made.cells[place] = rounded_to(dtype, real + (random_below(5) - 2) * I);
    }
    tdl_array *stored = array_of(dtype, shape, made.size > 0 ? made.cells[0] : NULL);
    made.array = in_form(stored, form);
    tdl_free(stored);
    for (int64_t place = 0; form == FORM_BROADCAST && made.rank > 0 && place < made.size; place++) {
        made.cells[place] = made.cells[place % (made.size / made.extents[0])];
    }
    return made;
}

twin twin_range(tdl_dtype dtype, tdl_shape shape) {
    twin made = fresh(tdl_ones(here, TDL_BOOL, shape), dtype, shape);
    tdl_free(made.array);
    tdl_scope scope = tdl_scope_begin();
    tdl_array *range = tdl_astype(tdl_arange(here, TDL_I64, 0, made.size, 1), dtype);
    made.array = tdl_scope_return(scope, tdl_reshape(range, shape));
    for (int64_t place = 0; place < made.size; place++) {
        *made.cells[place] = rounded_to(dtype, place);
    }
    return made;
}

twin twin_slice(twin of, int axis, int64_t start, int64_t count, int64_t step) {
    int64_t stop = start + count * step;
    twin model = with_extent(of, axis, count);
    twin made = shaped(tdl_slice(of.array, axis, start, stop < 0 ? TDL_END : stop, step), of.dtype,
                       twin_shape(&model));
    FOR_EACH_PLACE(made) {
        index[axis] = start + index[axis] * step;
        made.cells[place] = cell(&of, index);
    }
    return made;
}

twin twin_index(twin of, int axis, int64_t index) {
    twin made = twin_slice(of, axis, index, 1, 1);
    tdl_free(made.array);
    made.array = tdl_index(of.array, axis, index % 2 ? index - of.extents[axis] : index);
    made.rank--;
    memmove(made.extents + axis, made.extents + axis + 1,
            (size_t)(made.rank - axis) * sizeof(int64_t));
    return made;
}

twin twin_permute(twin of, const int64_t *order) {
    twin model = of;
    for (int axis = 0; axis < of.rank; axis++) {
        model.extents[axis] = of.extents[order[axis]];
    }
    twin made = shaped(tdl_permute_dims(of.array, (tdl_axes){of.rank, order}), of.dtype,
                       twin_shape(&model));
    FOR_EACH_PLACE(made) {
        int64_t former[TWIN_RANK];
        for (int axis = 0; axis < of.rank; axis++) {
            former[order[axis]] = index[axis];
        }
        made.cells[place] = cell(&of, former);
    }
    return made;
}

twin twin_broadcast(twin of, tdl_shape shape) {
    twin made = shaped(tdl_broadcast_to(of.array, shape), of.dtype, shape);
    FOR_EACH_PLACE(made) {
        made.cells[place] = cell(&of, index + made.rank - of.rank);
    }
    return made;
}

static twin copied_to(tdl_array *array, twin of) {
    twin made = fresh(array, of.dtype, twin_shape(&of));
    for (int64_t place = 0; place < made.size; place++) {
        *made.cells[place] = *of.cells[place];
    }
    return made;
}

twin twin_copy(twin of) {
    return copied_to(tdl_copy(of.array), of);
}

twin twin_reshape(twin of, tdl_shape shape) {
    twin made = shaped(tdl_reshape(of.array, shape), of.dtype, shape);
    made.cells = of.cells;
    tdl_array *as_view = tdl_reshape_view(of.array, shape);
    tdl_free(as_view);
    return as_view ? made : copied_to(made.array, made);
}

static twin join(tdl_array *array, const twin *parts, int count, int axis) {
    twin model = with_extent(parts[0], axis, 0);
    for (int part = 0; part < count; part++) {
        model.extents[axis] += parts[part].extents[axis];
    }
    twin made = fresh(array, model.dtype, twin_shape(&model));
    FOR_EACH_PLACE(made) {
        const twin *part = parts;
        while (index[axis] >= part->extents[axis]) {
            index[axis] -= part++->extents[axis];
        }
        *made.cells[place] = *cell(part, index);
    }
    return made;
}

static tdl_array **arrays_of(const twin *parts, int count) {
    tdl_array **arrays = allocate(count, sizeof(tdl_array *));
    for (int part = 0; part < count; part++) {
        arrays[part] = parts[part].array;
    }
    return arrays;
}

twin twin_concat(const twin *parts, int count, int axis) {
    return join(tdl_concat(arrays_of(parts, count), (size_t)count, axis), parts, count, axis);
}

twin twin_stack(const twin *parts, int count, int axis) {
    twin *layers = allocate(count, sizeof(twin));
    for (int part = 0; part < count; part++) {
        layers[part] = with_extent(parts[part], axis, 1);
        for (int later = axis; later < parts[part].rank; later++) {
            layers[part].extents[later + 1] = parts[part].extents[later];
        }
        layers[part].rank++;
    }
    return join(tdl_stack(arrays_of(parts, count), (size_t)count, axis), layers, count, axis);
}

static int64_t wrapped(int64_t index, int64_t extent) {
    return (index % extent + extent) % extent;
}

twin twin_roll(twin of, int64_t shift, int axis) {
    twin made = fresh(tdl_roll(of.array, shift, axis), of.dtype, twin_shape(&of));
    FOR_EACH_PLACE(made) {
        index[axis] = wrapped(index[axis] - shift, of.extents[axis]);
        *made.cells[place] = *cell(&of, index);
    }
    return made;
}

twin twin_tile(twin of, int axis, int64_t times) {
    int64_t repetitions[TWIN_RANK] = {times, 1, 1, 1, 1, 1};
    twin model = with_extent(of, axis, of.extents[axis] * times);
    twin made = fresh(tdl_tile(of.array, (tdl_shape){of.rank - axis, repetitions}), of.dtype,
                      twin_shape(&model));
    FOR_EACH_PLACE(made) {
        index[axis] %= of.extents[axis];
        *made.cells[place] = *cell(&of, index);
    }
    return made;
}

static int64_t padded_index(int64_t index, int64_t extent, tdl_pad_mode mode) {
    if (mode == TDL_PAD_WRAP) {
        return wrapped(index, extent);
    }
    if (mode == TDL_PAD_REFLECT && extent > 1) {
        index = wrapped(index, 2 * extent - 2);
        return index < extent ? index : 2 * extent - 2 - index;
    }
    return index < 0 ? 0 : index < extent ? index : extent - 1;
}

twin twin_pad(twin of, int axis, int64_t before, int64_t after, tdl_pad_mode mode) {
    int64_t widths[2][TWIN_RANK] = {{0}};
    widths[0][axis] = before;
    widths[1][axis] = after;
    twin model = with_extent(of, axis, before + of.extents[axis] + after);
    twin made = fresh(tdl_padv(of.array, (tdl_shape){of.rank, widths[0]},
                               (tdl_shape){of.rank, widths[1]}, mode, TDL_VALUE(1)),
                      of.dtype, twin_shape(&model));
    FOR_EACH_PLACE(made) {
        int64_t inner = index[axis] - before;
        bool is_constant = mode == TDL_PAD_CONSTANT && (inner < 0 || inner >= of.extents[axis]);
        index[axis] = padded_index(inner, of.extents[axis], mode);
        *made.cells[place] = is_constant ? 1 : *cell(&of, index);
    }
    return made;
}

twin twin_take(twin of, int axis, int64_t count, bool is_along_axis) {
    twin model = with_extent(of, axis, count);
    twin indices = fresh(of.array, TDL_I32, is_along_axis ? twin_shape(&model) : TDL_SHAPE(count));
    for (int64_t place = 0; place < indices.size; place++) {
        *indices.cells[place] = random_below(2 * of.extents[axis]) - of.extents[axis];
    }
    tdl_array *list =
        array_of(TDL_I32, twin_shape(&indices), indices.size ? indices.cells[0] : NULL);
    twin made = fresh((is_along_axis ? tdl_take_along_axis : tdl_take)(of.array, list, axis),
                      of.dtype, twin_shape(&model));
    tdl_free(list);
    FOR_EACH_PLACE(made) {
        number given = *indices.cells[is_along_axis ? place : index[axis]];
        index[axis] = wrapped((int64_t)creall(given), of.extents[axis]);
        *made.cells[place] = *cell(&of, index);
    }
    return made;
}

twin twin_triangle(twin of, int64_t diagonal, bool is_lower) {
    twin made = copied_to((is_lower ? tdl_tril : tdl_triu)(of.array, diagonal), of);
    FOR_EACH_PLACE(made) {
        int64_t own = index[of.rank - 1] - index[of.rank - 2];
        if (is_lower ? own > diagonal : own < diagonal) {
            *made.cells[place] = 0;
        }
    }
    return made;
}

twin twin_combine(tdl_op op, twin first, twin second) {
    const tdl_value operands[] = {TDL_VALUE(first.array), TDL_VALUE(second.array)};
    twin made = fresh(tdl_elementwise(op, operands, 2), first.dtype, twin_shape(&first));
    FOR_EACH_PLACE(made) {
        number a = *first.cells[place];
        number b = *cell(&second, index + first.rank - second.rank);
        number larger = creall(a) > creall(b) ? a : b;
        number result = op == TDL_OP_ADD   ? a + b
                        : op == TDL_OP_SUB ? a - b
                        : op == TDL_OP_MUL ? a * b
                                           : larger;
        *made.cells[place] = rounded_to(made.dtype, result);
    }
    return made;
}

twin twin_add_number(twin of, int addend) {
    twin made = copied_to(tdl_add(addend, of.array), of);
    for (int64_t place = 0; place < made.size; place++) {
        *made.cells[place] = rounded_to(made.dtype, *made.cells[place] + addend);
    }
    return made;
}

typedef struct accumulator {
    number value;
    int64_t count;
    int64_t best;
} accumulator;

static void accumulate(tdl_aggregation kind, accumulator *total, number value) {
    bool is_min = kind == TDL_MIN || kind == TDL_ARGMIN;
    if (kind == TDL_SUM) {
        total->value += value;
    } else if (kind >= TDL_ANY) {
        total->value += value != 0;
    } else if (total->count == 0 || (is_min ? creall(value) < creall(total->value)
                                            : creall(value) > creall(total->value))) {
        total->value = value;
        total->best = total->count;
    }
    total->count++;
}

twin twin_reduce(tdl_aggregation kind, twin of, unsigned axes, bool keepdims) {
    int64_t list[TWIN_RANK];
    int count = 0;
    twin kept = of;
    twin model = {0};
    for (int axis = 0; axis < of.rank; axis++) {
        if (axes >> axis & 1) {
            list[count++] = axis % 2 ? axis - of.rank : axis;
            kept.extents[axis] = 1;
        }
        if (keepdims || !(axes >> axis & 1)) {
            model.extents[model.rank++] = kept.extents[axis];
        }
    }
    tdl_array *result = tdl_aggregate(kind, of.array, (tdl_axes){count, list}, keepdims,
                                      kind == TDL_SUM ? of.dtype : TDL_NO_DTYPE, 0);
    if (kind > TDL_MAX) {
        tdl_array *cast = tdl_astype(result, of.dtype);
        tdl_free(result);
        result = cast;
    }
    twin made = fresh(result, of.dtype, twin_shape(&model));
    accumulator *totals = allocate(made.size, sizeof(accumulator));
    FOR_EACH_PLACE(of) {
        accumulate(kind, &totals[place_of(&kept, index)], *of.cells[place]);
    }
    for (int64_t place = 0; place < made.size; place++) {
        accumulator total = totals[place];
        number value = kind == TDL_ARGMIN || kind == TDL_ARGMAX ? total.best
                       : kind == TDL_ANY                        ? total.value != 0
                       : kind == TDL_ALL                        ? total.value == total.count
                                                                : total.value;
        *made.cells[place] = rounded_to(of.dtype, value);
    }
    return made;
}

void twin_assign(twin target, twin value) {
    assert_ok(tdl_assign(target.array, value.array));
    twin before = copied_to(value.array, value);
    FOR_EACH_PLACE(target) {
        *target.cells[place] = *cell(&before, index + target.rank - value.rank);
    }
}
