/* SplitMix64, so that a seed means the same program on every machine. */
#ifndef TREADLE_TESTS_DIFFERENTIAL_RANDOM_H
#define TREADLE_TESTS_DIFFERENTIAL_RANDOM_H

#include <stdbool.h>
#include <stdint.h>

static inline uint64_t random_next(uint64_t *state) {
    uint64_t bits = *state += 0x9E3779B97F4A7C15U;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBU;
    return bits ^ (bits >> 31);
}

static inline int random_below(uint64_t *state, int end) {
    return (int)(random_next(state) % (uint64_t)end);
}

static inline bool random_chance(uint64_t *state, int percent) {
    return random_below(state, 100) < percent;
}

#define RANDOM_PICK(state, choices)                                                                \
    ((choices)[random_below(state, (int)(sizeof(choices) / sizeof((choices)[0])))])

#endif
