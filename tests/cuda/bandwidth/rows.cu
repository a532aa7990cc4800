// The rows in CUDA C, as a careful programmer writes them: 16-byte accesses, warp shuffles and
// shared tiles. Blocks have 256 threads, and the grid covers the matrix exactly.

#define ROW(name)                                                                                  \
    extern "C" __global__ void name(float *__restrict__ out, const float *__restrict__ x,          \
                                    const float *__restrict__ y, int side)

__device__ int thread_number() {
    return blockIdx.x * blockDim.x + threadIdx.x;
}

__device__ float4 load4(const float *array, int index) {
    return reinterpret_cast<const float4 *>(array)[index];
}

__device__ void store4(float *array, int index, float a, float b, float c, float d) {
    reinterpret_cast<float4 *>(array)[index] = make_float4(a, b, c, d);
}

__device__ float warp_sum(float value) {
    for (int distance = 16; distance > 0; distance /= 2) {
        value += __shfl_xor_sync(~0U, value, distance);
    }
    return value;
}

__device__ void add_block_sum(float *total, float value) {
    __shared__ float sums[8];
    sums[threadIdx.x / 32] = warp_sum(value);
    __syncthreads();
    if (threadIdx.x < 32) {
        value = warp_sum(threadIdx.x < 8 ? sums[threadIdx.x] : 0);
        if (threadIdx.x == 0) {
            atomicAdd(total, value);
        }
    }
}

ROW(axpy) {
    int i = thread_number();
    float4 a = load4(x, i), b = load4(y, i);
    store4(out, i, 2.5f * a.x + b.x, 2.5f * a.y + b.y, 2.5f * a.z + b.z, 2.5f * a.w + b.w);
}

ROW(heat) {
    int at = thread_number(), i = at / side, j = at % side;
    if (i > 0 && i < side - 1 && j > 0 && j < side - 1) {
        out[at] = 0.25f * (x[at - side] + x[at + side] + x[at - 1] + x[at + 1]);
    }
}

__device__ float between(const float *values, int count, float query) {
    float place = query * (count - 1);
    int k = min(max(int(place), 0), count - 2);
    return values[k] + (values[k + 1] - values[k]) * (place - k);
}

ROW(interpolate) {
    float4 q = load4(x, thread_number());
    store4(out, thread_number(), between(y, side, q.x), between(y, side, q.y),
           between(y, side, q.z), between(y, side, q.w));
}

ROW(sum) {
    float total = 0;
    for (int step = 0; step < 16; step++) {
        float4 a = load4(x, (blockIdx.x * 16 + step) * 256 + threadIdx.x);
        total += (a.x + a.y) + (a.z + a.w);
    }
    add_block_sum(out, total);
}

ROW(squared_distance) {
    float total = 0;
    for (int step = 0; step < 16; step++) {
        int i = (blockIdx.x * 16 + step) * 256 + threadIdx.x;
        float4 a = load4(x, i), b = load4(y, i);
        total += (a.x - b.x) * (a.x - b.x) + (a.y - b.y) * (a.y - b.y) +
                 (a.z - b.z) * (a.z - b.z) + (a.w - b.w) * (a.w - b.w);
    }
    add_block_sum(out, total);
}

// A warp takes 128 consecutive elements at a time, which lie in one row.
ROW(sum_rows) {
    int first = thread_number() / 32 * 128 + threadIdx.x % 32;
    float total = 0;
    for (int step = 0; step < 4; step++) {
        int i = first + 32 * step;
        float4 a = load4(x, i);
        total += (a.x + a.y) + (a.z + a.w);
        if (step == 3 || (i + 32) / (side / 4) != i / (side / 4)) {
            total = warp_sum(total);
            if (threadIdx.x % 32 == 0) {
                atomicAdd(out + i / (side / 4), total);
            }
            total = 0;
        }
    }
}

ROW(sum_columns) {
    int column = thread_number() % side, first = thread_number() / side * 64;
    float total = 0;
    for (int i = first; i < first + 64; i++) {
        total += x[i * side + column];
    }
    atomicAdd(out + column, total);
}

ROW(transpose) {
    __shared__ float tile[32][33];
    int top = blockIdx.x / (side / 32) * 32, left = blockIdx.x % (side / 32) * 32;
    int lane = threadIdx.x % 32;
    for (int i = threadIdx.x / 32; i < 32; i += 8) {
        tile[i][lane] = x[(top + i) * side + left + lane];
    }
    __syncthreads();
    for (int i = threadIdx.x / 32; i < 32; i += 8) {
        out[(left + i) * side + top + lane] = tile[lane][i];
    }
}

ROW(join_columns) {
    int i = thread_number(), length = side / 4 * side;
    store4(out, i, 2 * x[i], 3 * x[length + i], 4 * x[2 * length + i], 5 * x[3 * length + i]);
}
