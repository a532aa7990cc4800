// Mandelbrot escape times in ISPC.
#include "../tasks.isph"

task void part(uniform int counts[], uniform int limit, uniform int h, uniform int w) {
    for (uniform int i = PART_START(h); i < PART_END(h); i++) {
        foreach (j = 0 ... w) {
            float cx = -2 + j * (3.0f / w), cy = -1.5f + i * (3.0f / h);
            float x = 0, y = 0;
            int steps = 0;
            for (; steps < limit; steps++) {
                if (x * x + y * y > 4) {
                    break;
                }
                float next_x = x * x - y * y + cx, next_y = 2 * x * y + cy;
                unmasked {
                    x = next_x;
                    y = next_y;
                }
            }
            counts[i * w + j] = steps;
        }
    }
}

export void mandelbrot(uniform int counts[], uniform int64 limit, uniform int64 h,
                       uniform int64 w) {
    launch[TASKS] part(counts, limit, h, w);
}
