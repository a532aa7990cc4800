/* What each directive does. */
#include "session.h"

#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    TABLE_FORMS = 3,
    TABLE_ROWS = 37 /* Fills a vector of any width, and leaves a tail. */
};

/* Runs a table's `answers` on a zero that varies by lane, is uniform, and is a constant. */
static const char table_kernel[] =
    "kernel table_of_answers<T>(T got[forms, n, m], const i32 zeros[n], i32 zero,\n"
    "                           static i32 forms) {\n"
    "    foreach (i : n) {\n"
    "        answers(got[0, i], zeros[i]);\n"
    "        if (forms > 1) answers(got[1, i], zero);\n"
    "        if (forms > 2) answers(got[2, i], 0);\n"
    "    }\n"
    "}\n";

static const char *const table_forms[TABLE_FORMS] = {"varying", "uniform", "constant"};

static const char *const status_names[] = {"OK",     "MEMORY",      "SOURCE",  "TYPE",
                                           "VALUE",  "INDEX",       "CHECK",   "FILE",
                                           "DEVICE", "UNSUPPORTED", "INTERNAL"};

outcome session_fail(const session *run, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)printf("%s:%d: FAILED %s: ", run->test->path, run->step->line, run->test->title->text);
    (void)vprintf(format, arguments);
    (void)printf("\n");
    va_end(arguments);
    return FAILED;
}

void session_keep_failure(session *run, tdl_status status) {
    run->status = status;
    run->failure_was_expected = false;
    (void)snprintf(run->message, sizeof run->message, "%s", status ? tdl_error() : "");
    for (char *line = strchr(run->message, '\n'); line && strchr(line + 1, '\n');) {
        char *next = strchr(line + 1, '\n');
        char *caret = next + 1 + strspn(next + 1, " \t");
        if (*caret == '^') {
            memmove(line, caret + 1, strlen(caret + 1) + 1);
            next = strchr(line, '\n');
        }
        line = next;
    }
}

static int index_of(const session *run, const char *name) {
    int index = 0;
    while (index < run->array_count && strcmp(run->arrays[index].name, name) != 0) {
        index++;
    }
    return index;
}

tdl_array *session_find(const session *run, const char *name) {
    return run->arrays[index_of(run, name)].array;
}

void session_name(session *run, const char *name, tdl_array *array, bool was_created) {
    int index = index_of(run, name);
    run->array_count += index == run->array_count;
    run->arrays[index] = (named_array){.array = array, .was_created = was_created};
    (void)snprintf(run->arrays[index].name, MAX_NAME, "%s", name);
}

/* Moves past a word, and the spaces and equals sign after it. */
static void take_word(const char **text, char word[MAX_NAME]) {
    size_t length = strcspn(*text, " [=");
    (void)snprintf(word, MAX_NAME, "%.*s", (int)length, *text);
    *text += length;
    *text += strspn(*text, " =");
}

static int64_t count_parts(const tdl_array *array) {
    tdl_dtype dtype = tdl_dtype_of(array);
    return tdl_size(array) * (dtype == numbers_part_type(dtype) ? 1 : 2);
}

static tdl_status fill(tdl_array *array, const number_list *list) {
    tdl_dtype part = numbers_part_type(tdl_dtype_of(array));
    int64_t count = count_parts(array);
    void *elements = checked_allocate((size_t)count, tdl_dtype_size(part));
    for (int64_t k = 0; k < count; k++) {
        numbers_store(part, elements, k, numbers_at(list, k));
    }
    tdl_status status = tdl_write(array, elements, (size_t)count * tdl_dtype_size(part));
    free(elements);
    return status;
}

/* "x = f32[2, 3] 1 2 ...", or a view: "v = x[3, 2] [1, 3] 0" for shape, strides and offset. */
static outcome step_given(session *run, const char *text) {
    char name[MAX_NAME];
    char origin[MAX_NAME];
    int64_t extents[TDL_MAX_RANK];
    int64_t strides[TDL_MAX_RANK];
    number_list list = {0};
    take_word(&text, name);
    take_word(&text, origin);
    tdl_shape shape = {numbers_parse_shape(&text, extents), extents};
    tdl_array *base = session_find(run, origin);
    if (shape.count < 0 || (base && numbers_parse_shape(&text, strides) != shape.count) ||
        !numbers_parse(text, &list)) {
        return session_fail(run, "cannot read the array");
    }
    tdl_array *array = base ? tdl_strided(base, shape, strides, (int64_t)list.values[0])
                            : tdl_empty(run->options->device, tdl_dtype_named(origin), shape);
    if (!array && tdl_error_status() == TDL_ERROR_MEMORY) {
        return SKIPPED;
    }
    if (!array || (!base && list.count > 0 && fill(array, &list) != TDL_OK)) {
        return session_fail(run, "%s", tdl_error());
    }
    session_name(run, name, array, false);
    return PASSED;
}

static outcome check_last_launch(session *run) {
    if (run->status != TDL_OK && !run->failure_was_expected) {
        return session_fail(run, "%s: %s", status_names[run->status], run->message);
    }
    return PASSED;
}

static outcome step_run(session *run, const char *text) {
    if (check_last_launch(run) == FAILED) {
        return FAILED;
    }
    if (!run->module) {
        return session_fail(run, "the source does not compile");
    }
    outcome result = session_launch(run, text);
    bool lacks_f64 = !tdl_device_supports(run->options->device, TDL_F64);
    return lacks_f64 && run->status == TDL_ERROR_UNSUPPORTED ? SKIPPED : result;
}

/* The caller frees the result, which is NULL after a failure has been reported. */
static void *read_array(session *run, const char *name) {
    tdl_array *array = session_find(run, name);
    if (check_last_launch(run) == FAILED) {
        return NULL;
    }
    if (!array) {
        session_fail(run, "there is no array '%s'", name);
        return NULL;
    }
    size_t size = (size_t)tdl_size(array) * tdl_dtype_size(tdl_dtype_of(array));
    void *elements = checked_allocate(size, 1);
    if (tdl_read(array, elements, size) != TDL_OK) {
        session_fail(run, "%s", tdl_error());
        free(elements);
        return NULL;
    }
    run->check_count++;
    return elements;
}

static outcome step_expect(session *run, const char *text) {
    char name[MAX_NAME];
    number_list list = {0};
    take_word(&text, name);
    if (!numbers_parse(text, &list)) {
        return session_fail(run, "cannot read the numbers");
    }
    void *elements = read_array(run, name);
    if (!elements) {
        return FAILED;
    }
    tdl_dtype part = numbers_part_type(tdl_dtype_of(session_find(run, name)));
    int64_t count = count_parts(session_find(run, name));
    outcome result = PASSED;
    if (count < list.count || (count > 0 && list.count == 0)) {
        result = session_fail(run, "%s has %" PRId64 " numbers", name, count);
    }
    for (int64_t k = 0; k < count && result == PASSED; k++) {
        long double actual = numbers_load(part, elements, k);
        if (!numbers_agree(part, actual, numbers_at(&list, k), run->tolerance)) {
            result = session_fail(run, "%s[%" PRId64 "] is %.20Lg, not %.20Lg", name, k, actual,
                                  numbers_at(&list, k));
        }
    }
    free(elements);
    return result;
}

static outcome step_within(session *run, const char *text) {
    run->tolerance = strtod(text, NULL);
    return PASSED;
}

static bool is_step(const directive *step, const char *word) {
    return strcmp(step->word, word) == 0;
}

/* The number of answers that `gives` directives list before `end`. */
static int count_answers(const session *run, const directive *end) {
    number_list list = {0};
    for (const directive *step = run->test->steps; step < end; step++) {
        if (is_step(step, "gives")) {
            (void)numbers_parse(step->text, &list);
        }
    }
    return list.count;
}

static outcome step_table(session *run, const char *text) {
    tdl_device *device = run->options->device;
    int count = count_answers(run, run->test->steps + run->test->step_count);
    /* Checked accesses are slow to compile, and the three forms make the same ones. */
    int forms = run->options->checking ? 1 : TABLE_FORMS;
    tdl_array *got = tdl_zeros(device, tdl_dtype_named(text), TDL_SHAPE(forms, TABLE_ROWS, count));
    session_name(run, "got", got, false);
    session_name(run, "zeros", tdl_zeros(device, TDL_I32, TDL_SHAPE(TABLE_ROWS)), false);
    char launch[64];
    (void)snprintf(launch, sizeof launch, "table_of_answers zero=0 forms=%d", forms);
    return step_run(run, launch);
}

static outcome step_gives(session *run, const char *text) {
    number_list list = {0};
    if (!numbers_parse(text, &list) || list.count == 0) {
        return session_fail(run, "cannot read the numbers");
    }
    void *elements = read_array(run, "got");
    if (!elements) {
        return FAILED;
    }
    const tdl_array *got = session_find(run, "got");
    int first = count_answers(run, run->step);
    outcome result = PASSED;
    for (int k = 0; k < tdl_extent(got, 0) * TABLE_ROWS * list.count && result == PASSED; k++) {
        int row = k / list.count;
        int answer = k % list.count;
        long double actual =
            numbers_load(tdl_dtype_of(got), elements, row * tdl_extent(got, 2) + first + answer);
        if (!numbers_agree(tdl_dtype_of(got), actual, list.values[answer], run->tolerance)) {
            result = session_fail(run, "answer %d is %.20Lg, not %.20Lg (%s, row %d)", answer + 1,
                                  actual, list.values[answer], table_forms[row / TABLE_ROWS],
                                  row % TABLE_ROWS);
        }
    }
    free(elements);
    return result;
}

/* Phrases are set apart by " & ". A directive that follows code also asks for its line. */
static outcome step_mentions(session *run, const char *text) {
    char phrase[256];
    (void)snprintf(phrase, sizeof phrase, ".tdl:%d:", run->step->line);
    if (run->step->follows_code && !strstr(run->message, phrase)) {
        return session_fail(run, "this line is not named in: %s", run->message);
    }
    while (*text) {
        const char *end = strstr(text, " & ") ? strstr(text, " & ") : text + strlen(text);
        (void)snprintf(phrase, sizeof phrase, "%.*s", (int)(end - text), text);
        if (!strstr(run->message, phrase)) {
            return session_fail(run, "\"%s\" is not in: %s", phrase, run->message);
        }
        text = end + (*end ? strlen(" & ") : 0);
    }
    return PASSED;
}

static outcome expect_failure(session *run, const char *status, const char *phrases) {
    if (strcmp(status_names[run->status], status) != 0) {
        return session_fail(run, "the status is %s, not %s. %s", status_names[run->status], status,
                            run->message);
    }
    run->failure_was_expected = true;
    run->check_count++;
    return step_mentions(run, phrases);
}

static outcome step_fails(session *run, const char *text) {
    char status[MAX_NAME];
    take_word(&text, status);
    return expect_failure(run, status, text);
}

static outcome step_error(session *run, const char *text) {
    if (run->module) {
        session_keep_failure(run, tdl_module_check(run->module));
    }
    return expect_failure(run, "SOURCE", text);
}

static outcome step_prints(session *run, const char *text) {
    if (check_last_launch(run) == FAILED) {
        return FAILED;
    }
    size_t length = strlen(text);
    if (strncmp(run->unread_output, text, length) != 0 || run->unread_output[length] != '\n') {
        return session_fail(run, "it printed: %s", run->unread_output);
    }
    run->unread_output += length + 1;
    run->check_count++;
    return PASSED;
}

static outcome step_compiles(session *run, const char *text) {
    bool is_expected = strcmp(text, "nothing") != 0;
    if (!run->options->is_reference && (run->new_tasks > 0) != is_expected) {
        return session_fail(run, "%" PRId64 " tasks were compiled or looked up", run->new_tasks);
    }
    return check_last_launch(run);
}

static outcome step_needs(session *run, const char *text) {
    const settings *options = run->options;
    if (strcmp(text, "checking") == 0) {
        return tdl_device_set(options->device, TDL_CHECK, 1) ? FAILED : PASSED;
    }
    if (strcmp(text, "no checking") == 0) {
        return options->checking || options->is_reference ? SKIPPED : PASSED;
    }
    if (strcmp(text, "reference") == 0) {
        return options->is_reference ? PASSED : SKIPPED;
    }
    if (strcmp(text, "compiler") == 0) {
        return options->is_reference ? SKIPPED : PASSED;
    }
    return session_fail(run, "unknown need");
}

static const struct {
    const char *word;
    outcome (*perform)(session *run, const char *text);
    bool reads_results;
} steps[] = {
    {"given", step_given, false},      {"run", step_run, false},
    {"table", step_table, false},      {"needs", step_needs, false},
    {"within", step_within, true},     {"expect", step_expect, true},
    {"gives", step_gives, true},       {"fails", step_fails, true},
    {"error", step_error, true},       {"prints", step_prints, true},
    {"mentions", step_mentions, true}, {"compiles", step_compiles, true},
};

static outcome perform_step(session *run) {
    for (size_t k = 0; k < sizeof steps / sizeof steps[0]; k++) {
        if (is_step(run->step, steps[k].word)) {
            bool is_moot = steps[k].reads_results && run->options->architecture;
            return is_moot ? PASSED : steps[k].perform(run, run->step->text);
        }
    }
    return session_fail(run, "unknown directive '%s'", run->step->word);
}

static bool has_step(const test_case *test, const char *word) {
    for (int k = 0; k < test->step_count; k++) {
        if (is_step(&test->steps[k], word)) {
            return true;
        }
    }
    return false;
}

static void load_module(session *run) {
    const test_case *test = run->test;
    char *source = checked_allocate(strlen(test->source) + sizeof table_kernel, 1);
    (void)stpcpy(stpcpy(source, test->source), has_step(test, "table") ? table_kernel : "");
    run->module = tdl_module_parse(test->path, source);
    session_keep_failure(run, run->module ? TDL_OK : tdl_error_status());
    free(source);
}

/* A wrong answer in a table spoils no other, so all of them are reported. */
static outcome perform_steps(session *run) {
    outcome verdict = PASSED;
    for (int k = 0; k < run->test->step_count; k++) {
        run->step = &run->test->steps[k];
        outcome result = perform_step(run);
        if (result != PASSED && !(is_step(run->step, "gives") && run->status == TDL_OK)) {
            return result;
        }
        verdict = result == PASSED ? verdict : result;
    }
    if (verdict == FAILED || check_last_launch(run) == FAILED) {
        return FAILED;
    }
    if (*run->unread_output) {
        return session_fail(run, "it also printed: %s", run->unread_output);
    }
    return run->check_count > 0 ? PASSED : session_fail(run, "the case checks nothing");
}

outcome session_run(const settings *options, const test_case *test) {
    if (options->architecture && (has_step(test, "fails") || has_step(test, "error"))) {
        return SKIPPED;
    }
    session run = {.options = options, .test = test, .step = test->title, .unread_output = ""};
    if (tdl_device_set(options->device, TDL_CHECK, options->checking) != TDL_OK) {
        return session_fail(&run, "%s", tdl_error());
    }
    tdl_scope scope = tdl_scope_begin();
    load_module(&run);
    outcome result = perform_steps(&run);
    tdl_scope_end(scope);
    tdl_module_free(run.module);
    return result;
}
