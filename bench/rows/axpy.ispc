// a x + y in ISPC.
#include "../tasks.isph"

task void part(uniform float z[], uniform float a, uniform const float x[],
               uniform const float y[], uniform int64 n) {
    foreach (i = PART_START(n) ... PART_END(n)) {
        z[i] = a * x[i] + y[i];
    }
}

export void axpy(uniform float z[], uniform float a, uniform const float x[],
                 uniform const float y[], uniform int64 n) {
    launch[TASKS] part(z, a, x, y, n);
}
