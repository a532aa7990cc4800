/* Handles of stored arrays, and the copy between two views. */
#include "array/array.h"

#include "ir/builder.h"
#include "runtime/program.h"

tdl_array *array_from_view(const view *stored) {
    tdl_array *array = malloc(sizeof *array + 2 * sizeof(int64_t) * (size_t)stored->rank);
    if (!array) {
        error_out_of_memory();
        return NULL;
    }
    *array = (tdl_array){.device = runtime_retain(stored->buffer->device), .view = *stored};
    for (int axis = 0; axis < stored->rank; axis++) {
        array->axes[axis] = stored->extents[axis];
        array->axes[stored->rank + axis] = stored->strides[axis];
    }
    array->view.extents = array->axes;
    array->view.strides = array->axes + stored->rank;
    buffer_retain(stored->buffer);
    return array;
}

tdl_array *array_alias(tdl_array *array, bool is_read_only) {
    view stored = array->view;
    stored.is_read_only = is_read_only;
    return array_from_view(&stored);
}

void array_destroy(tdl_array *array) {
    buffer_release(array->view.buffer);
    runtime_release(array->device);
    free(array);
}

tdl_status array_store(tdl_array *array) {
    (void)array;
    return TDL_OK;
}

tdl_status array_prepare_write(const view *target) {
    (void)target;
    return TDL_OK;
}

bool array_is_writable(const tdl_array *array) {
    return !array->view.is_read_only && !view_is_broadcast(&array->view);
}

static ir_function *build_copy(program_builder *host, void *context) {
    const view *model = context;
    ir_builder *builder = ir_builder_create(host->memory, "copy");
    int parts = dtype_is_complex(model->dtype) ? 2 : 1;
    ir_op *range[] = {ir_integer(builder, IR_I64, 0), ir_parameter(builder, IR_I64)};
    ir_op *extents[] = {range[1], ir_integer(builder, IR_I64, 2)};
    ir_array declared = {.name = "to", .rank = parts, .writable = true};
    ir_op *to = ir_declare_array(builder, dtype_scalar(model->dtype), &declared, extents);
    declared = (ir_array){.name = "from", .rank = parts};
    ir_op *from = ir_declare_array(builder, dtype_scalar(model->dtype), &declared, extents);
    ir_begin_foreach(builder, &(ir_foreach){.axis_count = 1}, range);
    for (int part = 0; part < parts; part++) {
        ir_op *indices[] = {ir_argument(builder, 0), ir_integer(builder, IR_I64, part)};
        ir_store(builder, to, indices, ir_load(builder, from, indices));
    }
    ir_end(builder);
    return ir_builder_finish(builder);
}

tdl_status array_copy_view(const view *to, const view *from) {
    view sides[] = {*to, *from};
    const int64_t one = 1;
    for (int side = 0; side < 2 && to->rank == 0; side++) {
        sides[side].rank = 1;
        sides[side].extents = &one;
        sides[side].strides = &one;
    }
    uint64_t key = to->dtype;
    program_argument arguments[] = {{.scalar.i = view_size(to)},
                                    {.array = &sides[0], .is_written = true},
                                    {.array = &sides[1]}};
    return program_run(to->buffer->device,
                       &(program_request){build_copy, sides, &key, 1, arguments, 3, {0}});
}
