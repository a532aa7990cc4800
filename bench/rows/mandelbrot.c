/* Mandelbrot escape times with OpenMP. */
#include <stdint.h>

void mandelbrot(int32_t *counts, int64_t limit, int64_t h, int64_t w) {
#pragma omp parallel for schedule(dynamic)
    for (int i = 0; i < h; i++) {
        for (int j = 0; j < w; j++) {
            float cx = -2 + j * (3.0f / w);
            float cy = -1.5f + i * (3.0f / h);
            float x = 0;
            float y = 0;
            int steps = 0;
            for (; steps < limit && x * x + y * y <= 4; steps++) {
                float next = x * x - y * y + cx;
                y = 2 * x * y + cy;
                x = next;
            }
            counts[i * w + j] = steps;
        }
    }
}
