/* Stages a file beside its destination, so that renaming it never crosses a file system. */
#include "staged_file.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    MOST_LINKS = 40,
    MOST_NAMES = 10000
};

/* Replaces the last component of `path` with `name`, or all of it if `name` is absolute. */
static int replace_name(char path[PATH_MAX], const char *name) {
    const char *slash = strrchr(path, '/');
    size_t kept = slash && name[0] != '/' ? (size_t)(slash - path) + 1 : 0;
    size_t size = strlen(name) + 1;
    if (kept + size > PATH_MAX) {
        return ENAMETOOLONG;
    }
    memcpy(path + kept, name, size);
    return 0;
}

/* Unlike realpath, this also follows a link to a file that does not exist yet. */
static int follow_links(char path[PATH_MAX]) {
    for (int links = 0; links < MOST_LINKS; links++) {
        char target[PATH_MAX];
        ssize_t length = readlink(path, target, sizeof target - 1);
        if (length < 0) {
            return 0;
        }
        target[length] = '\0';
        int error = replace_name(path, target);
        if (error) {
            return error;
        }
    }
    return ELOOP;
}

static int create_beside_destination(staged_file *file, const struct stat *replaced) {
    memcpy(file->path, file->destination, sizeof file->path);
    for (int attempt = 0; attempt < MOST_NAMES; attempt++) {
        char name[64];
        (void)snprintf(name, sizeof name, ".treadle-%ld-%d.part", (long)getpid(), attempt);
        int error = replace_name(file->path, name);
        if (error) {
            return error;
        }
        int descriptor = open(file->path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (descriptor >= 0) {
            if (replaced) {
                /* Some file systems have no permissions, which is no reason to fail. */
                (void)fchmod(descriptor, (replaced->st_mode & 0777) | S_IWUSR);
            }
            close(descriptor);
            file->pending = true;
            return 0;
        }
        if (errno != EEXIST) {
            return errno;
        }
    }
    return EEXIST;
}

int staged_file_begin(staged_file *file, const char *destination) {
    file->pending = false;
    file->destination[0] = '\0';
    int error = destination[0] ? replace_name(file->destination, destination) : ENOENT;
    if (error) {
        return error;
    }

    struct stat existing;
    bool exists = stat(destination, &existing) == 0;
    if (exists ? access(destination, W_OK) != 0 : errno != ENOENT) {
        return errno;
    }
    if (exists && !S_ISREG(existing.st_mode)) {
        memcpy(file->path, file->destination, sizeof file->path);
        return S_ISDIR(existing.st_mode) ? EISDIR : 0;
    }
    error = follow_links(file->destination);
    return error ? error : create_beside_destination(file, exists ? &existing : NULL);
}

int staged_file_commit(staged_file *file) {
    if (file->pending && rename(file->path, file->destination) != 0) {
        return errno;
    }
    file->pending = false;
    return 0;
}

void staged_file_discard(staged_file *file) {
    if (file->pending) {
        unlink(file->path);
        file->pending = false;
    }
}
