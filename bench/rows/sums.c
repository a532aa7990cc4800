/* Sums with OpenMP. */
#include <stdint.h>

void sum(float *total, const float *x, int64_t n) {
    float partial = 0;
#pragma omp parallel for simd reduction(+ : partial)
    for (int64_t i = 0; i < n; i++) {
        partial += x[i];
    }
    *total = partial;
}

void squared_distance(float *total, const float *x, const float *y, int64_t n) {
    float partial = 0;
#pragma omp parallel for simd reduction(+ : partial)
    for (int64_t i = 0; i < n; i++) {
        partial += (x[i] - y[i]) * (x[i] - y[i]);
    }
    *total = partial;
}
