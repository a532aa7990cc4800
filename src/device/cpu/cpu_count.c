/* Counts usable processors from the affinity mask and the control groups.
 *
 * /proc/self/cgroup names the process's group in each hierarchy, and /proc/self/mountinfo tells
 * which part of each hierarchy is mounted where. */
#include "device/cpu/cpu_count.h"

#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* More processors than Linux can be built for; the kernel refuses a mask that is too small. */
enum {
    MASK_BITS = 16384
};

typedef enum cgroup_version {
    CGROUP_V1,
    CGROUP_V2
} cgroup_version;

static int smaller(int a, int b) {
    return a < b ? a : b;
}

static FILE *open_in(const char *folder, const char *name) {
    char path[PATH_MAX];
    int length = snprintf(path, sizeof path, "%s/%s", folder, name);
    return length < (int)sizeof path ? fopen(path, "re") : NULL;
}

/* Reads up to two leading numbers of a file. Those that are missing, or are "max", become 0. */
static void read_numbers(const char *folder, const char *name, long long numbers[2]) {
    char line[64] = "";
    FILE *file = open_in(folder, name);
    if (file) {
        if (!fgets(line, sizeof line, file)) {
            line[0] = '\0';
        }
        (void)fclose(file);
    }
    char *rest = NULL;
    numbers[0] = strtoll(line, &rest, 10);
    numbers[1] = strtoll(rest, NULL, 10);
}

static int quota_of_folder(const char *folder, cgroup_version version) {
    long long numbers[2];
    read_numbers(folder, version == CGROUP_V2 ? "cpu.max" : "cpu.cfs_quota_us", numbers);
    long long quota = numbers[0];
    long long period = numbers[1];
    if (version == CGROUP_V1) {
        read_numbers(folder, "cpu.cfs_period_us", numbers);
        period = numbers[0];
    }
    if (quota <= 0 || period <= 0) {
        return INT_MAX;
    }
    long long processors = (quota - 1) / period + 1;
    return processors < INT_MAX ? (int)processors : INT_MAX;
}

/* Whether a comma-separated list names the controller "cpu", as opposed to "cpuset". */
static bool lists_cpu(char *list) {
    while (list) {
        if (strcmp(strsep(&list, ","), "cpu") == 0) {
            return true;
        }
    }
    return false;
}

/* Finds the process's group, from lines of the form "id:controllers:group". */
static bool find_group(const char *root, cgroup_version version, char group[PATH_MAX]) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file) {
        return false;
    }
    bool found = false;
    char line[PATH_MAX];
    while (!found && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        found = rest && (version == CGROUP_V2 ? !*controllers : lists_cpu(controllers));
        if (found) {
            (void)snprintf(group, PATH_MAX, "%s", strsep(&rest, "\n"));
        }
    }
    (void)fclose(file);
    return found;
}

/* The part of `group` below the mounted group `top`. A container may see only its own group. */
static const char *path_below(const char *group, const char *top) {
    size_t length = strcmp(top, "/") == 0 ? 0 : strlen(top);
    bool inside = strncmp(group, top, length) == 0 && group[length] == '/';
    return inside && !strstr(group, "/..") ? group + length : "";
}

static int quota_of_hierarchy(const char *root, cgroup_version version, const char *top,
                              const char *mount_point) {
    char group[PATH_MAX];
    if (!find_group(root, version, group)) {
        return INT_MAX;
    }
    char folder[PATH_MAX];
    int length =
        snprintf(folder, sizeof folder, "%s%s%s", root, mount_point, path_below(group, top));
    if (length >= (int)sizeof folder) {
        return INT_MAX;
    }
    char *below_mount = folder + strlen(root) + strlen(mount_point);
    int quota = quota_of_folder(folder, version);
    for (char *slash = strrchr(below_mount, '/'); slash; slash = strrchr(below_mount, '/')) {
        *slash = '\0';
        quota = smaller(quota, quota_of_folder(folder, version));
    }
    return quota;
}

/* `line` is "id parent device top mount-point options... - type source options". */
static int quota_of_mount(const char *root, char *line) {
    char *tail = strstr(line, " - ");
    if (!tail) {
        return INT_MAX;
    }
    *tail = '\0';
    tail += strlen(" - ");
    const char *type = strsep(&tail, " ");
    strsep(&tail, " ");
    char *options = strsep(&tail, "\n");
    for (int skipped = 0; skipped < 3; skipped++) {
        strsep(&line, " ");
    }
    const char *top = strsep(&line, " ");
    const char *mount_point = strsep(&line, " ");
    if (mount_point && strcmp(type, "cgroup2") == 0) {
        return quota_of_hierarchy(root, CGROUP_V2, top, mount_point);
    }
    if (mount_point && strcmp(type, "cgroup") == 0 && lists_cpu(options)) {
        return quota_of_hierarchy(root, CGROUP_V1, top, mount_point);
    }
    return INT_MAX;
}

int cpu_count_quota(const char *root) {
    FILE *file = open_in(root, "proc/self/mountinfo");
    if (!file) {
        return INT_MAX;
    }
    int quota = INT_MAX;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, file)) {
        quota = smaller(quota, quota_of_mount(root, line));
    }
    (void)fclose(file);
    return quota;
}

static int count_allowed_processors(void) {
    cpu_set_t mask[MASK_BITS / CPU_SETSIZE];
    if (sched_getaffinity(0, sizeof mask, mask) == 0) {
        return CPU_COUNT_S(sizeof mask, mask);
    }
    return (int)sysconf(_SC_NPROCESSORS_ONLN);
}

int cpu_count_available(void) {
    int count = smaller(count_allowed_processors(), cpu_count_quota(""));
    return count > 1 ? count : 1;
}
