/* Sums along each axis of a matrix with OpenMP. */
#include <stdint.h>
#include <string.h>

void sum_down_columns(float *restrict sums, const float *x, int64_t h, int64_t w) {
    memset(sums, 0, w * sizeof *sums);
#pragma omp parallel for reduction(+ : sums[ : w])
    for (int64_t i = 0; i < h; i++) {
#pragma omp simd
        for (int64_t j = 0; j < w; j++) {
            sums[j] += x[i * w + j];
        }
    }
}

void sum_along_rows(float *restrict sums, const float *x, int64_t h, int64_t w) {
#pragma omp parallel for
    for (int64_t i = 0; i < h; i++) {
        float sum = 0;
#pragma omp simd reduction(+ : sum)
        for (int64_t j = 0; j < w; j++) {
            sum += x[i * w + j];
        }
        sums[i] = sum;
    }
}
