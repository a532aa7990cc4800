/* Masks, repeats, unique elements, scatters and histograms, against serial loops. */
#include "algorithms/samples.h"

#include <math.h>

static void masks_select_and_assign_at_every_edge(void **state) {
    (void)state;
    FOR_EACH_LENGTH(n) {
        number *values = random_list(n, 1, 999);
        number *flags = random_list(n, n % 5 == 0, n % 7 != 0 || n % 5 == 0);
        number *selected = list_of(n);
        number *assigned = list_of(n);
        int64_t count = 0;
        for (int64_t k = 0; k < n; k++) {
            assigned[k] = flags[k] ? count : values[k];
            selected[count] = values[k];
            count += flags[k] != 0;
        }
        tdl_array *x = array_of(TDL_F32, TDL_SHAPE(n), values);
        tdl_array *mask = array_of(TDL_BOOL, TDL_SHAPE(n), flags);
        assert_list(tdl_masked_select(x, mask), TDL_F32, TDL_SHAPE(count), selected);
        assert_ok(tdl_masked_assign(x, mask, counted(TDL_F32, TDL_SHAPE(count))));
        assert_list(x, TDL_F32, TDL_SHAPE(n), assigned);
    }
}

static void masks_cover_leading_axes(void **state) {
    (void)state;
    skip_where_slow();
    tdl_array *x = with_odd_strides(counted(TDL_I32, TDL_SHAPE(3, 2)));
    tdl_array *mask = VECTOR(TDL_BOOL, 1, 0, 1);
    assert_array(tdl_masked_select(x, mask), TDL_I32, TDL_SHAPE(2, 2), 0, 1, 4, 5);
    assert_ok(tdl_masked_assign(x, mask, VECTOR(TDL_I32, 0, 7)));
    assert_array(x, TDL_I32, TDL_SHAPE(3, 2), 0, 7, 2, 3, 0, 7);
    tdl_array *places[2];
    assert_ok(tdl_nonzero(x, places, 2));
    assert_array(places[0], TDL_I64, TDL_SHAPE(4), 0, 1, 1, 2);
    assert_array(places[1], TDL_I64, TDL_SHAPE(4), 1, 0, 1, 1);

    assert_refused(!tdl_masked_select(x, VECTOR(TDL_BOOL, 1, 0)), TDL_ERROR_INDEX, "(2)");
    assert_refused(!tdl_masked_select(x, x), TDL_ERROR_TYPE, "must be bool");
    assert_refused(tdl_masked_assign(x, mask, counted(TDL_I32, TDL_SHAPE(3, 2))), TDL_ERROR_VALUE,
                   "(2, 2)");
    assert_array(x, TDL_I32, TDL_SHAPE(3, 2), 0, 7, 2, 3, 0, 7);
}

static void elements_repeat(void **state) {
    (void)state;
    skip_where_slow();
    tdl_array *x = counted(TDL_I32, TDL_SHAPE(3, 2));
    assert_array(tdl_repeat(x, 2, 1), TDL_I32, TDL_SHAPE(3, 4), 0, 0, 1, 1, 2, 2, 3, 3, 4, 4, 5, 5);
    assert_array(tdl_repeat(x, VECTOR(TDL_I64, 2, 0, 1), 0), TDL_I32, TDL_SHAPE(3, 2), 0, 1, 0, 1,
                 4, 5);
    assert_int_equal(tdl_size(tdl_repeat(x, 0, 0)), 0);
    assert_refused(!tdl_repeat(x, VECTOR(TDL_I64, 2, -1, 1), 0), TDL_ERROR_VALUE, "negative: -1");
    assert_refused(!tdl_repeat(x, 1.5, 0), TDL_ERROR_TYPE, "integers");
    assert_refused(!tdl_repeat(x, INT64_MAX / 2, 0), TDL_ERROR_VALUE, "too many");
}

static void unique_elements_are_found(void **state) {
    (void)state;
    tdl_array *x = tdl_reshape(VECTOR(TDL_F32, 3, NAN, 0, 3, -0.0, NAN, -1, 3), TDL_SHAPE(2, 4));
    tdl_array *found[4];
    assert_ok(tdl_unique_all(x, &found[0], &found[1], &found[2], &found[3]));
    assert_array(found[0], TDL_F32, TDL_SHAPE(5), -1, 0, 3, NAN, NAN);
    assert_array(found[1], TDL_I64, TDL_SHAPE(5), 6, 2, 0, 1, 5);
    assert_array(found[2], TDL_I64, TDL_SHAPE(2, 4), 2, 3, 1, 2, 1, 4, 0, 2);
    assert_array(found[3], TDL_I64, TDL_SHAPE(5), 1, 2, 3, 1, 1);
    if (fixture_is_quick()) {
        assert_array(tdl_unique_values(VECTOR(TDL_BOOL, 1, 1)), TDL_BOOL, TDL_SHAPE(1), 1);
        assert_ok(tdl_unique_all(tdl_empty(here, TDL_I8, TDL_SHAPE(0, 3)), &found[0], &found[1],
                                 &found[2], &found[3]));
        assert_true(tdl_size(found[0]) == 0 && tdl_extent(found[2], 1) == 3 &&
                    tdl_size(found[3]) == 0);
    }
}

static number scattered(tdl_scatter_mode mode, number old, number value) {
    if (mode == TDL_SCATTER_ADD) {
        return old + value;
    }
    bool replaces =
        mode == TDL_SCATTER_ASSIGN || (creall(value) < creall(old)) == (mode == TDL_SCATTER_MIN);
    return replaces ? value : old;
}

/* Along the middle axis of [2, 9, inner]. */
static void check_scatter(tdl_dtype dtype, tdl_scatter_mode mode, int64_t inner, bool is_along) {
    const int64_t m = 35;
    number *target = random_list(2 * 9 * inner, -3, 3);
    number *values = random_list(2 * m * inner, -5, 5);
    number *indices = random_list(2 * m * inner, -4, 3);
    tdl_array *x = with_odd_strides(array_of(dtype, TDL_SHAPE(2, 9, inner), target));
    tdl_array *given = array_of(dtype, TDL_SHAPE(2, m, inner), values);
    assert_ok(is_along ? tdl_scatter_along_axis(x, array_of(TDL_I32, tdl_shape_of(given), indices),
                                                given, 1, mode)
                       : tdl_scatter(x, array_of(TDL_I64, TDL_SHAPE(m), indices), given, 1, mode));
    for (int64_t k = 0; k < 2 * m * inner; k++) {
        int64_t index = ((int64_t)creall(indices[is_along ? k : k / inner % m]) + 9) % 9;
        number *element = &target[(k / inner / m * 9 + index) * inner + k % inner];
        *element = scattered(mode, *element, values[k]);
    }
    assert_list(x, dtype, TDL_SHAPE(2, 9, inner), target);
}

static void scatters_match_a_serial_loop(void **state) {
    (void)state;
    for (tdl_scatter_mode mode = TDL_SCATTER_ASSIGN; mode <= TDL_SCATTER_MAX; mode++) {
        check_scatter(TDL_F32, mode, 3, mode % 2 == 0);
        if (fixture_is_quick()) {
            check_scatter(TDL_I8, mode, 1, mode % 2 == 1);
        }
    }
}

static void scatters_refuse_before_writing(void **state) {
    (void)state;
    skip_where_slow();
    tdl_array *x = counted(TDL_I64, TDL_SHAPE(4));
    assert_refused(tdl_scatter(x, VECTOR(TDL_I64, 0, 4), 9, 0, TDL_SCATTER_ASSIGN), TDL_ERROR_INDEX,
                   "index 4 is out of range for axis 0 of extent 4");
    assert_refused(tdl_scatter(x, VECTOR(TDL_I64, -5, 0), 9, 0, TDL_SCATTER_ADD), TDL_ERROR_INDEX,
                   "index -5");
    assert_refused(tdl_scatter(x, VECTOR(TDL_F32, 0), 9, 0, TDL_SCATTER_ADD), TDL_ERROR_TYPE,
                   "integers");
    assert_refused(tdl_scatter(x, VECTOR(TDL_I64, 0, 1), x, 0, TDL_SCATTER_ADD), TDL_ERROR_VALUE,
                   "does not broadcast");
    assert_refused(tdl_scatter(tdl_read_only(x), x, 1, 0, TDL_SCATTER_ADD), TDL_ERROR_VALUE,
                   "read-only");

    /* The target is its own indices and values, and an earlier expression keeps its meaning. */
    tdl_array *earlier = tdl_add(x, 10);
    assert_ok(tdl_scatter(x, tdl_flip(x, TDL_ALL_AXES), x, 0, TDL_SCATTER_ASSIGN));
    assert_array(x, TDL_I64, TDL_SHAPE(4), 3, 2, 1, 0);
    assert_array(earlier, TDL_I64, TDL_SHAPE(4), 10, 11, 12, 13);
}

static void bins_are_counted(void **state) {
    (void)state;
    const int64_t n = 1000;
    number *keys = random_list(n, 0, 50);
    number counts[60] = {0};
    number tens[5] = {0};
    for (int64_t k = 0; k < n; k++) {
        int key = (int)creall(keys[k]);
        counts[key] += 1;
        tens[key == 50 ? 4 : key / 10] += key;
    }
    tdl_array *x = array_of(TDL_F32, TDL_SHAPE(n), keys);
    assert_list(tdl_bincount(array_of(TDL_U8, TDL_SHAPE(n), keys), NULL, 60), TDL_I64,
                TDL_SHAPE(60), counts);
    assert_list(tdl_histogram(x, x, 5, 0, 50), TDL_F32, TDL_SHAPE(5), tens);
    tdl_array *some = VECTOR(TDL_F32, -1, 0, 0.5, 1, 10, 11, NAN);
    assert_array(tdl_histogram_edges(some, NULL, VECTOR(TDL_F32, 0, 1, 10)), TDL_I64, TDL_SHAPE(2),
                 2, 2);
    assert_refused(!tdl_bincount(VECTOR(TDL_I64, 1, -2), NULL, 0), TDL_ERROR_VALUE, "-2");
    assert_refused(!tdl_histogram(x, NULL, 4, 1, 1), TDL_ERROR_VALUE, "rising");
    assert_refused(!tdl_histogram_edges(x, NULL, VECTOR(TDL_F32, 1, 0)), TDL_ERROR_VALUE,
                   "ascending");
}

static void a_null_operand_keeps_its_cause(void **state) {
    (void)state;
    tdl_array *x = counted(TDL_I64, TDL_SHAPE(2));
    tdl_function *f = function_of("T plus<T>(T a, T b) { return a + b; }");
    tdl_array *none = tdl_index(x, 0, 77);
    tdl_array *found = x;
    bool flag = false;
    const bool failures[] = {
        !tdl_cumulative_sum(none, 0),
        !tdl_scan(NULL, x, 0, 0, false),
        !tdl_scan(f, x, 0, none, true),
        !tdl_reduce(f, x, TDL_ALL_AXES, none),
        !tdl_scan_by_key(f, none, x, 0, 0, false),
        tdl_reduce_by_key(f, x, none, 0, &found, NULL),
        !tdl_sort(none, 0, false),
        !tdl_sort_with(NULL, x, 0, false),
        tdl_sort_by_key(x, none, 0, false, &found, NULL),
        tdl_top_k(none, 1, 0, true, &found, NULL),
        !tdl_searchsorted(x, none, false),
        !tdl_isin(x, none, false),
        tdl_any_early(none, &flag),
        !tdl_masked_select(x, none),
        tdl_masked_assign(x, tdl_less(x, 1), none),
        tdl_nonzero(none, &found, 1),
        !tdl_repeat(x, none, 0),
        !tdl_unique_values(none),
        tdl_unique_inverse(none, NULL, &found),
        tdl_scatter(x, x, none, 0, TDL_SCATTER_ADD),
        tdl_scatter_along_axis(x, none, 1, 0, TDL_SCATTER_ADD),
        !tdl_bincount(none, NULL, 0),
        !tdl_histogram(none, NULL, 1, 0, 1),
        !tdl_histogram_edges(x, NULL, none),
        !tdl_interp(x, x, x, TDL_INTERP_LINEAR, none, 0),
        !tdl_interp_even(none, 0, 1, x, TDL_INTERP_LINEAR, 0, 0),
        !tdl_matmul(x, none),
        !tdl_tensordot(none, x, TDL_AXES(0), TDL_AXES(0)),
        !tdl_vecdot(x, none, 0),
    };
    for (size_t k = 0; k < LENGTH(failures); k++) {
        assert_refused(failures[k], TDL_ERROR_INDEX, "77");
    }
    assert_null(found);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        ALGORITHM_TEST(masks_select_and_assign_at_every_edge),
        ALGORITHM_TEST(masks_cover_leading_axes),
        ALGORITHM_TEST(elements_repeat),
        ALGORITHM_TEST(unique_elements_are_found),
        ALGORITHM_TEST(scatters_match_a_serial_loop),
        ALGORITHM_TEST(scatters_refuse_before_writing),
        ALGORITHM_TEST(a_null_operand_keeps_its_cause),
        ALGORITHM_TEST(bins_are_counted),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
