/* The `run` directive: a kernel's name, then arguments by place or as name=value. */
#include "session.h"
#include "support/gpu_report.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

typedef struct launch {
    tdl_call call;
    tdl_argument arguments[MAX_NAMED];
    int64_t groups[TDL_MAX_RANK];
    int64_t group_size[TDL_MAX_RANK];
    bool has_unnamed;
} launch;

static bool parse_value(const session *run, const char *text, tdl_value *value) {
    char *end;
    if (session_find(run, text)) {
        *value = tdl_value_array(session_find(run, text));
        return true;
    }
    if (tdl_dtype_named(text) != TDL_NO_DTYPE) {
        *value = tdl_value_type(tdl_dtype_named(text));
        return true;
    }
    *value = tdl_value_i64(strtoll(text, &end, 0));
    if (*end) {
        *value = tdl_value_f64(strtod(text, &end));
    }
    if (strcmp(end, "f") == 0) {
        *value = tdl_value_f32(strtof(text, NULL));
        return true;
    }
    return end > text && !*end;
}

static bool add_argument(const session *run, launch *plan, char *word) {
    char *equals = strchr(word, '=');
    const char *text = equals ? equals + 1 : word;
    if (equals) {
        *equals = '\0';
    }
    if (strcmp(word, "groups") == 0) {
        plan->call.groups = (tdl_shape){numbers_parse_shape(&text, plan->groups), plan->groups};
        return plan->call.groups.count >= 0;
    }
    if (strcmp(word, "size") == 0) {
        plan->call.group_size =
            (tdl_shape){numbers_parse_shape(&text, plan->group_size), plan->group_size};
        return plan->call.group_size.count >= 0;
    }
    tdl_argument *argument = &plan->arguments[plan->call.argument_count++];
    argument->name = equals ? word : NULL;
    plan->has_unnamed |= !equals;
    return parse_value(run, text, &argument->value);
}

static bool is_passed(const launch *plan, const char *name) {
    for (size_t k = 0; k < plan->call.argument_count; k++) {
        if (strcmp(plan->arguments[k].name, name) == 0) {
            return true;
        }
    }
    return false;
}

static void add_given_arrays(const session *run, launch *plan) {
    const tdl_signature *signature = tdl_kernel_signature(plan->call.kernel);
    for (int k = 0; k < run->array_count; k++) {
        const named_array *given = &run->arrays[k];
        for (int index = 0; index < tdl_signature_parameter_count(signature); index++) {
            if (!given->was_created && !is_passed(plan, given->name) &&
                strcmp(tdl_parameter_name(signature, index), given->name) == 0) {
                plan->arguments[plan->call.argument_count++] =
                    (tdl_argument){given->name, tdl_value_array(given->array)};
            }
        }
    }
}

static int64_t count_new_tasks(tdl_device *device) {
    return tdl_device_stat(device, TDL_COMPILES) + tdl_device_stat(device, TDL_DISK_CACHE_HITS) +
           tdl_device_stat(device, TDL_MEMORY_CACHE_HITS);
}

static void launch_and_wait(session *run, const tdl_call *call) {
    const tdl_signature *signature = tdl_kernel_signature(call->kernel);
    tdl_array *created[MAX_NAMED] = {0};
    int64_t old_tasks = count_new_tasks(call->device);
    session_keep_failure(run, tdl_call_launch(call, created));
    tdl_status later = tdl_device_sync(call->device);
    if (run->status == TDL_OK) {
        session_keep_failure(run, later);
    }
    run->new_tasks = count_new_tasks(call->device) - old_tasks;
    for (int index = 0; index < tdl_signature_parameter_count(signature); index++) {
        if (created[index]) {
            session_name(run, tdl_parameter_name(signature, index), created[index], true);
        }
    }
}

static outcome launch_with_output_kept(session *run, const tdl_call *call) {
    FILE *capture = tmpfile();
    if (!capture) {
        return session_fail(run, "cannot make a temporary file");
    }
    (void)fflush(stdout);
    int console = dup(STDOUT_FILENO);
    (void)dup2(fileno(capture), STDOUT_FILENO);
    launch_and_wait(run, call);
    (void)fflush(stdout);
    (void)dup2(console, STDOUT_FILENO);
    (void)close(console);
    ssize_t size = pread(fileno(capture), run->output, sizeof run->output - 1, 0);
    run->output[size > 0 ? size : 0] = '\0';
    run->unread_output = run->output;
    (void)fclose(capture);
    return PASSED;
}

static outcome compile_only(session *run, const tdl_call *call) {
    const char *architecture = run->options->architecture;
    bool is_cuda = strncmp(architecture, "sm_", strlen("sm_")) == 0;
    char *code = tdl_call_inspect(call, is_cuda ? TDL_EMIT_REPORT : TDL_EMIT_ASM, architecture,
                                  run->options->checking);
    outcome result = code ? PASSED : session_fail(run, "%s", tdl_error());
    if (code && is_cuda && !gpu_report_is_lean(code)) {
        result = session_fail(run, "a task spills or has a stack frame:\n%s", code);
    }
    tdl_text_free(code);
    run->check_count++;
    return result;
}

outcome session_launch(session *run, const char *text) {
    char words[512];
    char *rest = words;
    (void)snprintf(words, sizeof words, "%s", text);
    launch plan = {.call = {.arguments = plan.arguments, .device = run->options->device}};
    plan.call.kernel = tdl_module_kernel(run->module, strsep(&rest, " "));
    if (!plan.call.kernel) {
        return session_fail(run, "%s", tdl_error());
    }
    while (rest) {
        if (!add_argument(run, &plan, strsep(&rest, " "))) {
            return session_fail(run, "cannot read the arguments");
        }
    }
    if (!plan.has_unnamed) {
        add_given_arrays(run, &plan);
    }
    return run->options->architecture ? compile_only(run, &plan.call)
                                      : launch_with_output_kept(run, &plan.call);
}
