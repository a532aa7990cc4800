/* Splits a .tdl file into cases, each a source and the directives in its comments.
 * docs/testing.md describes the directives. */
#ifndef TREADLE_TESTS_LANGUAGE_SCRIPT_H
#define TREADLE_TESTS_LANGUAGE_SCRIPT_H

#include <stdbool.h>
#include <stddef.h>

/* A comment of the form `// word: text`. */
typedef struct directive {
    const char *word;
    const char *text;
    int line;
    bool follows_code;
} directive;

typedef struct test_case {
    const char *path;
    const directive *title;
    const directive *steps;
    int step_count;
    /* What precedes the file's first case, then this case, on their own lines and without their
     * directives, so that a message cannot satisfy a test by quoting it. */
    char *source;
} test_case;

/* Calls `visit` for each case. Returns false if the file cannot be read. */
bool script_visit_cases(const char *path, void (*visit)(const test_case *, void *), void *context);

/* Zeroed memory. Ends the runner when there is none. */
void *checked_allocate(size_t count, size_t size);

#endif
