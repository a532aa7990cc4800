/* Launches that are large enough to be shared out: reductions, atomics, and streamed output. */
#include "harness.h"

#include "device/cpu/cpu_device.h"
#include "runtime/runtime.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static const char source[] =
    "kernel tally(i32 counts[m], f32 least[m], f64 &total, const i32 keys[n]) {\n"
    "    foreach (i : n) {\n"
    "        atomic_add(counts[keys[i]], 1);\n"
    "        if (i % 3 == 0) atomic_min(least[keys[i]], f32(i));\n"
    "        atomic_add(total, f64(keys[i]));\n"
    "    }\n"
    "}\n"
    "kernel append(i32 list[n], i32 &count, const i32 keys[n]) {\n"
    "    foreach (i : n) if (keys[i] == 3) list[atomic_add(count, 1)] = i32(i);\n"
    "}\n"
    "kernel ramp(f32 y[h, w]) { foreach (i : h, j : w) y[i, j] = f32(i * w + j); }\n";

static int32_t *small_numbers(int64_t count) {
    int32_t *numbers = malloc((size_t)count * sizeof *numbers + 1);
    for (int64_t i = 0; i < count; i++) {
        numbers[i] = small_number((uint64_t)i);
    }
    return numbers;
}

/* Sums a view of three axes, whose rows do not touch, over the axes in the bits of `reduced`. */
static void check_sum(tdl_device *cpu, const int64_t extents[3], unsigned reduced) {
    int64_t strides[3] = {(extents[1] + 1) * (extents[2] + 1), extents[2] + 1, 1};
    int32_t *x = small_numbers(extents[0] * strides[0]);
    int64_t axes[3];
    int64_t result_strides[3];
    int64_t results = 1;
    int axis_count = 0;
    for (int axis = 2; axis >= 0; axis--) {
        bool is_reduced = reduced >> axis & 1;
        axes[axis_count] = axis;
        axis_count += is_reduced;
        result_strides[axis] = is_reduced ? 0 : results;
        results *= is_reduced ? 1 : extents[axis];
    }
    int64_t *expected = calloc((size_t)results + 1, sizeof *expected);
    int64_t *found = calloc((size_t)results + 1, sizeof *found);
    for (int64_t at = 0; at < extents[0] * extents[1] * extents[2]; at++) {
        int64_t i = at / extents[2] / extents[1];
        int64_t j = at / extents[2] % extents[1];
        int64_t k = at % extents[2];
        expected[i * result_strides[0] + j * result_strides[1] + k * result_strides[2]] +=
            x[i * strides[0] + j * strides[1] + k];
    }
    tdl_array *view = tdl_wrap(cpu, TDL_I32, (tdl_shape){3, extents}, x, strides);
    ASSERT_OK(tdl_read(tdl_sum(view, (tdl_axes){axis_count, axes}), found,
                       (size_t)results * sizeof *found));
    assert_memory_equal(found, expected, (size_t)results * sizeof *found);
    tdl_free(view);
    free(x);
    free(expected);
    free(found);
}

static void check_sums(tdl_device *cpu) {
    static const int64_t shapes[][3] = {
        {3, 5, 20011}, {301, 70, 19}, {9, 2100, 3}, {5, 0, 40}, {3, 183, 2051}};
    ASSERT_OK(tdl_device_set(cpu, TDL_THREADS, 3));
    for (size_t i = 0; i < COUNT_OF(shapes); i++) {
        for (unsigned reduced = 1; reduced < 8; reduced++) {
            check_sum(cpu, shapes[i], reduced);
        }
    }
}

static void sums_over_any_axes_are_right(void **state) {
    (void)state;
    on_each_variant(check_sums);
}

/* A running f32 sum of these terms is out by a thousand times the tolerance. */
static void check_accuracy_and_order(tdl_device *cpu) {
    enum {
        LONG = 200000,
        SHORT = 10
    };
    float *x = malloc(sizeof(float) * LONG * SHORT);
    for (int i = 0; i < LONG * SHORT; i++) {
        x[i] = 0.1F + (float)small_number((uint64_t)i) * 1e-4F;
    }
    for (int axis = 0; axis < 2; axis++) {
        tdl_array *matrix =
            tdl_wrap(cpu, TDL_F32, axis ? TDL_SHAPE(SHORT, LONG) : TDL_SHAPE(LONG, SHORT), x, NULL);
        float sums[2][SHORT];
        for (int run = 0; run < 2; run++) {
            ASSERT_OK(tdl_device_set(cpu, TDL_THREADS, run ? 5 : 1));
            ASSERT_OK(tdl_read(tdl_sum(matrix, TDL_AXES(axis)), sums[run], sizeof sums[run]));
        }
        assert_memory_equal(sums[0], sums[1], sizeof sums[0]);
        double exact = 0;
        for (int i = 0; i < LONG; i++) {
            exact += x[axis ? i : i * SHORT];
        }
        assert_true(fabs(sums[0][0] - exact) < 5e-7 * exact);
        tdl_free(matrix);
    }
    free(x);
}

static void float_sums_are_pairwise_and_ignore_the_thread_count(void **state) {
    (void)state;
    on_each_variant(check_accuracy_and_order);
}

enum {
    KEYS = 300000,
    BINS = 16
};

static void check_tally(tdl_device *cpu, tdl_module *module, const int32_t *keys,
                        tdl_array *input) {
    /* The counts are every other element, backwards. */
    int32_t counts[2 * BINS];
    int32_t expected_counts[2 * BINS];
    float least[BINS];
    float expected_least[BINS];
    double total = 0.5;
    double expected_total = total;
    for (int i = 0; i < 2 * BINS; i++) {
        counts[i] = expected_counts[i] = i;
        least[i / 2] = expected_least[i / 2] = 40;
    }
    for (int i = 0; i < KEYS; i++) {
        expected_counts[2 * BINS - 1 - 2 * keys[i]]++;
        expected_least[keys[i]] = fminf(expected_least[keys[i]], i % 3 ? 40 : (float)i);
        expected_total += keys[i];
    }
    ASSERT_OK(
        tdl_launch(tdl_module_kernel(module, "tally"),
                   tdl_wrap(cpu, TDL_I32, TDL_SHAPE(BINS), &counts[2 * BINS - 1], (int64_t[]){-2}),
                   tdl_wrap(cpu, TDL_F32, TDL_SHAPE(BINS), least, NULL), &total, input));
    assert_memory_equal(counts, expected_counts, sizeof counts);
    assert_memory_equal(least, expected_least, sizeof least);
    assert_true(total == expected_total);
}

static void check_append(tdl_device *cpu, tdl_module *module, int32_t *keys, tdl_array *input) {
    int32_t *list = calloc(KEYS, sizeof *list);
    int32_t count = 0;
    ASSERT_OK(tdl_launch(tdl_module_kernel(module, "append"),
                         tdl_wrap(cpu, TDL_I32, TDL_SHAPE(KEYS), list, NULL), &count, input));
    for (int i = 0; i < count; i++) {
        assert_int_equal(keys[list[i]], 3);
        keys[list[i]] = 4;
    }
    for (int i = 0; i < KEYS; i++) {
        assert_int_not_equal(keys[i], 3);
    }
    free(list);
}

static void check_atomics(tdl_device *cpu) {
    tdl_module *module = tdl_module_parse("atomics.tdl", source);
    for (int threads = 1; threads <= 4; threads += 3) {
        ASSERT_OK(tdl_device_set(cpu, TDL_THREADS, threads));
        int32_t *keys = small_numbers(KEYS);
        tdl_array *input = tdl_wrap(cpu, TDL_I32, TDL_SHAPE(KEYS), keys, NULL);
        check_tally(cpu, module, keys, input);
        check_append(cpu, module, keys, input);
        free(keys);
    }
    tdl_module_free(module);
}

static void atomics_lose_no_update(void **state) {
    (void)state;
    on_each_variant(check_atomics);
}

static void check_streaming(tdl_device *cpu) {
    enum {
        HEIGHT = 37,
        WIDTH = 3001
    };
    ((cpu_device *)cpu->driver)->last_cache_bytes = 0;
    tdl_module *module = tdl_module_parse("ramp.tdl", source);
    guarded y = guarded_allocate(sizeof(float) * HEIGHT * WIDTH, false);
    ASSERT_OK(tdl_launch(tdl_module_kernel(module, "ramp"),
                         tdl_wrap(cpu, TDL_F32, TDL_SHAPE(HEIGHT, WIDTH), y.bytes, NULL)));
    for (int i = 0; i < HEIGHT * WIDTH; i++) {
        assert_true(((float *)y.bytes)[i] == (float)i);
    }
    guarded_free(&y);
    tdl_module_free(module);
}

static void streamed_rows_of_any_alignment_are_whole(void **state) {
    (void)state;
    on_each_variant(check_streaming);
}

static void few_threads_count_on_a_share_of_a_large_cache(void **state) {
    (void)state;
    const double mebibyte = 1 << 20;
    assert_true(cpu_usable_cache(260 * mebibyte, 2) == 32 * mebibyte);
    assert_true(cpu_usable_cache(260 * mebibyte, 16) == 64 * mebibyte);
    assert_true(cpu_usable_cache(260 * mebibyte, 96) == 260 * mebibyte);
    assert_true(cpu_usable_cache(8 * mebibyte, 16) == 8 * mebibyte);
}

static void perf_is_told_the_names_of_tasks(void **state) {
    (void)state;
    char path[64];
    (void)snprintf(path, sizeof path, "/tmp/perf-%ld.map", (long)getpid());
    (void)remove(path);
    on_each_variant(check_streaming);
    assert_int_not_equal(access(path, F_OK), 0);
    setenv("TREADLE_PERF", "1", 1);
    on_each_variant(check_streaming);
    unsetenv("TREADLE_PERF");
    char line[256] = "";
    FILE *map = fopen(path, "r");
    assert_non_null(map);
    assert_non_null(fgets(line, sizeof line, map));
    (void)fclose(map);
    (void)remove(path);
    assert_non_null(strstr(line, "ramp"));
}

static void unknown_variants_and_damaged_images_are_refused(void **state) {
    (void)state;
    assert_null(tdl_device_open("cpu:avx3"));
    assert_non_null(strstr(tdl_error(), "avx512, avx2, sse4 or neon"));
    device *cpu = NULL;
    device_code *code = NULL;
    ASSERT_OK(cpu_device_open(NULL, &cpu));
    cpu_image truncated = {.magic = CPU_IMAGE_MAGIC, .code_size = 100};
    assert_int_equal(cpu->operations->load(cpu, &truncated, sizeof truncated, "task", &code),
                     TDL_ERROR_INTERNAL);
    cpu->operations->close(cpu);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sums_over_any_axes_are_right),
        cmocka_unit_test(float_sums_are_pairwise_and_ignore_the_thread_count),
        cmocka_unit_test(atomics_lose_no_update),
        cmocka_unit_test(streamed_rows_of_any_alignment_are_whole),
        cmocka_unit_test(few_threads_count_on_a_share_of_a_large_cache),
        cmocka_unit_test(perf_is_told_the_names_of_tasks),
        cmocka_unit_test(unknown_variants_and_damaged_images_are_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
