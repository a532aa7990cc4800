/* Functions of distance with OpenMP. */
#include <math.h>
#include <stdint.h>

typedef struct point {
    float x, y, z;
} point;

void radial_basis(float *restrict out, const point *p, int64_t n) {
#pragma omp parallel for simd
    for (int64_t i = 0; i < n; i++) {
        out[i] = expf(-1 / (1 - sqrtf(p[i].x * p[i].x + p[i].y * p[i].y + p[i].z * p[i].z)));
    }
}

void lennard_jones_gauss(float *restrict energy, const point *a, const point *b, int64_t n) {
#pragma omp parallel for simd
    for (int64_t i = 0; i < n; i++) {
        float x = a[i].x - b[i].x;
        float y = a[i].y - b[i].y;
        float z = a[i].z - b[i].z;
        float square = x * x + y * y + z * z;
        float r = sqrtf(square);
        float sixth = 1 / (square * square * square);
        float near = 4 * (sixth * sixth - sixth) + 0.5f * expf(-0.5f * (r - 1.5f) * (r - 1.5f));
        energy[i] = near * (r < 3); /* gcc would not vectorise a call under a condition. */
    }
}
