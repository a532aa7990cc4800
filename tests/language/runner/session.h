/* Runs one case, a directive at a time, through the public API. */
#ifndef TREADLE_TESTS_LANGUAGE_SESSION_H
#define TREADLE_TESTS_LANGUAGE_SESSION_H

#include "numbers.h"
#include "script.h"

enum {
    MAX_NAMED = 64,
    MAX_NAME = 32,
    MAX_MESSAGE = 8192
};

typedef struct settings {
    tdl_device *device;
    bool is_reference;
    bool checking;
    const char *architecture; /* If not NULL, kernels are compiled for it and not run. */
} settings;

typedef enum outcome {
    PASSED,
    SKIPPED,
    FAILED
} outcome;

typedef struct named_array {
    char name[MAX_NAME];
    tdl_array *array;
    bool was_created; /* By a launch, so the next launch creates it anew. */
} named_array;

typedef struct session {
    const settings *options;
    const test_case *test;
    const directive *step;
    tdl_module *module;
    named_array arrays[MAX_NAMED];
    int array_count;
    double tolerance;
    int check_count;

    /* What the last launch did. */
    tdl_status status;
    bool failure_was_expected;
    char message[MAX_MESSAGE];
    char output[MAX_MESSAGE];
    const char *unread_output;
    int64_t new_tasks;
} session;

outcome session_run(const settings *options, const test_case *test);

/* Reports a failure of the current step. */
outcome session_fail(const session *run, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/* Keeps this thread's last error, without the lines of source that it quotes. */
void session_keep_failure(session *run, tdl_status status);

tdl_array *session_find(const session *run, const char *name);
void session_name(session *run, const char *name, tdl_array *array, bool was_created);

/* launch.c: carries out the text of a `run` directive. */
outcome session_launch(session *run, const char *text);

#endif
