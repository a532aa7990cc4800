/* Replaces a file all at once: it is written under another name beside it, then renamed. This uses
 * only libc, so that the command can also stage several outputs and publish them together. */
#ifndef TREADLE_IO_STAGED_FILE_H
#define TREADLE_IO_STAGED_FILE_H

#include <limits.h>
#include <stdbool.h>

typedef struct staged_file {
    char path[PATH_MAX];        /* Where to write. */
    char destination[PATH_MAX]; /* With symbolic links followed. */
    bool pending;               /* `path` is a temporary file. */
} staged_file;

/* Creates an empty file at `path`, with the permissions of the one that it will replace. A pipe or
 * device cannot be replaced, so then `path` is the destination itself. Returns 0 or an errno. */
int staged_file_begin(staged_file *file, const char *destination);

/* Puts the file in its destination's place. Returns 0 or an errno. */
int staged_file_commit(staged_file *file);

/* Removes the file, unless it was committed. */
void staged_file_discard(staged_file *file);

#endif
