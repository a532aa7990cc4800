/* One right-hand side of the Euler equations of examples/galerkin, with OpenMP: the same stages on
 * the same tables. */
#include <math.h>
#include <stdint.h>
#include <string.h>

enum {
    NODES = 4,
    VARIABLES = 4
};

typedef double state[VARIABLES];
typedef state face[NODES];
typedef face element[NODES];
typedef double matrix[NODES][NODES];

typedef struct operators {
    matrix derivative;
    matrix to_half[2];
    matrix from_half[2];
} operators;

static const double heat_ratio = 1.4;
static const double pi = 3.14159265358979323846;
static const double node[NODES] = {-1, -0.44721359549995793928, 0.44721359549995793928, 1};

/* Returns the speed of sound. */
static inline double flux(state out, const state u, int axis) {
    double volume = 1 / u[0];
    double v = (axis ? u[2] : u[1]) * volume;
    double p = (heat_ratio - 1) * (u[3] - (u[1] * u[1] + u[2] * u[2]) / 2 * volume);
    out[0] = v * u[0];
    out[1] = v * u[1] + (axis ? 0 : p);
    out[2] = v * u[2] + (axis ? p : 0);
    out[3] = v * (u[3] + p);
    return sqrt(heat_ratio * p * volume);
}

static inline double larger(double a, double b) {
    return a > b ? a : b;
}

static inline void face_flux(face out, const face low, const face high, int axis) {
#pragma omp simd
    for (int k = 0; k < NODES; k++) {
        state from_low;
        state from_high;
        double speed = larger(flux(from_low, low[k], axis), flux(from_high, high[k], axis));
        speed += larger(fabs(low[k][1 + axis] / low[k][0]), fabs(high[k][1 + axis] / high[k][0]));
        for (int v = 0; v < VARIABLES; v++) {
            out[k][v] = (from_low[v] + from_high[v] - speed * (high[k][v] - low[k][v])) / 2;
        }
    }
}

static inline void copy_face(face out, const element u, int axis, int side) {
    int edge = 3 * (1 - side);
    for (int k = 0; k < NODES; k++) {
        memcpy(out[k], axis ? u[k][edge] : u[edge][k], sizeof(state));
    }
}

static inline void add_product(face out, const matrix by, const face in) {
    for (int i = 0; i < NODES; i++) {
        for (int k = 0; k < NODES; k++) {
            for (int v = 0; v < VARIABLES; v++) {
                out[i][v] += by[i][k] * in[k][v];
            }
        }
    }
}

static inline void integrate_volume(element du, const element u, const matrix derivative) {
    element f;
    element g;
    for (int i = 0; i < NODES; i++) {
        for (int j = 0; j < NODES; j++) {
            flux(f[i][j], u[i][j], 0);
            flux(g[i][j], u[i][j], 1);
        }
    }
    for (int i = 0; i < NODES; i++) {
        for (int j = 0; j < NODES; j++) {
#pragma omp simd
            for (int v = 0; v < VARIABLES; v++) {
                double sum = 0;
                for (int k = 0; k < NODES; k++) {
                    sum += derivative[i][k] * f[k][j][v] + derivative[j][k] * g[i][k][v];
                }
                du[i][j][v] = sum;
            }
        }
    }
}

static inline void integrate_surface(element du, const face *fluxes) {
    for (int k = 0; k < NODES; k++) {
        for (int v = 0; v < VARIABLES; v++) {
            du[0][k][v] -= 6 * fluxes[0][k][v];
            du[3][k][v] += 6 * fluxes[1][k][v];
            du[k][0][v] -= 6 * fluxes[2][k][v];
            du[k][3][v] += 6 * fluxes[3][k][v];
        }
    }
}

/* The sines and cosines stand in loops of their own, so that gcc can call vector versions. */
static inline void add_sources(state *du, const double *geometry, double t) {
    double phase[NODES * NODES];
    double sine[NODES * NODES];
    double cosine[NODES * NODES];
    for (int at = 0; at < NODES * NODES; at++) {
        double offset = geometry[2] / 2 * (node[at / NODES] + node[at % NODES]);
        phase[at] = pi * (geometry[0] + geometry[1] + offset - t);
    }
#pragma omp simd
    for (int at = 0; at < NODES * NODES; at++) {
        sine[at] = sin(phase[at]);
    }
#pragma omp simd
    for (int at = 0; at < NODES * NODES; at++) {
        cosine[at] = cos(phase[at]);
    }
    for (int at = 0; at < NODES * NODES; at++) {
        double q = 2 + 0.1 * sine[at];
        double d = 0.1 * pi * cosine[at];
        double b = (2 * q - 1) * (heat_ratio - 1);
        state source = {d, d * (1 + b), d * (1 + b), 2 * d * (q + b)};
        for (int v = 0; v < VARIABLES; v++) {
            du[at][v] = source[v] - 2 / geometry[2] * du[at][v];
        }
    }
}

void rates(element *restrict du, const element *restrict u, const double (*elements)[3],
           const int32_t (*interfaces)[3], const int32_t (*mortars)[5], float t,
           const operators *basis, element *restrict fluxes, face (*restrict traces)[2],
           face (*restrict mortar_traces)[2][2], int64_t n, int64_t plain, int64_t split) {
#pragma omp parallel
    {
#pragma omp for nowait
        for (int64_t e = 0; e < n; e++) {
            integrate_volume(du[e], u[e], basis->derivative);
        }
#pragma omp for
        for (int64_t at = 0; at < plain; at++) {
            for (int side = 0; side < 2; side++) {
                copy_face(traces[at][side], u[interfaces[at][side]], interfaces[at][2], side);
            }
        }
#pragma omp for nowait
        for (int64_t at = 0; at < plain; at++) {
            int axis = interfaces[at][2];
            face through;
            face_flux(through, traces[at][0], traces[at][1], axis);
            memcpy(fluxes[interfaces[at][0]][2 * axis + 1], through, sizeof through);
            memcpy(fluxes[interfaces[at][1]][2 * axis], through, sizeof through);
        }
#pragma omp for
        for (int64_t at = 0; at < split; at++) {
            const int32_t *mortar = mortars[at];
            face large;
            copy_face(large, u[mortar[0]], mortar[3], mortar[4]);
            for (int half = 0; half < 2; half++) {
                face *pair = mortar_traces[at][half];
                memset(pair[mortar[4]], 0, sizeof(face));
                add_product(pair[mortar[4]], basis->to_half[half], large);
                copy_face(pair[1 - mortar[4]], u[mortar[1 + half]], mortar[3], 1 - mortar[4]);
            }
        }
#pragma omp for
        for (int64_t at = 0; at < split; at++) {
            const int32_t *mortar = mortars[at];
            face large = {0};
            for (int half = 0; half < 2; half++) {
                face *small = &fluxes[mortar[1 + half]][2 * mortar[3] + mortar[4]];
                face_flux(*small, mortar_traces[at][half][0], mortar_traces[at][half][1],
                          mortar[3]);
                add_product(large, basis->from_half[half], *small);
            }
            memcpy(fluxes[mortar[0]][2 * mortar[3] + 1 - mortar[4]], large, sizeof large);
        }
#pragma omp for
        for (int64_t e = 0; e < n; e++) {
            integrate_surface(du[e], fluxes[e]);
        }
#pragma omp for
        for (int64_t e = 0; e < n; e++) {
            add_sources((state *)du[e], elements[e], t);
        }
    }
}
