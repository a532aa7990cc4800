// Linear interpolation on evenly spaced knots in ISPC.
#include "../tasks.isph"

task void part(uniform double y[], uniform const double x[], uniform const double knots[],
               uniform const double values[], uniform int64 n, uniform int m) {
    uniform double lo = knots[0], hi = knots[m - 1];
    uniform double scale = (m - 1) / (hi - lo);
    foreach (i = PART_START(n) ... PART_END(n)) {
        double v = x[i];
        int k = clamp((int)((v - lo) * scale), 0, m - 2);
        double knot = knots[k], value = values[k];
        double inside = value + (values[k + 1] - value) * (v - knot) / (knots[k + 1] - knot);
        y[i] = select(or(v < lo, v > hi), (double)0, inside);
    }
}

export void interp(uniform double y[], uniform const double x[], uniform const double knots[],
                   uniform const double values[], uniform int64 n, uniform int64 m) {
    launch[TASKS] part(y, x, knots, values, n, m);
}
