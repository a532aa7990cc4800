/* Moves memory in several simple ways, the fastest of which sets a row's floor. Each function
 * touches `count` cache lines in all, and `count` is a multiple of STREAMS. */
#include <stdint.h>
#if defined(__AVX__)
#include <immintrin.h>
#endif

typedef uint64_t line __attribute__((vector_size(64)));

enum {
    STREAMS = 4
};

static volatile uint64_t sink;

/* Several streams at once keep more misses in flight than one does. */
static inline __attribute__((always_inline)) void read_share(const line *memory, int64_t count,
                                                             int streams) {
    int64_t length = count / streams;
    line seen = {0};
#pragma omp for
    for (int64_t i = 0; i < length; i++) {
        for (int stream = 0; stream < streams; stream++) {
            seen ^= memory[stream * length + i];
        }
    }
    sink = seen[0] ^ seen[1] ^ seen[2] ^ seen[3] ^ seen[4] ^ seen[5] ^ seen[6] ^ seen[7];
}

void read_one_stream(const line *memory, int64_t count) {
#pragma omp parallel
    read_share(memory, count, 1);
}

void read_several_streams(const line *memory, int64_t count) {
#pragma omp parallel
    read_share(memory, count, STREAMS);
}

void copy_through_cache(line *memory, int64_t count) {
#pragma omp parallel for
    for (int64_t i = 0; i < count / 2; i++) {
        memory[count / 2 + i] = ~memory[i];
    }
}

void copy_past_cache(line *memory, int64_t count) {
#if defined(__AVX__)
    const __m256i *from = (const __m256i *)memory;
    __m256i *to = (__m256i *)(memory + count / 2);
#pragma omp parallel for
    for (int64_t i = 0; i < count; i++) {
        _mm256_stream_si256(to + i, from[i]);
    }
#else
    copy_through_cache(memory, count);
#endif
}
