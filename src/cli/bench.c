/* `treadle bench`: times the first call by itself, then samples the steady state. */
#include "commands.h"
#include "outputs.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>

enum {
    FEWEST_SAMPLES = 5,
    MOST_SAMPLES = 10000,
    BIN_COUNT = 10,
    BAR_WIDTH = 40
};

/* Quick calls are timed in batches at least this long, so that reading the clock does not show. */
static const double shortest_sample_ms = 0.05;

typedef struct measurement {
    double first_call_ms;
    double compile_ms;
    int64_t compiles;
    int64_t disk_hits;
    int64_t batch;                   /* Calls in each sample. */
    double samples_ms[MOST_SAMPLES]; /* The time of one call, in rising order. */
    int sample_count;
} measurement;

static double now_ms(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

/* Repeats a call as a C program would make it, with no names to look up, where that can be done. */
typedef struct repeater {
    const invocation *job;
    tdl_value *values; /* In the parameters' order; NULL when the call needs its names. */
    size_t value_count;
} repeater;

static repeater repeater_make(const invocation *job) {
    repeater made = {job, calloc((size_t)job->parameter_count + 1, sizeof(tdl_value)), 0};
    bool possible = made.values != NULL;
    bool finds_device = false;
    for (int i = 0; possible && i < job->parameter_count; i++) {
        const tdl_argument *argument =
            invocation_find_argument(job, tdl_parameter_name(job->signature, i));
        if (argument) {
            possible = made.value_count == (size_t)i;
            finds_device |= argument->value.kind == TDL_VALUE_ARRAY;
            made.values[made.value_count++] = argument->value;
        }
    }
    for (size_t i = 0; i < job->call.argument_count; i++) {
        possible &= job->arguments[i].value.kind != TDL_VALUE_TYPE;
    }
    if (!possible || !finds_device) {
        free(made.values);
        made.values = NULL;
    }
    return made;
}

static outcome time_calls(const repeater *calls, int64_t count, double *elapsed_ms) {
    const tdl_call *call = &calls->job->call;
    tdl_status status = TDL_OK;
    double start = now_ms();
    for (int64_t i = 0; !status && i < count; i++) {
        if (!calls->values) {
            status = tdl_call_launch(call, NULL);
        } else if (call->groups.count > 0) {
            status = tdl_launch_rawv(call->kernel, call->groups, call->group_size, calls->values,
                                     calls->value_count);
        } else {
            status = tdl_launchv(call->kernel, calls->values, calls->value_count);
        }
    }
    if (status || tdl_device_sync(call->device)) {
        return report_library_error();
    }
    *elapsed_ms = now_ms() - start;
    return SUCCESS;
}

static int compare_times(const void *one, const void *other) {
    double difference = *(const double *)one - *(const double *)other;
    return (difference > 0) - (difference < 0);
}

static outcome sample(const repeater *calls, double budget_ms, measurement *result) {
    double deadline = now_ms() + budget_ms;
    double wanted_ms = fmax(shortest_sample_ms, budget_ms / MOST_SAMPLES);
    double elapsed_ms = 0;
    if (time_calls(calls, 1, &elapsed_ms)) { /* Warms the caches. */
        return FAULT;
    }
    for (result->batch = 1; elapsed_ms < 20 * wanted_ms; result->batch *= 2) {
        if (time_calls(calls, result->batch, &elapsed_ms)) {
            return FAULT;
        }
        if (elapsed_ms >= wanted_ms) {
            break;
        }
    }
    while (result->sample_count < FEWEST_SAMPLES ||
           (result->sample_count < MOST_SAMPLES && now_ms() < deadline)) {
        if (time_calls(calls, result->batch, &elapsed_ms)) {
            return FAULT;
        }
        result->samples_ms[result->sample_count++] = elapsed_ms / (double)result->batch;
    }
    qsort(result->samples_ms, (size_t)result->sample_count, sizeof(double), compare_times);
    return SUCCESS;
}

static outcome measure(invocation *job, measurement *result) {
    double start = now_ms();
    if (invocation_launch(job)) {
        return FAULT;
    }
    result->first_call_ms = now_ms() - start;
    result->compile_ms = (double)tdl_device_stat(job->device, TDL_COMPILE_NANOSECONDS) * 1e-6;
    result->compiles = tdl_device_stat(job->device, TDL_COMPILES);
    result->disk_hits = tdl_device_stat(job->device, TDL_DISK_CACHE_HITS);

    repeater calls = repeater_make(job);
    double seconds = job->options->seconds > 0 ? job->options->seconds : 1;
    outcome sampled = sample(&calls, seconds * 1e3, result);
    free(calls.values);
    return sampled;
}

static double quantile(const measurement *times, double fraction) {
    double place = fraction * (times->sample_count - 1);
    double below = times->samples_ms[(int)floor(place)];
    return below + (times->samples_ms[(int)ceil(place)] - below) * (place - floor(place));
}

/* The interquartile range, as a fraction of the median. */
static double spread(const measurement *times) {
    return (quantile(times, 0.75) - quantile(times, 0.25)) / quantile(times, 0.5);
}

static void print_json(const measurement *times) {
    printf("{\"first_call_ms\": %.6g, \"compile_ms\": %.6g, \"median_ms\": %.6g, \"min_ms\": %.6g, "
           "\"spread\": %.4g, \"samples\": %d, \"calls_per_sample\": %" PRId64
           ", \"compiles\": %" PRId64 ", \"disk_cache_hits\": %" PRId64 "}\n",
           times->first_call_ms, times->compile_ms, quantile(times, 0.5), times->samples_ms[0],
           spread(times), times->sample_count, times->batch, times->compiles, times->disk_hits);
}

static void print_time(const char *label, double ms) {
    if (ms >= 1e3) {
        printf("%-11s%#8.4g s ", label, ms / 1e3);
    } else if (ms >= 1) {
        printf("%-11s%#8.4g ms", label, ms);
    } else if (ms >= 1e-3) {
        printf("%-11s%#8.4g us", label, ms * 1e3);
    } else {
        printf("%-11s%#8.4g ns", label, ms * 1e6);
    }
}

/* The bins end at the 95th percentile, so that a few interruptions do not squeeze all the rest into
 * one. A last bin holds what is beyond. */
static void print_distribution(const measurement *times) {
    double least = times->samples_ms[0];
    double width = (quantile(times, 0.95) - least) / BIN_COUNT;
    int counts[BIN_COUNT + 1] = {0};
    int tallest = 0;
    for (int i = 0; i < times->sample_count; i++) {
        int bin = width > 0 ? (int)fmin((times->samples_ms[i] - least) / width, BIN_COUNT) : 0;
        if (++counts[bin] > tallest) {
            tallest = counts[bin];
        }
    }
    for (int bin = 0; bin <= (width > 0 ? BIN_COUNT : 0); bin++) {
        print_time(bin == 0 ? "from" : bin == BIN_COUNT ? "beyond" : "", least + bin * width);
        printf(" %5d |", counts[bin]);
        for (int column = 0; column * tallest < counts[bin] * BAR_WIDTH; column++) {
            putchar('#');
        }
        putchar('\n');
    }
}

static void print_summary(const invocation *job, const measurement *times) {
    printf("%s on %s (%s)\n\n", tdl_signature_name(job->signature), tdl_device_name(job->device),
           tdl_device_description(job->device));
    print_time("first call", times->first_call_ms);
    print_time("\n compiling ", times->compile_ms);
    printf("   tasks: %" PRId64 " compiled, %" PRId64 " from the disk cache\n", times->compiles,
           times->disk_hits);
    print_time("median", quantile(times, 0.5));
    printf("   spread %.1f%%, over %d samples of %" PRId64 " %s\n", 100 * spread(times),
           times->sample_count, times->batch, times->batch == 1 ? "call" : "calls");
    print_time("fastest", times->samples_ms[0]);
    printf("\n\n");
    print_distribution(times);
}

outcome command_bench(const options *given) {
    invocation job;
    measurement times = {0};
    outcome result = invocation_begin(&job, given, tdl_device_open(given->device));
    if (!result) {
        result = outputs_check(&job);
    }
    if (!result) {
        result = measure(&job, &times);
    }
    if (!result) {
        if (given->json) {
            print_json(&times);
        } else {
            print_summary(&job, &times);
        }
        result = invocation_print_profile(&job) ? FAULT : outputs_save(&job);
    }
    invocation_end(&job);
    return result;
}
