/* tdl_save and tdl_load from C: views and misuse. tests/cli compares the format with NumPy's. */
#include <setjmp.h>
#include <stdarg.h>
#include <stdlib.h>
#include <string.h>
#include <treadle.h>
#include <unistd.h>

#include <cmocka.h>

typedef struct fixture {
    tdl_device *device;
    tdl_scope scope;
    char path[32];
} fixture;

static int set_up(void **state) {
    static fixture shared;
    shared = (fixture){tdl_device_open("reference"), tdl_scope_begin(), "/tmp/treadle-npy-XXXXXX"};
    *state = &shared;
    return close(mkstemp(shared.path));
}

static int tear_down(void **state) {
    fixture *shared = *state;
    tdl_scope_end(shared->scope);
    tdl_device_close(shared->device);
    return unlink(shared->path);
}

static void assert_saved_as(const fixture *shared, tdl_array *view, const int16_t expected[6]) {
    assert_int_equal(tdl_save(view, shared->path), TDL_OK);
    tdl_array *loaded = tdl_load(shared->device, shared->path);
    int16_t elements[6];
    assert_int_equal(tdl_read(loaded, elements, sizeof elements), TDL_OK);
    assert_int_equal(tdl_extent(loaded, 0), 3);
    assert_memory_equal(elements, expected, sizeof elements);
}

static void views_are_saved_in_row_major_order(void **state) {
    const fixture *shared = *state;
    int16_t memory[] = {0, 1, 2, 3, 4, 5, 6};
    const struct {
        int first;
        int64_t strides[2];
        int16_t expected[6];
    } views[] = {{1, {2, 1}, {1, 2, 3, 4, 5, 6}},
                 {0, {1, 3}, {0, 3, 1, 4, 2, 5}},
                 {5, {-2, -1}, {5, 4, 3, 2, 1, 0}},
                 {2, {0, 1}, {2, 3, 2, 3, 2, 3}}};
    for (size_t i = 0; i < sizeof views / sizeof views[0]; i++) {
        tdl_array *view = tdl_wrap(shared->device, TDL_I16, TDL_SHAPE(3, 2),
                                   memory + views[i].first, views[i].strides);
        assert_saved_as(shared, view, views[i].expected);
    }
}

static void a_refused_save_leaves_the_file(void **state) {
    const fixture *shared = *state;
    assert_int_equal(tdl_save(tdl_zeros(shared->device, TDL_U8, TDL_SHAPE(4)), shared->path), 0);
    tdl_array *halves = tdl_zeros(shared->device, TDL_BF16, TDL_SHAPE(2));
    assert_int_equal(tdl_save(halves, shared->path), TDL_ERROR_TYPE);
    assert_non_null(strstr(tdl_error(), "bf16"));
    assert_int_equal(tdl_size(tdl_load(shared->device, shared->path)), 4);
}

static void null_operands_keep_their_cause(void **state) {
    const fixture *shared = *state;
    tdl_array *missing = tdl_load(shared->device, "no such file.npy");
    assert_int_equal(tdl_save(missing, shared->path), TDL_ERROR_FILE);
    assert_non_null(strstr(tdl_error(), "no such file.npy"));

    assert_null(tdl_load(tdl_device_open("abacus"), "no such file.npy"));
    assert_non_null(strstr(tdl_error(), "abacus"));

    assert_null(tdl_load(shared->device, NULL));
    assert_int_equal(tdl_error_status(), TDL_ERROR_VALUE);
    tdl_array *number = tdl_zeros(shared->device, TDL_F32, TDL_SHAPE());
    assert_int_equal(tdl_save(number, NULL), TDL_ERROR_VALUE);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(views_are_saved_in_row_major_order),
        cmocka_unit_test(a_refused_save_leaves_the_file),
        cmocka_unit_test(null_operands_keep_their_cause),
    };
    return cmocka_run_group_tests(tests, set_up, tear_down);
}
