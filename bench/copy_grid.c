/* Times one point of the copy and join grid, and memcpy beside it. This is C because a call from
 * Python would take longer than the smaller copies. */
#include <string.h>
#include <time.h>
#include <treadle.h>

/* Each is timed for this long, in batches, and at least three times. */
#define SECONDS 0.004
#define BATCH_SECONDS 0.00002

typedef struct work {
    tdl_array *target;
    tdl_array *const *inputs;
    int count;
    int axis;
    bool is_expression;
    char *to;
    const char *from;
    int64_t bytes;
    int threads;
} work;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static int run_treadle(const work *job) {
    tdl_scope scope = tdl_scope_begin();
    tdl_array *parts[4];
    for (int part = 0; part < job->count; part++) {
        parts[part] = job->is_expression ? tdl_add(job->inputs[part], part + 1) : job->inputs[part];
    }
    tdl_array *value = job->count == 1 ? parts[0] : tdl_concat(parts, job->count, job->axis);
    tdl_status status = tdl_assign(job->target, value);
    tdl_scope_end(scope);
    return status;
}

static int run_one_memcpy(const work *job) {
    memcpy(job->to, job->from, job->bytes);
    return 0;
}

static int run_memcpy(const work *job) {
    int64_t share = (job->bytes + 64 * job->threads - 1) / (64 * job->threads) * 64;
#pragma omp parallel for
    for (int64_t first = 0; first < job->bytes; first += share) {
        int64_t left = job->bytes - first;
        memcpy(job->to + first, job->from + first, left < share ? left : share);
    }
    return 0;
}

/* The least seconds for one run, or -1 on failure. */
static double least_time(int (*run)(const work *job), const work *job) {
    double least = 1e9;
    double begun = now();
    for (int round = 0; round < 3 || now() - begun < SECONDS; round++) {
        int batch = least < BATCH_SECONDS ? (int)(BATCH_SECONDS / least) : 1;
        double start = now();
        for (int call = 0; call < batch; call++) {
            if (run(job)) {
                return -1;
            }
        }
        double seconds = (now() - start) / batch;
        least = seconds < least ? seconds : least;
    }
    return least;
}

double time_treadle(tdl_array *target, tdl_array *const *inputs, int count, int axis,
                    bool is_expression) {
    work job = {target, inputs, count, axis, is_expression, NULL, NULL, 0, 0};
    return run_treadle(&job) ? -1 : least_time(run_treadle, &job);
}

/* On all the threads, or on one if that is faster. */
double time_memcpy(char *to, const char *from, int64_t bytes, int threads) {
    const work job = {.to = to, .from = from, .bytes = bytes, .threads = threads};
    double alone = least_time(run_one_memcpy, &job);
    double shared = least_time(run_memcpy, &job);
    return shared < alone ? shared : alone;
}
