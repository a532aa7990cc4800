/* What the stand-in driver exports for tests, beside the driver API. */
#ifndef TREADLE_TESTS_CUDA_PROBE_H
#define TREADLE_TESTS_CUDA_PROBE_H

typedef struct stand_in_counts {
    long launches_queued;
    long launches_run;
    long waits;        /* Calls that block the host. */
    long allocations;  /* Of device or page-locked memory, ever. */
    long live_objects; /* Allocations, modules, streams, events and references to contexts. */
    long last_block_threads;
    long failures;
    char last_failure[512];
} stand_in_counts;

__attribute__((visibility("default"))) stand_in_counts stand_in_read_counts(void);

#endif
