/* Linear interpolation on evenly spaced knots with OpenMP. It has no branch, so it can vectorise.
 */
#include <stdint.h>

void interp(double *restrict y, const double *x, const double *knots, const double *values,
            int64_t n, int64_t m) {
    double lo = knots[0];
    double hi = knots[m - 1];
    double scale = (double)(m - 1) / (hi - lo);
    int last = (int)m - 2;
#pragma omp parallel for simd
    for (int64_t i = 0; i < n; i++) {
        double v = x[i];
        int k = (int)((v - lo) * scale);
        k = k < 0 ? 0 : k > last ? last : k;
        double slope = (values[k + 1] - values[k]) / (knots[k + 1] - knots[k]);
        double inside = values[k] + slope * (v - knots[k]);
        y[i] = v < lo || v > hi ? 0 : inside;
    }
}
