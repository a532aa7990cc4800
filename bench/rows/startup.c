/* Many launches in a row on a few elements, from C, beside as many OpenMP loops. */
#include <treadle.h>

void launch_often(tdl_kernel *kernel, tdl_array *z, float a, tdl_array *x, tdl_array *y,
                  int64_t launches) {
    for (int64_t launch = 0; launch < launches; launch++) {
        if (tdl_launch(kernel, z, a, x, y)) {
            return; /* The check of the result will fail. */
        }
    }
}

void loop_often(float *z, float a, const float *x, const float *y, int64_t n, int64_t loops) {
    for (int64_t loop = 0; loop < loops; loop++) {
#pragma omp parallel for
        for (int64_t i = 0; i < n; i++) {
            z[i] = a * x[i] + y[i];
        }
    }
}
