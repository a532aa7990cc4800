/* Joins and a transposed copy, as loops written by hand with OpenMP. */
#include <stdint.h>

#define TILE 32

static inline void write_four(float *out, int64_t apart, float x) {
    out[0] = x + 1;
    out[apart] = x * 2;
    out[2 * apart] = 3 - x;
    out[3 * apart] = x * x;
}

void join_rows(float *restrict out, const float *x, int64_t h, int64_t w) {
#pragma omp parallel for simd
    for (int64_t i = 0; i < h * w; i++) {
        write_four(out + i, h * w, x[i]);
    }
}

void join_columns(float *restrict out, const float *x, int64_t h, int64_t w) {
    if (w == 1) {
#pragma omp parallel for simd
        for (int64_t i = 0; i < h; i++) {
            write_four(out + 4 * i, 1, x[i]);
        }
        return;
    }
#pragma omp parallel for
    for (int64_t i = 0; i < h; i++) {
#pragma omp simd
        for (int64_t j = 0; j < w; j++) {
            write_four(out + 4 * i * w + j, w, x[i * w + j]);
        }
    }
}

void join_bytes(uint8_t *restrict out, const uint8_t *r, const uint8_t *g, const uint8_t *b,
                const uint8_t *a, int64_t n) {
#pragma omp parallel for simd
    for (int64_t i = 0; i < n; i++) {
        out[4 * i] = r[i];
        out[4 * i + 1] = g[i];
        out[4 * i + 2] = b[i];
        out[4 * i + 3] = a[i];
    }
}

/* `n` is a multiple of the tile. */
void transpose(float *restrict out, const float *x, int64_t n) {
#pragma omp parallel for collapse(2)
    for (int64_t top = 0; top < n; top += TILE) {
        for (int64_t left = 0; left < n; left += TILE) {
            for (int64_t i = top; i < top + TILE; i++) {
                for (int64_t j = left; j < left + TILE; j++) {
                    out[i * n + j] = x[j * n + i];
                }
            }
        }
    }
}
