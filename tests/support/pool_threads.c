#include "support/pool_threads.h"

#include <dirent.h>
#include <limits.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* Counts this process's threads whose line of /proc, "id (name) state ...", holds `wanted`. */
static int count_threads(const char *wanted) {
    int count = 0;
    DIR *tasks = opendir("/proc/self/task");
    for (struct dirent *task = tasks ? readdir(tasks) : NULL; task; task = readdir(tasks)) {
        char line[PATH_MAX];
        (void)snprintf(line, sizeof line, "/proc/self/task/%s/stat", task->d_name);
        FILE *file = task->d_name[0] == '.' ? NULL : fopen(line, "r");
        if (file) {
            count += fgets(line, sizeof line, file) && strstr(line, wanted);
            (void)fclose(file);
        }
    }
    if (tasks) {
        closedir(tasks);
    }
    return count;
}

int count_pool_threads(const char *state) {
    char wanted[32];
    (void)snprintf(wanted, sizeof wanted, "(treadle) %s", state);
    return count_threads(wanted);
}

pid_t fork_beside_threads(void) {
#ifdef __SANITIZE_ADDRESS__
    /* By state, because a worker that is still starting does not have its name yet. */
    while (count_threads(") S") < count_threads("") - 1) {
        usleep(1000);
    }
#endif
    return fork();
}
