/* Runs the language cases on one device. It needs nothing but the public API. */
#include "session.h"

#include <glob.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    EXIT_USAGE = 2,
    EXIT_SKIPPED = 77
};

static const char usage[] =
    "usage: language_suite [OPTION...] DEVICE [FILTER...]\n"
    "\n"
    "Runs each case whose \"file: title\" holds one of the filters, or all of them.\n"
    "\n"
    "  --check          with checking on\n"
    "  --compile ARCH   only compile, for an architecture such as neon or sm_90\n"
    "  --cases FOLDER   where the .tdl files are\n"
    "  --except FILTER  leave out the cases that it matches; may be repeated\n"
    "  --verbose        name each case before it runs\n";

typedef struct suite {
    settings options;
    const char *device_name;
    const char *folder;
    const char **filters;
    int filter_count;
    const char **exceptions;
    int exception_count;
    bool is_verbose;
    int counts[FAILED + 1];
} suite;

static bool holds_any(const char *name, const char *const *filters, int count) {
    for (int k = 0; k < count; k++) {
        if (strstr(name, filters[k])) {
            return true;
        }
    }
    return false;
}

static void visit_case(const test_case *test, void *context) {
    suite *all = context;
    char name[256];
    (void)snprintf(name, sizeof name, "%s: %s", strrchr(test->path, '/') + 1, test->title->text);
    if ((all->filter_count > 0 && !holds_any(name, all->filters, all->filter_count)) ||
        holds_any(name, all->exceptions, all->exception_count)) {
        return;
    }
    if (all->is_verbose) {
        (void)printf("%s\n", name);
    }
    (void)fflush(stdout);
    all->counts[session_run(&all->options, test)]++;
}

static bool parse_options(suite *all, char **words) {
    for (; *words; words++) {
        if (strcmp(*words, "--check") == 0) {
            all->options.checking = true;
        } else if (strcmp(*words, "--verbose") == 0) {
            all->is_verbose = true;
        } else if (strcmp(*words, "--compile") == 0 && words[1]) {
            all->options.architecture = *++words;
        } else if (strcmp(*words, "--cases") == 0 && words[1]) {
            all->folder = *++words;
        } else if (strcmp(*words, "--except") == 0 && words[1]) {
            all->exceptions[all->exception_count++] = *++words;
        } else if (**words == '-') {
            return false;
        } else if (!all->device_name) {
            all->device_name = *words;
        } else {
            all->filters[all->filter_count++] = *words;
        }
    }
    return all->device_name;
}

static void visit_files(suite *all) {
    char pattern[4096];
    glob_t files = {0};
    (void)snprintf(pattern, sizeof pattern, "%s/*.tdl", all->folder);
    (void)glob(pattern, 0, NULL, &files);
    for (size_t k = 0; k < files.gl_pathc; k++) {
        if (!script_visit_cases(files.gl_pathv[k], visit_case, all)) {
            (void)printf("cannot read %s\n", files.gl_pathv[k]);
            all->counts[FAILED]++;
        }
    }
    globfree(&files);
}

static int run_suite(suite *all) {
    all->options.device = tdl_device_open(all->device_name);
    if (!all->options.device) {
        bool is_essential =
            strcmp(all->device_name, "cpu") == 0 || strcmp(all->device_name, "reference") == 0;
        (void)printf("%s: %s\n", is_essential ? "FAILED" : "skipped", tdl_error());
        return is_essential ? EXIT_FAILURE : EXIT_SKIPPED;
    }
    all->options.is_reference =
        strcmp(all->device_name, "reference") == 0 && !all->options.architecture;
    visit_files(all);
    (void)printf("%s: %d passed, %d skipped, %d failed\n", all->device_name, all->counts[PASSED],
                 all->counts[SKIPPED], all->counts[FAILED]);
    tdl_device_close(all->options.device);
    return all->counts[FAILED] > 0 || all->counts[PASSED] == 0 ? EXIT_FAILURE : EXIT_SUCCESS;
}

int main(int argc, char **argv) {
    suite all = {.folder = TREADLE_SOURCE_DIR "/tests/language/cases",
                 .filters = checked_allocate((size_t)argc, sizeof(char *)),
                 .exceptions = checked_allocate((size_t)argc, sizeof(char *))};
    int status = EXIT_USAGE;
    if (parse_options(&all, argv + 1)) {
        status = run_suite(&all);
    } else {
        (void)fputs(usage, stderr);
    }
    free(all.filters);
    free(all.exceptions);
    return status;
}
