/* Runs each kernel of patterns.tdl between guard pages, at lengths that fill no whole vector, and
 * compares it with the reference device. An inactive lane that reads or writes would fault. */
#include "harness.h"

#include "ir/scalar.h"

#include <string.h>

static const int64_t lengths[] = {1, 7, 75, 1500, 11111};

typedef struct pattern_run {
    const char *kernel;
    tdl_dtype dtype;
    int64_t group_size[3]; /* 0 for a foreach. */
} pattern_run;

static void fill(void *to, tdl_dtype dtype, int64_t count, uint64_t seed) {
    for (int64_t i = 0; i < count; i++) {
        ir_scalar value = {.i = small_number(seed + (uint64_t)i)};
        ir_scalar_store((ir_type)dtype, ir_scalar_convert((ir_type)dtype, IR_I64, value),
                        (char *)to + (size_t)i * tdl_dtype_size(dtype));
    }
}

static void launch(tdl_device *owner, tdl_kernel *kernel, const pattern_run *run, int64_t length,
                   void *y, void *x) {
    tdl_array *output = tdl_wrap(owner, run->dtype, TDL_SHAPE(length), y, NULL);
    tdl_array *input = tdl_wrap(owner, run->dtype, TDL_SHAPE(length), x, NULL);
    int64_t items = run->group_size[0] * run->group_size[1] * run->group_size[2];
    ASSERT_OK(items ? tdl_launch_raw(kernel, TDL_SHAPE(length / items / 2 + 2),
                                     ((tdl_shape){3, run->group_size}), output, input)
                    : tdl_launch(kernel, output, input));
    tdl_free(output);
    tdl_free(input);
}

static void compare(tdl_device *cpu, tdl_device *reference, tdl_kernel *kernel,
                    const pattern_run *run, int64_t length, bool is_at_start) {
    size_t size = (size_t)length * tdl_dtype_size(run->dtype);
    guarded x = guarded_allocate(size, is_at_start);
    guarded found = guarded_allocate(size, is_at_start);
    guarded expected = guarded_allocate(size, is_at_start);
    fill(x.bytes, run->dtype, length, 0);
    fill(found.bytes, run->dtype, length, 1U << 20);
    fill(expected.bytes, run->dtype, length, 1U << 20);
    launch(reference, kernel, run, length, expected.bytes, x.bytes);
    launch(cpu, kernel, run, length, found.bytes, x.bytes);
    if (memcmp(found.bytes, expected.bytes, size) != 0) {
        fail_msg("%s differs on %s with %d elements of %s, in groups of %d by %d", run->kernel,
                 tdl_device_name(cpu), (int)length, tdl_dtype_name(run->dtype),
                 (int)run->group_size[0], (int)run->group_size[1]);
    }
    guarded_free(&x);
    guarded_free(&found);
    guarded_free(&expected);
}

static void compare_all(tdl_device *cpu, const pattern_run *runs, size_t count,
                        size_t lengths_used) {
    tdl_module *module = tdl_module_load(TREADLE_SOURCE_DIR "/tests/cpu/patterns.tdl");
    tdl_device *reference = tdl_device_open("reference");
    for (size_t i = 0; i < count; i++) {
        tdl_kernel *kernel = tdl_module_kernel(module, runs[i].kernel);
        for (size_t k = 0; k < lengths_used; k++) {
            compare(cpu, reference, kernel, &runs[i], lengths[k], false);
            compare(cpu, reference, kernel, &runs[i], lengths[k] / 2 + 1, true);
        }
    }
    tdl_device_close(reference);
    tdl_module_free(module);
}

static void check_loops(tdl_device *cpu) {
    static const char *const kernels[] = {"contiguous",          "reversed",
                                          "every_other",         "triples",
                                          "updated_in_place",    "neighbours_gathered",
                                          "clamped_and_wrapped", "scattered",
                                          "narrow_index",        "transposed",
                                          "transposed_twice",    "short_axes",
                                          "short_rows_apart",    "odd_short_axis",
                                          "local_array",         "wide_division",
                                          "exit_after_all_left", "short_rows",
                                          "clamped_lookup",      "flattened"};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        pattern_run runs[] = {{kernels[i], TDL_F32, {0}},
                              {kernels[i], i % 2 ? TDL_U8 : TDL_F64, {0}}};
        bool is_tiled = strncmp(kernels[i], "transposed", 10) == 0;
        compare_all(cpu, runs, COUNT_OF(runs), COUNT_OF(lengths) - !is_tiled);
    }
}

/* These take other instructions for each size of element. */
static void check_loops_of_each_size(tdl_device *cpu) {
    static const char *const kernels[] = {"records", "uneven_records",       "summed_in_streams",
                                          "widened", "stored_on_both_sides", "loop_that_is_lifted"};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        pattern_run runs[] = {{kernels[i], TDL_U8, {0}},
                              {kernels[i], TDL_I16, {0}},
                              {kernels[i], TDL_F32, {0}},
                              {kernels[i], TDL_F64, {0}}};
        compare_all(cpu, runs, COUNT_OF(runs), COUNT_OF(lengths));
    }
}

static void check_groups(tdl_device *cpu) {
    static const char *const kernels[] = {"raw_rotation",    "raw_late_return", "raw_collectives",
                                          "raw_grid_stride", "raw_bounds",      "raw_tree"};
    for (size_t i = 0; i < COUNT_OF(kernels); i++) {
        pattern_run runs[] = {{kernels[i], TDL_F32, {100, 1, 1}},
                              {kernels[i], TDL_I32, {4, 8, 2}},
                              {kernels[i], TDL_F64, {3, 5, 2}},
                              {kernels[i], TDL_F32, {14, 3, 1}},
                              {kernels[i], TDL_I32, {1, 1, 1}}};
        compare_all(cpu, runs, COUNT_OF(runs), strcmp(kernels[i], "raw_bounds") == 0 ? 4 : 3);
    }
}

static void loops_match_the_reference(void **state) {
    (void)state;
    on_each_variant(check_loops);
    on_each_variant(check_loops_of_each_size);
}

static void groups_match_the_reference(void **state) {
    (void)state;
    on_each_variant(check_groups);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(loops_match_the_reference),
                                       cmocka_unit_test(groups_match_the_reference)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
