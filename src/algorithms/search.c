/* Searches in sorted vectors, membership, and any and all that stop early. */
#include "algorithms/algorithm.h"

enum {
    /* Pieces grow, so the work is a small multiple of what had to be looked at. */
    FIRST_PIECE = 1 << 14,
    PIECE_GROWTH = 4
};

/* Brings both to their common type, as arrays. An integer that the other's type cannot hold is
 * compared in one that can. */
static tdl_status promote_both(const char *name, const tdl_value given[2], tdl_array *arrays[2]) {
    tdl_device *owner = operand_device(name, given, 2);
    if (!owner) {
        return tdl_error_status();
    }
    tdl_dtype dtype = promote_values(given, 2);
    for (int k = 0; k < 2; k++) {
        bool is_integer = given[k].kind == TDL_VALUE_INTEGER || given[k].kind == TDL_VALUE_UNSIGNED;
        if (is_integer && dtype_kind_of(dtype) == KIND_INTEGER &&
            promote_overflow(given[k], dtype)) {
            dtype = promote_pair(dtype, promote_values(&given[k], 1));
        }
    }
    for (int k = 0; k < 2; k++) {
        arrays[k] = given[k].kind == TDL_VALUE_ARRAY
                        ? algorithm_cast(given[k].as.array, dtype)
                        : tdl_fullv(owner, dtype, (tdl_shape){0}, given[k]);
    }
    return arrays[0] && arrays[1] ? TDL_OK : tdl_error_status();
}

static tdl_array *search(tdl_array *sorted, tdl_value queries, bool last, tdl_array *sorter) {
    const char *name = "searchsorted";
    if (algorithm_need_vector(name, "the sorted array", sorted) ||
        (sorter && algorithm_need_same_shape(name, "the array and its sorter", sorted, sorter))) {
        return NULL;
    }
    tdl_array *both[2];
    if (promote_both(
            name, (tdl_value[]){queries, TDL_VALUE(sorter ? tdl_take(sorted, sorter, 0) : sorted)},
            both)) {
        return NULL;
    }
    return tdl_map(algorithm_function(ALGORITHM_SEARCH, last ? "last_place" : "first_place"),
                   both[0], both[1]);
}

tdl_array *tdl_searchsortedv(tdl_array *sorted, tdl_value queries, bool last, tdl_array *sorter) {
    tdl_scope scope = tdl_scope_begin();
    return tdl_scope_return(scope, search(sorted, queries, last, sorter));
}

tdl_array *tdl_isinv(tdl_value elements, tdl_value choices, bool invert) {
    tdl_scope scope = tdl_scope_begin();
    tdl_array *both[2];
    tdl_array *found = NULL;
    if (!promote_both("isin", (tdl_value[]){elements, choices}, both)) {
        tdl_array *sorted = tdl_sort(algorithm_flatten(both[1]), 0, false);
        found = tdl_map(algorithm_function(ALGORITHM_SEARCH, "is_among"), both[0], sorted, invert);
    }
    return tdl_scope_return(scope, found);
}

/* The first axis whose slices are small, or else the longest. */
static int axis_to_cut(const view *array) {
    int longest = 0;
    for (int axis = 0; axis < array->rank; axis++) {
        if (view_size(array) / array->extents[axis] <= FIRST_PIECE) {
            return axis;
        }
        longest = array->extents[axis] > array->extents[longest] ? axis : longest;
    }
    return longest;
}

static tdl_status test_whole(tdl_array *array, bool is_any, bool *result) {
    return tdl_read(is_any ? tdl_any(array, TDL_ALL_AXES) : tdl_all(array, TDL_ALL_AXES), result,
                    sizeof *result);
}

static tdl_status test_in_pieces(tdl_array *array, bool is_any, bool *result) {
    int axis = axis_to_cut(&array->view);
    int64_t extent = array->view.extents[axis];
    int64_t stop = FIRST_PIECE / (tdl_size(array) / extent) + 1;
    tdl_status status = test_whole(tdl_slice(array, axis, 0, stop, 1), is_any, result);
    while (!status && stop < extent && *result != is_any) {
        int64_t start = stop;
        stop = stop < extent / PIECE_GROWTH ? stop * PIECE_GROWTH : extent;
        status = test_whole(tdl_slice(array, axis, start, stop, 1), is_any, result);
    }
    return status;
}

static tdl_status test_early(tdl_array *array, bool is_any, bool *result) {
    if (!operand_is_given(array)) {
        return tdl_error_status();
    }
    tdl_scope scope = tdl_scope_begin();
    tdl_status status = tdl_size(array) > FIRST_PIECE ? test_in_pieces(array, is_any, result)
                                                      : test_whole(array, is_any, result);
    tdl_scope_end(scope);
    return status;
}

tdl_status tdl_any_early(tdl_array *array, bool *result) {
    return test_early(array, true, result);
}

tdl_status tdl_all_early(tdl_array *array, bool *result) {
    return test_early(array, false, result);
}
