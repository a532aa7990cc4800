/* Reads a file of cases. */
#include "script.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct script {
    char **lines; /* Counted from 1. */
    int line_count;
    size_t size;
    directive *directives;
    int directive_count;
} script;

void *checked_allocate(size_t count, size_t size) {
    void *memory = calloc(count + 1, size);
    if (!memory) {
        (void)fputs("out of memory\n", stderr);
        exit(EXIT_FAILURE);
    }
    return memory;
}

static char *read_file(const char *path) {
    FILE *file = fopen(path, "rb");
    char *contents = NULL;
    size_t capacity = 0;
    if (file && getdelim(&contents, &capacity, '\0', file) < 0) {
        free(contents);
        contents = NULL;
    }
    if (file) {
        (void)fclose(file);
    }
    return contents;
}

/* Cuts the directive, if there is one, off the end of a line. */
static void take_directive(script *file, char *line) {
    char *comment = strstr(line, "// ");
    if (!comment) {
        return;
    }
    char *word = comment + strlen("// ");
    char *colon = word + strspn(word, "abcdefghijklmnopqrstuvwxyz");
    if (colon == word || *colon != ':') {
        return;
    }
    bool follows_code = line + strspn(line, " ") < comment;
    *comment = '\0';
    *colon = '\0';
    file->directives[file->directive_count++] =
        (directive){word, colon + 1 + strspn(colon + 1, " "), file->line_count, follows_code};
}

static int next_title(const script *file, int from) {
    while (from < file->directive_count && strcmp(file->directives[from].word, "case") != 0) {
        from++;
    }
    return from;
}

static int line_of(const script *file, int index) {
    return index < file->directive_count ? file->directives[index].line : file->line_count + 1;
}

static char *source_of(const script *file, int title) {
    int shared_end = line_of(file, next_title(file, 0));
    int end = line_of(file, next_title(file, title + 1));
    char *source = checked_allocate(file->size + 1, 1);
    char *next = source;
    for (int line = 1; line < end; line++) {
        if (line < shared_end || line >= line_of(file, title)) {
            next = stpcpy(next, file->lines[line]);
        }
        *next++ = '\n';
    }
    return source;
}

bool script_visit_cases(const char *path, void (*visit)(const test_case *, void *), void *context) {
    char *contents = read_file(path);
    if (!contents) {
        return false;
    }
    script file = {.size = strlen(contents)};
    file.lines = checked_allocate(file.size + 1, sizeof *file.lines);
    file.directives = checked_allocate(file.size / 4, sizeof *file.directives);
    for (char *rest = contents; rest;) {
        file.lines[++file.line_count] = strsep(&rest, "\n");
        take_directive(&file, file.lines[file.line_count]);
    }
    for (int title = next_title(&file, 0); title < file.directive_count;) {
        int next = next_title(&file, title + 1);
        test_case found = {path, &file.directives[title], &file.directives[title + 1],
                           next - title - 1, source_of(&file, title)};
        visit(&found, context);
        free(found.source);
        title = next;
    }
    free(file.directives);
    free(file.lines);
    free(contents);
    return true;
}
