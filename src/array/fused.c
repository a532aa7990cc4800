/* Fuses an expression into a kernel. The expression is recorded on a tape whose axes are those of
 * the kernel's parameter. In the kernel's IR, the tape's parameters then take that parameter's
 * place, and the tape's steps the place of each load from it. */
#include "array/fused.h"

#include "array/lower.h"
#include "array/operand.h"
#include "ir/rewrite.h"
#include "runtime/binding.h"

#include <stdlib.h>
#include <string.h>

typedef struct fusion {
    binding bound;
    int parameter;
    tdl_array *input;
    tape *record;
    program_request plain; /* The kernel's own request. */
    int place;             /* Of the input among its arguments. */
    const ir_op *replaced;
    program_builder *program;
    lowering *expression;
} fusion;

static bool replace_input(ir_rewriter *rewriter, ir_op *op) {
    fusion *work = rewriter->context;
    if (op == work->replaced) {
        work->expression = lower_begin(work->record, rewriter->builder, work->program);
        return true;
    }
    if (op->opcode != IR_LOAD || op->operands[0] != work->replaced) {
        return false;
    }
    ir_op *indices[IR_MAX_RANK];
    for (int axis = 0; axis + 1 < op->operand_count; axis++) {
        indices[axis] = ir_mapped(rewriter, op->operands[axis + 1]);
    }
    element value = lower_value_at(work->expression, indices);
    if (value.imaginary) {
        ir_op *part = ir_convert(rewriter->builder, IR_BOOL, indices[op->operand_count - 2]);
        value.real = ir_select(rewriter->builder, part, value.imaginary, value.real);
    }
    ir_map(rewriter, op, value.real);
    return true;
}

static ir_function *build_fused(program_builder *program, void *context) {
    fusion *work = context;
    ir_function *kernel = work->plain.build(program, work->plain.context);
    work->program = program;
    work->replaced = kernel->parameters[work->place];
    ir_rewriter *rewriter = ir_rewriter_create(program->memory, kernel, replace_input, work);
    ir_rewrite_region(rewriter, ir_root_region(kernel));
    operand_list order = {0};
    for (int index = 0; index < kernel->parameter_count; index++) {
        if (index != work->place) {
            LIST_PUSH(program->memory, &order, ir_mapped(rewriter, kernel->parameters[index]));
            continue;
        }
        for (int own = 0; own < work->record->parameter_count; own++) {
            LIST_PUSH(program->memory, &order, work->expression->parameters[own]);
        }
    }
    ir_order_parameters(rewriter->builder, order.items);
    return ir_builder_finish(rewriter->builder);
}

static void *append(void *end, const void *items, int count, size_t size) {
    memcpy(end, items, (size_t)count * size);
    return (char *)end + (size_t)count * size;
}

static tdl_status run_fused(fusion *work) {
    tdl_device *owner = work->input->device;
    const program_request *plain = &work->plain;
    program_request traced;
    if (kernel_request(&work->bound, false, &owner->workspace, &work->plain) ||
        tape_request(work->record, &traced)) {
        return tdl_error_status();
    }
    while (plain->arguments[work->place].array != &work->input->view) {
        work->place++;
    }
    program_request request = *plain;
    request.build = build_fused;
    request.context = work;
    request.argument_count += traced.argument_count - 1;
    request.key_length += traced.key_length + 1;
    program_argument *arguments = malloc((size_t)request.argument_count * sizeof *arguments +
                                         (size_t)request.key_length * sizeof(uint64_t));
    if (!arguments) {
        return error_out_of_memory();
    }
    int later = plain->argument_count - work->place - 1;
    void *end = append(arguments, plain->arguments, work->place, sizeof *arguments);
    end = append(end, traced.arguments, traced.argument_count, sizeof *arguments);
    end = append(end, plain->arguments + work->place + 1, later, sizeof *arguments);
    request.arguments = arguments;
    request.key = end;
    end = append(end, &(uint64_t){(uint64_t)work->place}, 1, sizeof(uint64_t));
    end = append(end, plain->key, plain->key_length, sizeof(uint64_t));
    append(end, traced.key, traced.key_length, sizeof(uint64_t));
    tdl_status status = program_run(owner, &request);
    free(arguments);
    return status;
}

/* Sets `work->record` if the input can be fused, once the barriers under it are evaluated. */
static tdl_status record_input(fusion *work) {
    graph_node *node = work->input->node;
    while (graph_is_lazy(node) && !node->is_barrier) {
        tape *record = tape_of(node->owner);
        if (!record) {
            return TDL_ERROR_MEMORY;
        }
        tape_outcome outcome = tape_record_view(record, node, &work->input->view);
        if (outcome != TAPE_NEEDS_NODE) {
            bool fits = outcome == TAPE_RECORDED && tape_bind(record, record->loop_count - 1);
            work->record = fits ? record : NULL;
            break;
        }
        graph_node *needed = record->needed;
        if (graph_evaluate(&needed, 1)) {
            return tdl_error_status();
        }
    }
    return TDL_OK;
}

/* Stores the other arrays, and evaluates whatever reads what the kernel writes. */
static tdl_status prepare_others(fusion *work) {
    binding *bound = &work->bound;
    tdl_status status = TDL_OK;
    for (int index = 0; !status && index < bound->signature->parameter_count; index++) {
        if (bound->arrays[index] && index != work->parameter) {
            status = array_store(bound->values[index]->as.array);
        }
    }
    for (int index = 0; !status && index < bound->signature->parameter_count; index++) {
        if (parameter_is_written(&bound->signature->parameters[index])) {
            status = array_prepare_write(bound->arrays[index]);
        }
    }
    return status;
}

static tdl_status bind(fusion *work, tdl_shape groups, tdl_shape group_size,
                       const tdl_value *arguments, size_t count) {
    binding *bound = &work->bound;
    if (binding_take_values(bound, arguments, count) ||
        binding_set_grid(bound, groups.count > 0, groups, group_size)) {
        return tdl_error_status();
    }
    for (int index = 0; index < bound->signature->parameter_count; index++) {
        const lang_parameter *parameter = &bound->signature->parameters[index];
        const tdl_value *value = bound->values[index];
        if (!value && !parameter->default_value) {
            return binding_fail_missing(bound, index);
        }
        tdl_array *array = value && value->kind == TDL_VALUE_ARRAY ? value->as.array : NULL;
        if (array && parameter_is_written(parameter) && !array_is_writable(array)) {
            return binding_fail(bound, index, TDL_ERROR_VALUE, "is written, but is read-only");
        }
        bound->arrays[index] = array ? &array->view : NULL;
    }
    return binding_deduce_types(bound, TDL_NO_DTYPE);
}

static bool can_fuse(const lang_signature *signature, const tdl_value *arguments, size_t count,
                     int fused) {
    if ((size_t)fused >= count || fused >= signature->parameter_count ||
        arguments[fused].kind != TDL_VALUE_ARRAY) {
        return false;
    }
    const lang_parameter *parameter = &signature->parameters[fused];
    const view *input = &arguments[fused].as.array->view;
    return parameter->kind == LANG_PARAMETER_ARRAY && parameter->is_const &&
           parameter->component_rank == 0 && parameter->rank == input->rank && view_size(input) > 0;
}

tdl_status array_launch_fused(tdl_kernel *kernel, tdl_shape groups, tdl_shape group_size,
                              const tdl_value *arguments, size_t count, int fused) {
    if (!kernel) {
        return runtime_null_operand("kernel");
    }
    tdl_device *owner = operand_device(kernel->entry.signature->name, arguments, count);
    if (!owner) {
        return tdl_error_status();
    }
    tdl_status status = TDL_OK;
    runtime_lock(owner);
    fusion work = {.parameter = fused};
    if (can_fuse(kernel->entry.signature, arguments, count, fused) &&
        graph_is_lazy(arguments[fused].as.array->node)) {
        work.input = arguments[fused].as.array;
        binding_start(&work.bound, &kernel->entry);
        status = bind(&work, groups, group_size, arguments, count);
        status = status ? status : prepare_others(&work);
        status = status ? status : binding_solve(&work.bound, false);
        status = status ? status : record_input(&work);
        status = status || !work.record ? status : run_fused(&work);
    }
    runtime_unlock(owner);
    if (status || work.record) {
        return status;
    }
    return groups.count > 0 ? tdl_launch_rawv(kernel, groups, group_size, arguments, count)
                            : tdl_launchv(kernel, arguments, count);
}
