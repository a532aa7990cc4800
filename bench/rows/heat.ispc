// One step of the heat equation in ISPC.
#include "../tasks.isph"

task void part(uniform float v[], uniform const float u[], uniform float rate, uniform int h,
               uniform int w) {
    for (uniform int i = 1 + PART_START(h - 2); i < 1 + PART_END(h - 2); i++) {
        foreach (at = i * w + 1 ... i * w + w - 1) {
            float around = u[at - w] + u[at + w] + u[at - 1] + u[at + 1];
            v[at] = u[at] + rate * (around - 4 * u[at]);
        }
    }
}

export void heat(uniform float v[], uniform const float u[], uniform float rate, uniform int64 h,
                 uniform int64 w) {
    launch[TASKS] part(v, u, rate, h, w);
}
