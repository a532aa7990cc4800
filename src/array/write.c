/* Writing to arrays, without changing any expression that was made earlier.
 *
 * Before a write, the edges that overlap it are marked. The results that depend on them and can
 * still be asked for are evaluated; or, when that takes less memory, what they read is saved. */
#include "array/operand.h"
#include "array/overlap.h"

enum {
    MANY_READERS = 512,
    /* Searching one reader takes about as long as copying this many bytes. */
    BYTES_PER_SEARCH = 128,
    SEARCHES_TOLERATED = 16
};

typedef struct write_guard {
    graph *owner;
    const view *target;
    graph_node *value; /* What is being assigned, which is not guarded; or NULL. */
    uint64_t epoch;    /* The mark of the edges that overlap. */
    graph_set sources; /* The stored nodes that those edges read. */
    graph_set results;
    bool value_reads_target;
    bool is_protected; /* The results have been evaluated, or their sources saved. */
} write_guard;

/* Many small writes beside many pending readers would take quadratic time. Once searching has cost
 * as much as a copy, every reader is taken to overlap, which detaches them all. */
static void count_search(graph_node *source, int64_t readers) {
    if (readers < MANY_READERS || source->readers_searched < 0) {
        source->readers_searched = 0;
        return;
    }
    source->readers_searched += readers;
    if (source->readers_searched >
        source->bytes / BYTES_PER_SEARCH + SEARCHES_TOLERATED * readers) {
        source->readers_searched = -1;
    }
}

static tdl_status mark_readers(write_guard *guard, graph_node *source, graph_walk *walk) {
    bool is_read = false;
    bool detaches_all = !guard->is_protected && source->readers_searched < 0;
    int64_t readers = 0;
    for (graph_edge *edge = source->readers; edge; edge = edge->next, readers++) {
        view part = edge->view;
        part.buffer = source->buffer;
        if (detaches_all ? view_size(&part) > 0 : overlap_by_address(guard->target, &part)) {
            edge->write = guard->epoch;
            graph_walk_add(walk, edge->reader);
            is_read = true;
        }
    }
    if (!guard->is_protected) {
        count_search(source, readers);
    }
    return is_read ? graph_set_add(&guard->sources, source) : TDL_OK;
}

/* Only borrowed memory can cover the same addresses as another buffer. */
static tdl_status mark_all_readers(write_guard *guard, graph_walk *walk) {
    const buffer *written = guard->target->buffer;
    tdl_status status = written->readers ? mark_readers(guard, written->readers, walk) : TDL_OK;
    for (graph_list list = GRAPH_OWNED; list <= GRAPH_BORROWED; list++) {
        bool may_cover = written->is_borrowed || (list == GRAPH_BORROWED && written->is_exported);
        graph_node *node = may_cover ? guard->owner->lists[list] : NULL;
        for (; !status && node; node = node->links[list].next) {
            if (node->buffer != written && (list == GRAPH_BORROWED || node->buffer->is_exported)) {
                status = mark_readers(guard, node, walk);
            }
        }
    }
    return status;
}

static tdl_status find_results(write_guard *guard) {
    graph_set_free(&guard->sources);
    graph_set_free(&guard->results);
    guard->value_reads_target = false;
    graph_walk walk = graph_walk_begin(guard->owner);
    guard->epoch = walk.epoch;
    tdl_status status = mark_all_readers(guard, &walk);
    for (graph_node *node = walk.first; !status && node; node = node->next_visited) {
        if (node == guard->value) {
            guard->value_reads_target = true;
        } else if (node->handles > 0) {
            status = graph_set_add(&guard->results, node);
        } else {
            for (graph_edge *edge = node->readers; edge; edge = edge->next) {
                graph_walk_add(&walk, edge->reader);
            }
        }
    }
    return status;
}

/* The bytes of a stored node that its marked edges span. */
static void find_marked_span(const write_guard *guard, const graph_node *source, int64_t *first,
                             int64_t *count) {
    int64_t lowest = INT64_MAX;
    int64_t end = INT64_MIN;
    for (const graph_edge *edge = source->readers; edge; edge = edge->next) {
        if (edge->write == guard->epoch) {
            int64_t below = 0;
            int64_t above = 0;
            view_span(&edge->view, &below, &above);
            lowest = edge->view.offset + below < lowest ? edge->view.offset + below : lowest;
            end = edge->view.offset + above > end ? edge->view.offset + above : end;
        }
    }
    *first = lowest;
    *count = end - lowest;
}

/* Copies what the marked edges read, and has them read the copy. */
static tdl_status save_source(const write_guard *guard, graph_node *source) {
    const int64_t stride = 1;
    int64_t count = 0;
    view from = {source->buffer, 0, TDL_U8, 1, &count, &stride, true};
    find_marked_span(guard, source, &from.offset, &count);
    view to = {NULL, 0, TDL_U8, 1, &count, &stride, false};
    tdl_status status = buffer_allocate(guard->owner->device, (size_t)count, &to.buffer);
    if (status) {
        return status;
    }
    graph_node *saved = graph_stored(&to);
    buffer_release(to.buffer);
    status = saved ? graph_copy(saved, &to, source, &from) : TDL_ERROR_MEMORY;
    graph_edge *next = NULL;
    for (graph_edge *edge = source->readers; !status && edge; edge = next) {
        next = edge->next;
        if (edge->write == guard->epoch) {
            graph_reconnect(edge, saved, from.offset);
        }
    }
    graph_release(saved);
    return status;
}

static bool is_cheaper_to_save(const write_guard *guard) {
    int64_t balance = 0;
    for (size_t index = 0; index < guard->sources.count; index++) {
        int64_t first = 0;
        int64_t count = 0;
        find_marked_span(guard, guard->sources.nodes[index], &first, &count);
        balance += count;
    }
    for (size_t index = 0; balance >= 0 && index < guard->results.count; index++) {
        balance -= guard->results.nodes[index]->bytes;
    }
    return balance < 0;
}

/* Leaves only the guard's value reading the target. */
static tdl_status protect_results(write_guard *guard) {
    tdl_status status = find_results(guard);
    if (status || guard->results.count == 0) {
        return status;
    }
    if (is_cheaper_to_save(guard)) {
        for (size_t index = 0; !status && index < guard->sources.count; index++) {
            status = save_source(guard, guard->sources.nodes[index]);
        }
    } else {
        status = graph_evaluate(guard->results.nodes, guard->results.count);
    }
    guard->is_protected = true;
    return status ? status : find_results(guard);
}

static void end_guard(write_guard *guard) {
    graph_set_free(&guard->sources);
    graph_set_free(&guard->results);
}

tdl_status array_prepare_write(const view *target) {
    const buffer *written = target->buffer;
    const graph_node *node = written->readers;
    graph *owner = written->device->graph;
    bool is_shared = written->is_borrowed || written->is_exported;
    bool may_be_read = is_shared
                           ? owner && (owner->lists[GRAPH_OWNED] || owner->lists[GRAPH_BORROWED])
                           : node && node->readers;
    if (!may_be_read) {
        return TDL_OK;
    }
    write_guard guard = {.owner = owner, .target = target};
    tdl_status status = protect_results(&guard);
    end_guard(&guard);
    return status;
}

/* Writes a node of the target's shape and type. If it read the target, it afterwards stands for
 * the target's new contents, which are its value, so that it needs no memory of its own. */
static tdl_status write_node(tdl_array *target, graph_node *value) {
    write_guard guard = {.owner = value->owner, .target = &target->view, .value = value};
    tdl_status status = protect_results(&guard);
    end_guard(&guard);
    bool needs_temporary = !graph_is_lazy(value);
    if (!status && !needs_temporary) {
        status =
            graph_evaluate_into(target->node, &target->view, value, guard.epoch, &needs_temporary);
    }
    if (!status && needs_temporary) {
        int64_t strides[TDL_MAX_RANK];
        view all = target->view;
        shape_row_major_strides(all.rank, all.extents, strides);
        all.offset = 0;
        all.strides = strides;
        status = graph_evaluate(&value, 1);
        status = status ? status : graph_copy(target->node, &target->view, value, &all);
    } else if (!status && guard.value_reads_target && graph_is_lazy(value)) {
        graph_redefine(value, target->node, &target->view);
    }
    return status;
}

/* Whether an array is all of a lazy node, in the node's own shape and the target's. */
static bool is_ready_node(const tdl_array *value, const view *target) {
    const graph_node *node = value->node;
    if (!graph_is_lazy(node) || node->dtype != target->dtype || node->rank != target->rank ||
        value->view.rank != target->rank || !view_is_row_major(&value->view)) {
        return false;
    }
    for (int axis = 0; axis < target->rank; axis++) {
        if (node->extents[axis] != target->extents[axis] ||
            value->view.extents[axis] != target->extents[axis]) {
            return false;
        }
    }
    return true;
}

/* As in NumPy, a value may have more axes than its target if they lead and have the extent 1. */
static tdl_status check_assignable(const view *target, const view *value) {
    for (int axis = 0; axis < value->rank; axis++) {
        int place = axis + target->rank - value->rank;
        if (value->extents[axis] != 1 &&
            (place < 0 || value->extents[axis] != target->extents[place])) {
            shape_text from;
            shape_text to;
            return error_set(TDL_ERROR_VALUE, "assign: cannot broadcast shape %s to shape %s",
                             shape_format(&from, value->rank, value->extents),
                             shape_format(&to, target->rank, target->extents));
        }
    }
    return TDL_OK;
}

static tdl_status assign(tdl_array *target, tdl_value value) {
    const view *to = &target->view;
    tdl_array *array = value.kind == TDL_VALUE_ARRAY ? value.as.array : NULL;
    if (!array_is_writable(target)) {
        return error_set(TDL_ERROR_VALUE, "assign: the target is %s",
                         view_is_broadcast(to) ? "a broadcast" : "read-only");
    }
    tdl_status status = array ? check_assignable(to, &array->view) : TDL_OK;
    status = status ? status : array_store(target);
    if (status ||
        (array && array->node == target->node && overlap_is_same_view(&array->view, to))) {
        return status;
    }
    graph_node *node = array && is_ready_node(array, to)
                           ? graph_retain(array->node)
                           : operand_copy_node("assign", target->device, to->dtype,
                                               (tdl_shape){to->rank, to->extents}, value);
    if (!node) {
        return tdl_error_status();
    }
    status = view_size(to) > 0 ? write_node(target, node) : TDL_OK;
    graph_release(node);
    return status;
}

tdl_status tdl_assignv(tdl_array *target, tdl_value value) {
    const tdl_value operands[] = {tdl_value_array(target), value};
    tdl_device *device_handle = operand_device("assign", operands, COUNT_OF(operands));
    if (!device_handle) {
        return tdl_error_status();
    }
    runtime_lock(device_handle);
    tdl_status status = assign(target, value);
    runtime_unlock(device_handle);
    return status;
}
