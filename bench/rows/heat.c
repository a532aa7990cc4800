/* One step of the heat equation with OpenMP. */
#include <stdint.h>

void heat(float *restrict v, const float *u, float rate, int64_t h, int64_t w) {
#pragma omp parallel for
    for (int64_t i = 1; i < h - 1; i++) {
#pragma omp simd
        for (int64_t at = i * w + 1; at < i * w + w - 1; at++) {
            float around = u[at - w] + u[at + w] + u[at - 1] + u[at + 1];
            v[at] = u[at] + rate * (around - 4 * u[at]);
        }
    }
}
