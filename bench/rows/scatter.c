/* A histogram and a scatter-add with OpenMP's array reductions, which keep private copies. */
#include <stdint.h>
#include <string.h>

void histogram(int32_t *counts, const int32_t *keys, int64_t n, int64_t m) {
    memset(counts, 0, m * sizeof *counts);
#pragma omp parallel for reduction(+ : counts[ : m])
    for (int64_t i = 0; i < n; i++) {
        counts[keys[i]]++;
    }
}

void scatter_add(float *sums, const int32_t *keys, const float *values, int64_t n, int64_t m) {
    memset(sums, 0, m * sizeof *sums);
#pragma omp parallel for reduction(+ : sums[ : m])
    for (int64_t i = 0; i < n; i++) {
        sums[keys[i]] += values[i];
    }
}
