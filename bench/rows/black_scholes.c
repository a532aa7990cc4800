/* European call prices with OpenMP. */
#include <math.h>
#include <stdint.h>

static inline float normal_below(float d) {
    float k = 1 / (1 + 0.2316419f * fabsf(d));
    float inner = 1.781477937f + k * (-1.821255978f + k * 1.330274429f);
    float series = k * (0.31938153f + k * (-0.356563782f + k * inner));
    float tail = 0.3989422804f * expf(-0.5f * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}

void black_scholes(float *restrict price, const float *spot, const float *strike,
                   const float *years, float rate, float volatility, int64_t n) {
#pragma omp parallel for simd
    for (int64_t i = 0; i < n; i++) {
        float width = volatility * sqrtf(years[i]);
        float d = (logf(spot[i] / strike[i]) + rate * years[i]) / width + 0.5f * width;
        float discounted = strike[i] * expf(-rate * years[i]);
        price[i] = spot[i] * normal_below(d) - discounted * normal_below(d - width);
    }
}
