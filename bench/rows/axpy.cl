// a x + y in OpenCL.
kernel void axpy(global float *z, float a, global const float *x, global const float *y) {
    size_t i = get_global_id(0);
    z[i] = a * x[i] + y[i];
}
