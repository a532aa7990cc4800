/* a x + y with OpenMP. */
#include <stdint.h>

void axpy(float *restrict z, float a, const float *x, const float *y, int64_t n) {
#pragma omp parallel for simd
    for (int64_t i = 0; i < n; i++) {
        z[i] = a * x[i] + y[i];
    }
}
