/* Makes a failing program small, by trying it without each statement, block and subexpression. */
#include "program.h"

#include <string.h>

typedef struct shrinker {
    arena *memory;
    program *subject;
    bool (*still_fails)(const program *candidate, void *context);
    void *context;
} shrinker;

static bool try_replacing(shrinker *work, size_t start, size_t end, const char *replacement) {
    program candidate = *work->subject;
    candidate.source = arena_format(work->memory, "%.*s%s%s", (int)start, work->subject->source,
                                    replacement, work->subject->source + end);
    if (!work->still_fails(&candidate, work->context)) {
        return false;
    }
    *work->subject = candidate;
    return true;
}

/* The place after the first `last` from `start` on that no bracket is open at, or the end. */
static size_t skip_balanced(const char *source, size_t start, char last) {
    int depth = 0;
    size_t at = start;
    while (source[at]) {
        char character = source[at++];
        depth += (character == '{' || character == '(') - (character == '}' || character == ')');
        if (character == last && depth <= 0) {
            break;
        }
    }
    return at;
}

static bool drop_statements(shrinker *work) {
    bool has_shrunk = false;
    for (size_t at = 0; work->subject->source[at];) {
        if (try_replacing(work, at, skip_balanced(work->subject->source, at, '\n'), "")) {
            has_shrunk = true;
        } else {
            at += strcspn(work->subject->source + at, "\n") + 1;
        }
    }
    return has_shrunk;
}

static bool drop_subexpressions(shrinker *work) {
    static const char replacement[] = "(1)";
    bool has_shrunk = false;
    for (size_t at = 0; work->subject->source[at]; at++) {
        if (work->subject->source[at] == '(') {
            size_t end = skip_balanced(work->subject->source, at, ')');
            has_shrunk |=
                end - at > 2 * sizeof replacement && try_replacing(work, at, end, replacement);
        }
    }
    return has_shrunk;
}

void program_shrink(arena *memory, program *subject,
                    bool (*still_fails)(const program *candidate, void *context), void *context) {
    shrinker work = {memory, subject, still_fails, context};
    while (drop_statements(&work) || drop_subexpressions(&work)) {
    }
}
