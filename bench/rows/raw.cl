// The kernels of raw.tdl, line for line.
kernel void tree_sum(global float *partial, global const float *x, long n) {
    local float sums[256];
    int item = get_local_id(0);
    sums[item] = get_global_id(0) < n ? x[get_global_id(0)] : 0;
    barrier(CLK_LOCAL_MEM_FENCE);
    for (int reach = 128; reach > 0; reach /= 2) {
        if (item < reach) sums[item] += sums[item + reach];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    if (item == 0) partial[get_group_id(0)] = sums[0];
}

kernel void tiled_product(global float *c, global const float *a, global const float *b, long n) {
    local float left[16][16];
    local float right[16][16];
    int x = get_local_id(0), y = get_local_id(1);
    long j = get_global_id(0), i = get_global_id(1);
    float sum = 0;
    for (long start = 0; start < n; start += 16) {
        left[y][x] = a[i * n + start + x];
        right[y][x] = b[(start + y) * n + j];
        barrier(CLK_LOCAL_MEM_FENCE);
        for (int k = 0; k < 16; k++) sum += left[y][k] * right[k][x];
        barrier(CLK_LOCAL_MEM_FENCE);
    }
    c[i * n + j] = sum;
}
