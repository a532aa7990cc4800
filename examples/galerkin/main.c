/* Solves three problems with known solutions by the method of scheme.tdl, and prints the errors. */
#include "mesh.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static const char usage[] =
    "usage: galerkin advection|mortar|euler [CELLS]\n"
    "\n"
    "  advection  a sine wave on 16 x 16 elements\n"
    "  mortar     the same on 4 x 4, with those of the right half split in four\n"
    "  euler      the Euler equations on 16 x 16\n"
    "  CELLS      another even number of elements a side\n"
    "\n"
    "TREADLE_DEVICE chooses the device.\n";

enum {
    MOST_VARIABLES = 4,
    MOST_CELLS = 4096
};

typedef struct problem {
    const char *name;
    const char *source;
    int variables;
    int cells;
    bool refined;
    double low; /* The domain is [low, low + 2]^2. */
    double end;
    double cfl;
} problem;

static const problem problems[] = {
    {"advection", EXAMPLE_DIR "/advection.tdl", 1, 16, false, -1, 1, 1.6},
    {"mortar", EXAMPLE_DIR "/advection.tdl", 1, 4, true, -1, 1, 1.6},
    {"euler", EXAMPLE_DIR "/euler.tdl", 4, 16, false, 0, 2, 1},
};

static void check(tdl_status status) {
    if (status) {
        fprintf(stderr, "%s\n", tdl_error());
        exit(1);
    }
}

static problem parse_problem(int argc, char **argv) {
    if (argc == 2 && strcmp(argv[1], "--help") == 0) {
        fputs(usage, stdout);
        exit(0);
    }
    for (size_t i = 0; i < sizeof problems / sizeof *problems && (argc == 2 || argc == 3); i++) {
        problem chosen = problems[i];
        char *end = "";
        long cells = argc == 3 ? strtol(argv[2], &end, 10) : chosen.cells;
        bool is_size = !*end && cells >= 2 && cells <= MOST_CELLS && cells % 2 == 0;
        if (strcmp(argv[1], chosen.name) == 0 && is_size) {
            chosen.cells = (int)cells;
            return chosen;
        }
    }
    fputs(usage, stderr);
    exit(2);
}

static void show_progress(double t, double end, time_t *shown_at) {
    if (time(NULL) >= *shown_at + 2) {
        fprintf(stderr, "t = %.3f of %g\n", t, end);
        *shown_at = time(NULL);
    }
}

static void print_errors(const char *title, const double *errors, int count) {
    printf("%s", title);
    for (int i = 0; i < count; i++) {
        printf(" %.17g", errors[i]);
    }
    printf("\n");
}

int main(int argc, char **argv) {
    problem chosen = parse_problem(argc, argv);
    tdl_device *device = tdl_device_open(NULL);
    tdl_module *module = tdl_module_load(chosen.source);
    tdl_scope scope = tdl_scope_begin();
    mesh grid = mesh_create(device, chosen.low, chosen.cells, chosen.refined);
    check(grid.elements ? TDL_OK : tdl_error_status());
    tdl_shape shape = TDL_SHAPE(tdl_extent(grid.elements, 0), 4, 4, chosen.variables);
    tdl_array *u = tdl_empty(device, TDL_F64, shape);
    tdl_array *rates = tdl_empty(device, TDL_F64, shape);
    tdl_array *slopes = tdl_zeros(device, TDL_F64, shape);
    check(tdl_launch(tdl_module_kernel(module, "start"), u, grid.elements));

    double t = 0;
    time_t shown_at = time(NULL);
    while (t < chosen.end) {
        check(tdl_launch(tdl_module_kernel(module, "step"), &t, u, rates, slopes, grid.elements,
                         grid.interfaces, grid.mortars, chosen.cfl, chosen.end));
        show_progress(t, chosen.end, &shown_at);
    }

    double errors[2 * MOST_VARIABLES];
    tdl_array *found = tdl_empty(device, TDL_F64, TDL_SHAPE(2, chosen.variables));
    check(tdl_launch(tdl_module_kernel(module, "errors"), found, u, grid.elements, t));
    check(tdl_read(found, errors, (size_t)tdl_size(found) * sizeof(double)));
    print_errors("l2", errors, chosen.variables);
    print_errors("linf", errors + chosen.variables, chosen.variables);

    tdl_scope_end(scope);
    tdl_module_free(module);
    tdl_device_close(device);
    return 0;
}
