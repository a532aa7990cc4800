// Linear interpolation on evenly spaced knots in OpenCL.
kernel void interp(global double *y, global const double *x, global const double *knots,
                   global const double *values, long n, long m) {
    long i = get_global_id(0);
    double v = x[i], lo = knots[0], hi = knots[m - 1];
    long k = clamp((long)((v - lo) * ((m - 1) / (hi - lo))), 0L, m - 2);
    double slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k]);
    y[i] = v < lo || v > hi ? 0 : values[k] + slope * (v - knots[k]);
}
