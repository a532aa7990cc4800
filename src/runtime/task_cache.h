/* The loaded tasks of a device. Equal tasks share one entry, whichever programs they come from.
 * Needs the device's lock. */
#ifndef TREADLE_RUNTIME_TASK_CACHE_H
#define TREADLE_RUNTIME_TASK_CACHE_H

#include "base/hash.h"
#include "device/device.h"

typedef struct loaded_task {
    hash128 fingerprint;
    device_code *code;
    int64_t users;
    struct loaded_task *next;  /* In its bucket. */
    struct loaded_task *newer; /* Among those without users. */
    struct loaded_task *older;
} loaded_task;

typedef enum task_origin {
    TASK_INTERPRETED,
    TASK_FROM_MEMORY,
    TASK_FROM_DISK,
    TASK_COMPILED
} task_origin;

/* One program's hold on a task, and what getting it cost. */
typedef struct task_use {
    loaded_task *task;
    task_origin origin;
    int64_t nanoseconds;
} task_use;

typedef struct task_wish {
    const ir_function *function;
    const char *label; /* For profilers. */
    hash128 fingerprint;
    task_use use; /* The result. */
} task_wish;

tdl_status task_cache_create(tdl_device *owner);
void task_cache_free(tdl_device *owner);

/* Finds each task in memory or on disk, and compiles the rest in parallel. Even after a failure,
 * each `use.task` is to be released. */
tdl_status task_cache_acquire(tdl_device *owner, task_wish *wishes, int count);

/* Accepts NULL. */
void task_cache_release(tdl_device *owner, loaded_task *task);

#endif
