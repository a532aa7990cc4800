/* Fails the first, second, ... allocation of a job, which the linker routes through this file.
 * Each failure must be reported, leak nothing, and change no array but the one being assigned. */
#include "array/fixture.h"

#include <stdlib.h>

static int64_t allocations_left = -1;

static bool may_allocate(void) {
    if (allocations_left < 0) {
        return true;
    }
    return allocations_left-- > 0;
}

#define DECLARE_WRAPPED(name, ...)                                                                 \
    void *__real_##name(__VA_ARGS__);                                                              \
    void *__wrap_##name(__VA_ARGS__)

DECLARE_WRAPPED(malloc, size_t size);
DECLARE_WRAPPED(calloc, size_t count, size_t size);
DECLARE_WRAPPED(realloc, void *block, size_t size);

void *__wrap_malloc(size_t size) {
    return may_allocate() ? __real_malloc(size) : NULL;
}

void *__wrap_calloc(size_t count, size_t size) {
    return may_allocate() ? __real_calloc(count, size) : NULL;
}

void *__wrap_realloc(void *block, size_t size) {
    return may_allocate() ? __real_realloc(block, size) : NULL;
}

static tdl_status job(tdl_array *a, tdl_array *indices) {
    tdl_scope scope = tdl_scope_begin();
    tdl_array *padded = tdl_padv(a, TDL_SHAPE(0, 3), TDL_SHAPE(1, 0), TDL_PAD_WRAP, TDL_VALUE(0));
    tdl_array *corner = tdl_take(tdl_slice(padded, 0, 0, 2, 1), indices, 1);
    tdl_array *total = tdl_sum(tdl_tril(a, 0), TDL_ALL_AXES);
    tdl_array *value = tdl_add(tdl_roll(tdl_transpose(corner), 1, 0), total);
    return tdl_assign(a, tdl_scope_return(scope, value));
}

static void every_allocation_may_fail(void **state) {
    (void)state;
    const number assigned[] = {10, 12, 9, 11};
    int failures = 0;
    for (bool has_failed = true; has_failed; failures++) {
        tdl_scope scope = tdl_scope_begin();
        tdl_array *a = tdl_add(counted(TDL_I32, TDL_SHAPE(2, 2)), 1);
        tdl_array *earlier = tdl_mul(a, tdl_ones(here, TDL_I32, TDL_SHAPE(2, 1, 1)));
        tdl_array *indices = VECTOR(TDL_I32, 3, 4);
        allocations_left = failures;
        tdl_status status = job(a, indices);
        has_failed = allocations_left < 0;
        allocations_left = -1;
        if (status) {
            assert_int_equal(status, TDL_ERROR_MEMORY);
            /* The assignment takes several tasks, of which some may have run. */
            number *values = numbers_of(a);
            for (int place = 0; place < 4; place++) {
                assert_true(values[place] == place + 1 || values[place] == assigned[place]);
            }
            free(values);
        } else {
            check_array(a, TDL_I32, TDL_SHAPE(2, 2), assigned, __FILE__, __LINE__);
        }
        assert_array(earlier, TDL_I32, TDL_SHAPE(2, 2, 2), 1, 2, 3, 4, 1, 2, 3, 4);
        tdl_scope_end(scope);
    }
    assert_true(failures > 30);
}

int main(void) {
    const struct CMUnitTest tests[] = {ARRAY_TEST(every_allocation_may_fail)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
