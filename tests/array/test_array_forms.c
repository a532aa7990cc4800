/* Each view, rearrangement and reduction on the same data in each form, against the eager model. */
#include "array/twin.h"

enum {
    OPERATION_COUNT = 26
};

/* `x` has the shape (rows, 4, 5). */
static twin operate(int operation, twin x) {
    int64_t rows = x.extents[0];
    bool has_order = x.dtype < TDL_C64 && rows > 0;
    const twin parts[] = {x, twin_copy(x), twin_slice(x, 2, 4, 5, -1)};
    switch (operation) {
    case 0:
        return twin_slice(twin_slice(x, 2, 4, 3, -2), 2, 1, 2, 1);
    case 1:
        return twin_index(twin_index(x, 1, 3), 1, 2);
    case 2:
        return twin_copy(twin_reshape(twin_slice(x, 1, 1, 2, 1), TDL_SHAPE(5, 2 * rows)));
    case 3:
        return twin_copy(twin_permute(x, (const int64_t[]){2, 0, 1}));
    case 4:
        return twin_copy(twin_broadcast(x, TDL_SHAPE(2, rows, 4, 5)));
    case 5:
    case 6:
    case 7:
        return twin_concat(parts, LENGTH(parts), operation - 5);
    case 8:
        return twin_stack(parts, LENGTH(parts), 3);
    case 9:
        return twin_roll(twin_roll(x, -7, 2), 1, 1);
    case 10:
        return twin_tile(x, 1, 3);
    case 11:
    case 12:
    case 13:
    case 14:
        return twin_pad(x, 1, 9, 2, TDL_PAD_CONSTANT + operation - 11);
    case 15:
        return twin_take(x, 1, 7, false);
    case 16:
        return twin_take(x, 2, 3, true);
    case 17:
        return twin_triangle(twin_triangle(x, 1, true), -1, false);
    case 18:
        return twin_reduce(TDL_SUM, x, 5, false);
    case 19:
        return twin_reduce(has_order ? TDL_MIN : TDL_SUM, x, 2, true);
    case 20:
        return twin_reduce(has_order ? TDL_ARGMAX : TDL_ANY, x, 3, false);
    case 21:
        return twin_reduce(has_order ? TDL_ARGMIN : TDL_ALL, x, 7, false);
    case 22:
        return twin_reduce(TDL_COUNT_NONZERO, x, 4, false);
    case 23:
        return twin_combine(TDL_OP_MUL, x, twin_slice(x, 1, 2, 1, 1));
    case 24:
        twin_assign(twin_slice(parts[1], 2, 0, 3, 2), twin_slice(x, 2, 1, 3, 1));
        return parts[1];
    default:
        if (tdl_is_writable(x.array)) {
            twin_assign(twin_slice(x, 1, 1, 3, 1), twin_slice(x, 1, 0, 3, 1));
        }
        return x;
    }
}

static void check_operation(int operation, tdl_dtype dtype, int64_t rows, twin_form form) {
    tdl_scope scope = tdl_scope_begin();
    random_seed(7);
    assert_twin(operate(operation, twin_random(dtype, TDL_SHAPE(rows, 4, 5), form)));
    tdl_scope_end(scope);
    twin_forget_all();
}

static void every_operation_takes_every_form(void **state) {
    (void)state;
    for (twin_form form = 0; form < FORM_COUNT; form++) {
        for (int operation = 0; operation < OPERATION_COUNT; operation++) {
            if (fixture_chooses(70)) {
                check_operation(operation, TDL_F32, 3, form);
            }
        }
    }
}

static void every_operation_takes_every_type(void **state) {
    (void)state;
    for (tdl_dtype dtype = TDL_BOOL; dtype <= TDL_C128; dtype++) {
        for (int operation = 0; operation < OPERATION_COUNT; operation++) {
            bool is_due = fixture_is("reference") || (operation + (int)dtype) % 7 == 0;
            if (is_due) {
                check_operation(operation, dtype, 3, FORM_STORED);
            }
        }
    }
}

static void every_operation_takes_an_empty_array(void **state) {
    (void)state;
    for (int operation = 0; operation < OPERATION_COUNT; operation++) {
        check_operation(operation, TDL_F32, 0, FORM_STORED);
        check_operation(operation, TDL_F32, 0, FORM_UNEVALUATED);
    }
}

static void rank_0_arrays_are_arrays(void **state) {
    (void)state;
    for (twin_form form = FORM_STORED; form <= FORM_UNEVALUATED; form++) {
        twin x = twin_random(TDL_I32, (tdl_shape){0}, form);
        assert_twin(twin_stack((const twin[]){x, twin_add_number(x, 3)}, 2, 0));
        assert_twin(twin_reduce(TDL_SUM, x, 0, false));
        assert_twin(twin_reduce(TDL_ARGMAX, x, 0, true));
        assert_twin(twin_reshape(x, TDL_SHAPE(1, 1)));
        twin_assign(x, twin_add_number(x, 1));
        assert_twin(x);
    }
    twin_forget_all();
}

/* Long axes beside short ones, which are unrolled, moved in wide units, or tiled. */
static void short_rows_and_tiles(void **state) {
    (void)state;
    static const tdl_dtype dtypes[] = {TDL_U8, TDL_F32, TDL_C64, TDL_C128};
    static const int64_t widths[] = {1, 3, 4, 8, 24, 32};
    const int64_t swap[] = {1, 0};
    for (size_t type = 0; type < LENGTH(dtypes); type++) {
        for (size_t width = 0; width < LENGTH(widths); width++) {
            if (fixture_is_quick() ? (type + width) % 2 != 0 : type != 0 || width != 2) {
                continue;
            }
            tdl_scope scope = tdl_scope_begin();
            twin x = twin_random(dtypes[type], TDL_SHAPE(1031, widths[width]), FORM_STORED);
            twin y = twin_random(dtypes[type], twin_shape(&x), FORM_OFFSET);
            twin z = twin_random(dtypes[type], twin_shape(&x), FORM_STORED);
            assert_twin(twin_concat((const twin[]){x, z, x, z}, 4, 1));
            assert_twin(twin_concat((const twin[]){twin_add_number(x, 1), y}, 2, 1));
            twin across = twin_copy(twin_permute(x, swap));
            assert_twin(across);
            assert_twin(twin_copy(twin_permute(across, swap)));
            assert_twin(twin_reduce(TDL_SUM, x, 1, false));
            assert_twin(twin_reduce(dtypes[type] < TDL_C64 ? TDL_ARGMAX : TDL_SUM, y, 2, false));
            tdl_scope_end(scope);
            twin_forget_all();
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        EVERY_DEVICE_TEST(every_operation_takes_every_form),
        ARRAY_TEST(every_operation_takes_every_type),
        ARRAY_TEST(every_operation_takes_an_empty_array),
        ARRAY_TEST(rank_0_arrays_are_arrays),
        EVERY_DEVICE_TEST(short_rows_and_tiles),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
