/* Compiled programs, and the bounded table in which a device keeps them. Needs the device's lock.
 */
#ifndef TREADLE_RUNTIME_PROGRAM_CACHE_H
#define TREADLE_RUNTIME_PROGRAM_CACHE_H

#include "runtime/plan_replay.h"
#include "runtime/specialise.h"
#include "runtime/task_cache.h"
#include "runtime/traffic.h"

/* One task of a plan, or on the reference device the whole function. */
typedef struct program_task {
    task_use use;
    source_position position;
    task_traffic traffic;
    struct profile_row *row; /* Found when it is first timed. */
} program_task;

typedef struct scratch_array {
    const ir_op *declaration;
    buffer *memory; /* NULL between runs. */
    device_argument located;
} scratch_array;

typedef struct program {
    struct program *next; /* In its bucket. */
    uint64_t hash;
    ir_function *(*build)(program_builder *builder, void *context);
    uint64_t *key; /* The caller's words, then the specialisation's. */
    int caller_key_length;
    int key_length;
    uint64_t last_use;

    arena memory; /* Holds all the lists. */
    tdl_module **modules;
    int module_count;
    ir_function *steps; /* The plan, or on the reference device the first IR. */
    ir_function *guard; /* On the reference device: what refuses a launch before it runs. */
    program_task *tasks;
    int task_count;
    ir_log_site *sites;
    int site_count;

    /* The state of a run. */
    ir_scalar *values;
    device_argument *task_arguments;
    scratch_array *scratch;
    int scratch_count;
    plan_replay replay;
    bool is_in_log; /* The log may hold its records, under `log_tag`, so it must stay. */
    uint32_t log_tag;
} program;

enum {
    PROGRAM_BUCKETS = 2048
};

typedef struct program_cache {
    program *buckets[PROGRAM_BUCKETS];
    uint64_t clock;
    int count;
    int limit;
    int64_t task_count;
    size_t bytes;
} program_cache;

tdl_status program_cache_create(tdl_device *owner);
void program_cache_free(tdl_device *owner);

/* Drops the programs of freed modules, and the least recently used until `room` more fit. */
void program_cache_trim(tdl_device *owner, int room);

/* Lowers, plans and compiles. All but the members that place it in the table are set. */
tdl_status program_create(tdl_device *owner, const program_request *request,
                          const specialisation *found, program **created);
void program_destroy(tdl_device *owner, program *compiled);

/* Issues a program's work: its plan, or on the reference device its first IR. */
tdl_status program_run_plan(tdl_device *owner, program *compiled, const program_request *request,
                            const specialisation *found);
tdl_status program_interpret(tdl_device *owner, program *compiled, const program_request *request);

#endif
