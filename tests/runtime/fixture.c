/* What the runtime's tests share. */
#include "runtime/fixture.h"

#include "support/pool_threads.h"

#include <ftw.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    MAX_MODULES = 32,
    OPEN_FOLDERS = 8
};

tdl_device *the_device;

static tdl_scope scope;
static tdl_module *modules[MAX_MODULES];
static int module_count;
static char folder[PATH_MAX];

const char *test_path(const char *name) {
    static char path[2 * PATH_MAX];
    (void)snprintf(path, sizeof path, "%s/%s", folder, name);
    return path;
}

void write_file(const char *path, const char *contents) {
    FILE *file = fopen(path, "w");
    assert_non_null(file);
    assert_true(fputs(contents, file) >= 0);
    assert_int_equal(fclose(file), 0);
}

int fixture_set_up(void **state) {
    (void)state;
    (void)snprintf(folder, sizeof folder, "%s/runtime-test-XXXXXX", TREADLE_BINARY_DIR);
    assert_non_null(mkdtemp(folder));
    setenv("TREADLE_CACHE", test_path("cache"), 1);
    the_device = tdl_device_open(NULL);
    assert_ok(the_device ? TDL_OK : tdl_error_status());
    scope = tdl_scope_begin();
    return 0;
}

static int remove_item(const char *path, const struct stat *status, int kind, struct FTW *place) {
    (void)status;
    (void)kind;
    (void)place;
    return remove(path);
}

int fixture_tear_down(void **state) {
    (void)state;
    tdl_scope_end(scope);
    while (module_count > 0) {
        tdl_module_free(modules[--module_count]);
    }
    tdl_device_close(the_device);
    return nftw(folder, remove_item, OPEN_FOLDERS, FTW_DEPTH | FTW_PHYS);
}

bool fixture_has_device(void) {
    tdl_device *opened = tdl_device_open(NULL);
    if (!opened) {
        (void)printf("skipped: %s\n", tdl_error());
        return false;
    }
    tdl_device_close(opened);
    return true;
}

bool fixture_has_host_memory(void) {
    const char *name = tdl_device_name(the_device);
    return strncmp(name, "cpu", 3) == 0 || strcmp(name, "reference") == 0;
}

tdl_kernel *parse_kernel(const char *name, const char *source) {
    assert_true(module_count < MAX_MODULES);
    modules[module_count] = tdl_module_parse("test.tdl", source);
    tdl_kernel *kernel = tdl_module_kernel(modules[module_count++], name);
    assert_ok(kernel ? TDL_OK : tdl_error_status());
    return kernel;
}

int64_t statistic(tdl_statistic which) {
    return tdl_device_stat(the_device, which);
}

int64_t resident_bytes(void) {
    char line[256] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    assert_non_null(file);
    assert_non_null(fgets(line, sizeof line, file));
    assert_int_equal(fclose(file), 0);
    return strtoll(strchr(line, ' '), NULL, 10) * sysconf(_SC_PAGESIZE);
}

int run_in_child(int (*work)(void *context), void *context) {
    (void)fflush(NULL);
    pid_t child = fork_beside_threads();
    assert_true(child >= 0);
    if (child == 0) {
        _exit(work(context));
    }
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    return status;
}

void check_ok(tdl_status status, const char *file, int line) {
    if (status) {
        print_error("failed: %s\n", tdl_error());
        _fail(file, line);
    }
}

void check_contains(const char *text, const char *const *pieces, const char *file, int line) {
    for (; *pieces; pieces++) {
        if (!text || !strstr(text, *pieces)) {
            print_error("expected '%s' in: %s\n", *pieces, text ? text : tdl_error());
            _fail(file, line);
        }
    }
}

void check_failure(tdl_status status, tdl_status expected, const char *const *pieces,
                   const char *file, int line) {
    if (status != expected) {
        print_error("expected status %d, got %d: %s\n", expected, status, tdl_error());
        _fail(file, line);
    }
    check_contains(tdl_error(), pieces, file, line);
}

void check_doubles(tdl_array *array, const double *expected, size_t bytes, const char *file,
                   int line) {
    double found[64];
    assert_true(bytes <= sizeof found);
    check_ok(tdl_read(array, found, bytes), file, line);
    for (size_t index = 0; index < bytes / sizeof(double); index++) {
        if (found[index] != expected[index]) {
            print_error("element %zu is %.17g, not %.17g\n", index, found[index], expected[index]);
            _fail(file, line);
        }
    }
}
