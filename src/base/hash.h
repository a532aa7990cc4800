/* Hashes of bytes, by xxHash. */
#ifndef TREADLE_BASE_HASH_H
#define TREADLE_BASE_HASH_H

#include <stddef.h>
#include <stdint.h>

/* Wide enough to stand for what was hashed. */
typedef struct hash128 {
    uint64_t low;
    uint64_t high;
} hash128;

uint64_t hash_bytes(const void *bytes, size_t size);
hash128 hash_bytes_128(const void *bytes, size_t size);

/* Folds one word into a running hash, for tables that compare their keys as well. */
static inline uint64_t hash_mix(uint64_t hash, uint64_t word) {
    hash = (hash ^ word) * 0x9E3779B97F4A7C15U;
    return hash ^ (hash >> 29);
}

#endif
