/* Interpolates 2.5 million queries in a table of sines with examples/interp.tdl, checks the result,
 * and times it beside a plain C loop. TREADLE_DEVICE chooses where the kernel runs. */
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <treadle.h>

enum {
    KNOTS = 300,
    ROWS = 500,
    COLUMNS = 5000,
    QUERIES = ROWS * COLUMNS,
    MOST_ROUNDS = 15
};

typedef struct problem {
    double knots[KNOTS];
    double values[KNOTS];
    double x[QUERIES];
    double from_c[QUERIES];
    double from_treadle[QUERIES];
} problem;

/* In milliseconds; the last two are the best of the rounds. */
typedef struct timings {
    double first_call;
    double treadle;
    double plain_c;
} timings;

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static void fill_inputs(problem *data) {
    for (int k = 0; k < KNOTS; k++) {
        data->knots[k] = 0.01 + (3.15 - 0.01) * k / (KNOTS - 1);
        data->values[k] = sin(data->knots[k]);
    }
    for (int i = 0; i < QUERIES; i++) {
        data->x[i] = 3.14 * (i % COLUMNS) / (COLUMNS - 1);
    }
}

static void interpolate_in_c(problem *data) {
    const double *knots = data->knots;
    const double *values = data->values;
    double scale = (KNOTS - 1) / (knots[KNOTS - 1] - knots[0]);
    for (int i = 0; i < QUERIES; i++) {
        double v = data->x[i];
        if (v < knots[0] || v > knots[KNOTS - 1]) {
            data->from_c[i] = 0;
            continue;
        }
        int k = (int)((v - knots[0]) * scale);
        k = k < KNOTS - 2 ? k : KNOTS - 2;
        double slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k]);
        data->from_c[i] = values[k] + slope * (v - knots[k]);
    }
}

/* Returns false when Treadle fails. A failed call gives NULL, which fails the launch with the first
 * message, so only the statuses need checking. */
static bool race(tdl_device *device, tdl_kernel *interp, problem *data, timings *times) {
    tdl_array *knots = tdl_from_host(device, TDL_F64, TDL_SHAPE(KNOTS), data->knots);
    tdl_array *values = tdl_from_host(device, TDL_F64, TDL_SHAPE(KNOTS), data->values);
    tdl_array *x = tdl_from_host(device, TDL_F64, TDL_SHAPE(ROWS, COLUMNS), data->x);
    tdl_array *y = tdl_zeros(device, TDL_F64, TDL_SHAPE(ROWS, COLUMNS));

    double deadline = now_ms() + 2000;
    for (int round = 0; round < 2 || (round < MOST_ROUNDS && now_ms() < deadline); round++) {
        double start = now_ms();
        interpolate_in_c(data);
        times->plain_c = fmin(times->plain_c, now_ms() - start);

        start = now_ms();
        if (tdl_launch(interp, y, x, knots, values) || tdl_device_sync(device)) {
            return false;
        }
        double *best = round == 0 ? &times->first_call : &times->treadle;
        *best = fmin(*best, now_ms() - start);
    }
    return tdl_read(y, data->from_treadle, sizeof data->from_treadle) == TDL_OK;
}

/* Between knots h apart, a straight line is within h^2 / 8 of a sine. */
static bool check(const problem *data) {
    double bound = pow(data->knots[1] - data->knots[0], 2) / 8;
    double from_c = 0;
    double from_sine = 0;
    bool right = true;
    for (int i = 0; i < QUERIES; i++) {
        double y = data->from_treadle[i];
        double difference = fabs(y - data->from_c[i]);
        double error = fabs(y - (data->x[i] < data->knots[0] ? 0 : sin(data->x[i])));
        right = right && difference <= 1e-12 && error <= bound;
        from_c = fmax(from_c, difference);
        from_sine = fmax(from_sine, error);
    }
    int sample = COLUMNS / 3;
    printf("  at x = %.6f, y = %.6f\n", data->x[sample], data->from_treadle[sample]);
    printf("  largest difference from plain C  %.1e\n", from_c);
    printf("  largest error against the sine   %.3e (theory allows %.3e)\n", from_sine, bound);
    printf("  the result is %s\n\n", right ? "correct" : "WRONG");
    return right;
}

static void print_timings(const timings *times) {
    printf("  Treadle, first call         %7.2f ms (compiles, or reads the cache)\n",
           times->first_call);
    printf("  Treadle, later calls        %7.2f ms\n", times->treadle);
    printf("  plain C loop on one thread  %7.2f ms (%.1f times as long)\n", times->plain_c,
           times->plain_c / times->treadle);
}

int main(void) {
    static problem data;
    fill_inputs(&data);

    tdl_device *device = tdl_device_open(NULL);
    tdl_module *module = tdl_module_load(EXAMPLE_DIR "/../interp.tdl");
    tdl_scope scope = tdl_scope_begin();
    timings times = {INFINITY, INFINITY, INFINITY};
    bool succeeded = race(device, tdl_module_kernel(module, "interp"), &data, &times);
    if (succeeded) {
        printf("Interpolating %d x %d queries between %d knots of a sine, in f64\non %s (%s)\n\n",
               ROWS, COLUMNS, KNOTS, tdl_device_name(device), tdl_device_description(device));
        succeeded = check(&data);
        print_timings(&times);
    } else {
        fprintf(stderr, "%s\n", tdl_error());
    }
    tdl_scope_end(scope);
    tdl_module_free(module);
    tdl_device_close(device);
    return succeeded ? EXIT_SUCCESS : EXIT_FAILURE;
}
