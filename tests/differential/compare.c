/* Runs a program on several devices with the same inputs, and compares all of their memory. */
#include "ir/scalar.h"
#include "program.h"
#include "random.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <treadle.h>

enum {
    GRID_AXES = 3,
    SCALAR_COUNT = 3
};

/* A grid is a view of a larger buffer, so a stray store shows as well. */
typedef struct grid_data {
    int rank;
    int64_t extents[GRID_AXES];
    int64_t strides[GRID_AXES];
    int64_t offset;
    int64_t size;
    char *initial;
    char *expected;
} grid_data;

typedef struct inputs {
    grid_data grids[PROGRAM_GRIDS];
    tdl_value scalars[SCALAR_COUNT];
} inputs;

static void choose_layout(uint64_t *random, const program_grid *grid, grid_data *data) {
    static const int orders[][GRID_AXES] = {{2, 1, 0}, {1, 0, 2}, {2, 0, 1}, {0, 1, 2}};
    bool is_plain = random_chance(random, 55);
    const int *fastest_first = is_plain ? orders[0] : RANDOM_PICK(random, orders);
    data->offset = is_plain ? 0 : random_below(random, 4);
    data->size = !is_plain && random_chance(random, 25) ? 2 : 1;
    for (int k = 0; k < GRID_AXES; k++) {
        int axis = fastest_first[k];
        if (axis >= data->rank) {
            continue;
        }
        data->strides[axis] = data->size;
        if (!is_plain && random_chance(random, 20)) {
            data->offset += (data->extents[axis] - 1) * data->size;
            data->strides[axis] = -data->size;
        } else if (!is_plain && grid->is_const && random_chance(random, 20)) {
            data->strides[axis] = 0;
        }
        data->size *= data->extents[axis] + (!is_plain && random_chance(random, 25));
    }
    data->size += 4;
}

static ir_scalar choose_element(uint64_t *random, const program_grid *grid) {
    static const double specials[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-41, 3e9, -1e19, 0.5};
    ir_type type = (ir_type)grid->dtype;
    int small = random_below(random, 21) - 8;
    if (grid->is_counter || (!ir_is_float(type) && random_chance(random, 85))) {
        return ir_scalar_convert(type, IR_I64, (ir_scalar){.i = small});
    }
    if (!ir_is_float(type)) {
        return ir_scalar_from_bits(type, random_next(random));
    }
    double value = random_chance(random, 4) ? RANDOM_PICK(random, specials) : small * 0.7;
    return ir_scalar_convert(type, IR_F64, (ir_scalar){.f64 = value});
}

static void choose_inputs(arena *memory, const program *subject, inputs *given) {
    uint64_t random = ~subject->seed;
    for (int index = 0; index < PROGRAM_GRIDS; index++) {
        const program_grid *grid = &subject->grids[index];
        grid_data *data = &given->grids[index];
        *data = (grid_data){.rank = grid->components ? 3 : 2,
                            .extents = {subject->height, subject->width, grid->components}};
        choose_layout(&random, grid, data);
        size_t size = tdl_dtype_size(grid->dtype);
        data->initial = arena_allocate(memory, (size_t)data->size, size);
        for (int64_t k = 0; k < data->size; k++) {
            ir_scalar_store((ir_type)grid->dtype, choose_element(&random, grid),
                            data->initial + k * size);
        }
    }
    given->scalars[0] = tdl_value_i32(random_below(&random, 8));
    given->scalars[1] = tdl_value_f32((float)random_below(&random, 20) * 0.3F - 2);
    given->scalars[2] = tdl_value_i64(random_below(&random, 200) - 50);
}

static tdl_status run(arena *memory, const program *subject, tdl_kernel *kernel,
                      const inputs *given, tdl_device *device, char *results[PROGRAM_GRIDS]) {
    tdl_array *buffers[PROGRAM_GRIDS];
    tdl_value arguments[PROGRAM_GRIDS + SCALAR_COUNT];
    tdl_scope scope = tdl_scope_begin();
    for (int index = 0; index < PROGRAM_GRIDS; index++) {
        const grid_data *data = &given->grids[index];
        buffers[index] = tdl_from_host(device, subject->grids[index].dtype, TDL_SHAPE(data->size),
                                       data->initial);
        arguments[index] = tdl_value_array(tdl_strided(
            buffers[index], (tdl_shape){data->rank, data->extents}, data->strides, data->offset));
    }
    memcpy(arguments + PROGRAM_GRIDS, given->scalars, sizeof given->scalars);
    tdl_status status = subject->is_raw ? tdl_launch_rawv(kernel, (tdl_shape){3, subject->groups},
                                                          (tdl_shape){3, subject->group_size},
                                                          arguments, COUNT_OF(arguments))
                                        : tdl_launchv(kernel, arguments, COUNT_OF(arguments));
    for (int index = 0; index < PROGRAM_GRIDS && status == TDL_OK; index++) {
        size_t bytes =
            (size_t)given->grids[index].size * tdl_dtype_size(subject->grids[index].dtype);
        results[index] = arena_allocate(memory, bytes, 1);
        status = tdl_read(buffers[index], results[index], bytes);
    }
    tdl_scope_end(scope);
    return status;
}

static bool is_nan(ir_type type, ir_scalar value) {
    return ir_is_float(type) && isnan(ir_scalar_convert(IR_F64, type, value).f64);
}

static bool grid_agrees(const program_grid *grid, const grid_data *data, const char *result,
                        text *report) {
    ir_type type = (ir_type)grid->dtype;
    for (int64_t k = 0; k < data->size; k++) {
        ir_scalar expected = ir_scalar_load(type, data->expected + k * ir_type_size(type));
        ir_scalar actual = ir_scalar_load(type, result + k * ir_type_size(type));
        if (expected.u != actual.u && !(is_nan(type, expected) && is_nan(type, actual))) {
            text_format(report, "element %" PRId64 " is ", k);
            ir_scalar_print(report, type, actual);
            text_append(report, ", not ");
            ir_scalar_print(report, type, expected);
            text_format(report,
                        ", in the buffer (offset %" PRId64 ", strides %" PRId64 ", %" PRId64
                        ", %" PRId64 ") of ",
                        data->offset, data->strides[0], data->strides[1], data->strides[2]);
            return false;
        }
    }
    return true;
}

static verdict compare_device(const program *subject, tdl_kernel *kernel, const inputs *given,
                              tdl_device *device, text *report) {
    char *results[PROGRAM_GRIDS];
    if (run(report->memory, subject, kernel, given, device, results) != TDL_OK) {
        text_format(report, "%s: %s\n", tdl_device_name(device), tdl_error());
        return DIFFERS;
    }
    for (int index = 0; index < PROGRAM_GRIDS; index++) {
        if (!grid_agrees(&subject->grids[index], &given->grids[index], results[index], report)) {
            text_format(report, "g%d on %s\n", index, tdl_device_name(device));
            return DIFFERS;
        }
    }
    return AGREES;
}

verdict program_compare(const program *subject, tdl_device *const *devices, int device_count,
                        text *report) {
    inputs given;
    char *expected[PROGRAM_GRIDS];
    choose_inputs(report->memory, subject, &given);
    tdl_module *module = tdl_module_parse("random.tdl", subject->source);
    tdl_kernel *kernel = module ? tdl_module_kernel(module, "test") : NULL;
    if (!kernel || run(report->memory, subject, kernel, &given, devices[0], expected) != TDL_OK) {
        text_format(report, "reference: %s\n", tdl_error());
        tdl_module_free(module);
        return INVALID;
    }
    for (int index = 0; index < PROGRAM_GRIDS; index++) {
        given.grids[index].expected = expected[index];
    }
    verdict result = AGREES;
    for (int k = 1; k < device_count; k++) {
        if (compare_device(subject, kernel, &given, devices[k], report) != AGREES) {
            result = DIFFERS;
        }
    }
    tdl_module_free(module);
    return result;
}
