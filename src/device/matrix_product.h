/* A batch of matrix products, in the terms that BLAS libraries take. */
#ifndef TREADLE_DEVICE_MATRIX_PRODUCT_H
#define TREADLE_DEVICE_MATRIX_PRODUCT_H

#include "device/device.h"

/* Strides count elements. */
typedef struct matrix_batch {
    device_pointer first;
    bool is_transposed; /* Its columns are consecutive, rather than its rows. */
    int line_stride;
    int64_t batch_stride;
} matrix_batch;

/* result = left right, in f32, f64, c64 or c128. No size is 0, and `result` is not transposed. */
typedef struct matrix_product {
    tdl_dtype dtype;
    int element_size;
    int count;
    int rows;
    int columns;
    int inner;
    matrix_batch left;
    matrix_batch right;
    matrix_batch result;
} matrix_product;

/* Members of device_operations: by OpenBLAS, and by cuBLAS. */
tdl_status cpu_multiply_matrices(device *self, const matrix_product *product, bool *is_done);
tdl_status cuda_multiply_matrices(device *self, const matrix_product *product, bool *is_done);

/* Ends a CUDA device's cuBLAS handle, inside its context. Accepts NULL. */
void cuda_blas_release(void *handle);

#endif
