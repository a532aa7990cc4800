/* The task system that ISPC's `launch` calls, on OpenMP. It serves one launch at a time. */
#include <stdint.h>
#include <stdlib.h>

typedef void task_function(void *data, int thread, int thread_count, int task, int task_count,
                           int x, int y, int z, int x_count, int y_count, int z_count);

void *ISPCAlloc(void **handle, int64_t size, int32_t alignment) {
    *handle = aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
    return *handle;
}

void ISPCLaunch(void **handle, task_function *function, void *data, int x_count, int y_count,
                int z_count) {
    (void)handle;
    int count = x_count * y_count * z_count;
#pragma omp parallel for schedule(dynamic)
    for (int task = 0; task < count; task++) {
        function(data, 0, 1, task, count, task % x_count, task / x_count % y_count,
                 task / x_count / y_count, x_count, y_count, z_count);
    }
}

void ISPCSync(void *handle) {
    free(handle);
}
