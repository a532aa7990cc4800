// European call prices in ISPC.
#include "../tasks.isph"

static inline float normal_below(float d) {
    float k = 1 / (1 + 0.2316419f * abs(d));
    float inner = 1.781477937f + k * (-1.821255978f + k * 1.330274429f);
    float series = k * (0.31938153f + k * (-0.356563782f + k * inner));
    float tail = 0.3989422804f * exp(-0.5f * d * d) * series;
    return d > 0 ? 1 - tail : tail;
}

task void part(uniform float price[], uniform const float spot[], uniform const float strike[],
               uniform const float years[], uniform float rate, uniform float volatility,
               uniform int64 n) {
    foreach (i = PART_START(n) ... PART_END(n)) {
        float width = volatility * sqrt(years[i]);
        float d = (log(spot[i] / strike[i]) + rate * years[i]) / width + 0.5f * width;
        float discounted = strike[i] * exp(-rate * years[i]);
        price[i] = spot[i] * normal_below(d) - discounted * normal_below(d - width);
    }
}

export void black_scholes(uniform float price[], uniform const float spot[],
                          uniform const float strike[], uniform const float years[],
                          uniform float rate, uniform float volatility, uniform int64 n) {
    launch[TASKS] part(price, spot, strike, years, rate, volatility, n);
}
