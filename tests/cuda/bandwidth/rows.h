/* The memory-bound rows that scripts/gpu-check times, each in Treadle and in CUDA C. */
#ifndef TREADLE_TESTS_CUDA_BANDWIDTH_ROWS_H
#define TREADLE_TESTS_CUDA_BANDWIDTH_ROWS_H

#include <treadle.h>

/* Square f32 matrices whose side is a multiple of 128. x and y are uniform in [0, 1). */
typedef struct operands {
    tdl_module *module; /* Of rows.tdl. */
    tdl_array *out;
    tdl_array *x;
    tdl_array *y;
    int side;
} operands;

typedef struct row {
    const char *name; /* Also that of its kernel in rows.cu. */
    double passes;    /* The bytes that it must move, in matrices. */
    tdl_status (*run)(const operands *data);
    int elements_per_thread; /* Of the CUDA kernel, whose blocks have 256 threads. */
    bool accumulates;        /* The CUDA kernel adds to the first row of `out`. */
} row;

/* Ends with a NULL name. */
extern const row rows[];

#endif
