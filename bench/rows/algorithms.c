/* A running sum as one writes it by hand, on one thread or, in two passes, on all. */
#include <stdint.h>

enum {
    PARTS = 256
};

static void add_up(float *y, const float *x, int64_t start, int64_t end, float total) {
    for (int64_t i = start; i < end; i++) {
        total += x[i];
        y[i] = total;
    }
}

void running_sum_serial(float *y, const float *x, int64_t n) {
    add_up(y, x, 0, n, 0);
}

void running_sum(float *y, const float *x, int64_t n) {
    float before[PARTS + 1] = {0};
#pragma omp parallel for
    for (int64_t part = 0; part < PARTS; part++) {
        float total = 0;
#pragma omp simd reduction(+ : total)
        for (int64_t i = n * part / PARTS; i < n * (part + 1) / PARTS; i++) {
            total += x[i];
        }
        before[part + 1] = total;
    }
    add_up(before, before, 0, PARTS, 0);
#pragma omp parallel for
    for (int64_t part = 0; part < PARTS; part++) {
        add_up(y, x, n * part / PARTS, n * (part + 1) / PARTS, before[part]);
    }
}
