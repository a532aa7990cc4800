/* Matrix products on CUDA, by cuBLAS when it is installed and starts. */
#include "base/library.h"
#include "device/cuda/cuda_device.h"
#include "device/matrix_product.h"

#include <pthread.h>

typedef int gemm_function(void *handle, int first_form, int second_form, int rows, int columns,
                          int inner, const void *alpha, cuda_address first, int first_stride,
                          long long first_batch_stride, cuda_address second, int second_stride,
                          long long second_batch_stride, const void *beta, cuda_address result,
                          int result_stride, long long result_batch_stride, int count);

typedef struct cublas_functions {
    int (*create)(void **handle);
    int (*destroy)(void *handle);
    int (*set_stream)(void *handle, cuda_stream stream);
    gemm_function *gemm[4]; /* From TDL_F32 on. */
} cublas_functions;

#define SYMBOL(name, member) {name, offsetof(cublas_functions, member), false}
static const library_symbol symbols[] = {
    SYMBOL("cublasCreate_v2", create),
    SYMBOL("cublasDestroy_v2", destroy),
    SYMBOL("cublasSetStream_v2", set_stream),
    SYMBOL("cublasSgemmStridedBatched", gemm[0]),
    SYMBOL("cublasDgemmStridedBatched", gemm[1]),
    SYMBOL("cublasCgemmStridedBatched", gemm[2]),
    SYMBOL("cublasZgemmStridedBatched", gemm[3]),
};

static cublas_functions blas;
static library cublas = {
    .title = "cuBLAS",
    .file_names = (const char *const[]){"libcublas.so.13", "libcublas.so.12", "libcublas.so", NULL},
    .advice = "it is part of the CUDA toolkit",
    .symbols = symbols,
    .symbol_count = COUNT_OF(symbols),
    .table = &blas,
};

static pthread_once_t opening = PTHREAD_ONCE_INIT;

static void try_to_open(void) {
    library_open(&cublas);
}

void cuda_blas_release(void *handle) {
    if (handle) {
        blas.destroy(handle);
    }
}

/* cuBLAS is column-major, so it is asked for the transpose: right' left'. */
static int multiply(const cuda_device *gpu, const matrix_product *p) {
    static const _Alignas(16) float single[2][2] = {{1, 0}, {0, 0}};
    static const _Alignas(16) double twice[2][2] = {{1, 0}, {0, 0}};
    bool is_single = p->dtype == TDL_F32 || p->dtype == TDL_C64;
    const void *one = is_single ? (const void *)single[0] : twice[0];
    const void *zero = is_single ? (const void *)single[1] : twice[1];
    return blas.gemm[p->dtype - TDL_F32](
        gpu->blas, p->right.is_transposed, p->left.is_transposed, p->columns, p->rows, p->inner,
        one, cuda_address_of(p->right.first), p->right.line_stride, p->right.batch_stride,
        cuda_address_of(p->left.first), p->left.line_stride, p->left.batch_stride, zero,
        cuda_address_of(p->result.first), p->result.line_stride, p->result.batch_stride, p->count);
}

/* Whatever cuBLAS refuses is left to Treadle's own kernel. */
tdl_status cuda_multiply_matrices(device *self, const matrix_product *product, bool *is_done) {
    cuda_device *gpu = (cuda_device *)self;
    pthread_once(&opening, try_to_open);
    if (!atomic_load(&cublas.handle) || gpu->lacks_blas) {
        return TDL_OK;
    }
    if (cuda_enter(gpu)) {
        return tdl_error_status();
    }
    if (!gpu->blas && blas.create(&gpu->blas) != 0) {
        gpu->blas = NULL;
        gpu->lacks_blas = true;
    }
    *is_done =
        gpu->blas && blas.set_stream(gpu->blas, gpu->stream) == 0 && multiply(gpu, product) == 0;
    return cuda_leave(TDL_OK);
}
