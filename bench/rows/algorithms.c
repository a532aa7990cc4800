/* A running sum as one writes it by hand, on one thread or, in two passes, on all. */
#include <omp.h>
#include <stdint.h>

enum {
    MOST_THREADS = 1024
};

void running_sum_serial(float *y, const float *x, int64_t n) {
    float total = 0;
    for (int64_t i = 0; i < n; i++) {
        total += x[i];
        y[i] = total;
    }
}

void running_sum(float *y, const float *x, int64_t n) {
    static float parts[MOST_THREADS];
#pragma omp parallel
    {
        int me = omp_get_thread_num();
        int64_t start = n * me / omp_get_num_threads();
        int64_t end = n * (me + 1) / omp_get_num_threads();
        float part = 0;
#pragma omp simd reduction(+ : part)
        for (int64_t i = start; i < end; i++) {
            part += x[i];
        }
        parts[me] = part;
#pragma omp barrier
        float total = 0;
        for (int other = 0; other < me; other++) {
            total += parts[other];
        }
        for (int64_t i = start; i < end; i++) {
            total += x[i];
            y[i] = total;
        }
    }
}
