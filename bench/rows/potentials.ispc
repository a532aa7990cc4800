// Functions of distance in ISPC. The number of points is a multiple of the gang size.
#include "../tasks.isph"

task void radial_part(uniform float out[], uniform float p[], uniform int64 n) {
    uniform int end = PART_END(n / programCount) * programCount;
    for (uniform int i = PART_START(n / programCount) * programCount; i < end; i += programCount) {
        float x, y, z;
        aos_to_soa3(&p[3 * i], &x, &y, &z);
        out[i + programIndex] = exp(-1 / (1 - sqrt(x * x + y * y + z * z)));
    }
}

export void radial_basis(uniform float out[], uniform float p[], uniform int64 n) {
    launch[TASKS] radial_part(out, p, n);
}

task void pair_part(uniform float energy[], uniform float a[], uniform float b[], uniform int64 n) {
    uniform int end = PART_END(n / programCount) * programCount;
    for (uniform int i = PART_START(n / programCount) * programCount; i < end; i += programCount) {
        float ax, ay, az, bx, by, bz;
        aos_to_soa3(&a[3 * i], &ax, &ay, &az);
        aos_to_soa3(&b[3 * i], &bx, &by, &bz);
        float square = (ax - bx) * (ax - bx) + (ay - by) * (ay - by) + (az - bz) * (az - bz);
        float r = sqrt(square), sixth = 1 / (square * square * square);
        float near = 4 * (sixth * sixth - sixth) + 0.5f * exp(-0.5f * (r - 1.5f) * (r - 1.5f));
        energy[i + programIndex] = select(r < 3, near, 0.0f);
    }
}

export void lennard_jones_gauss(uniform float energy[], uniform float a[], uniform float b[],
                                uniform int64 n) {
    launch[TASKS] pair_part(energy, a, b, n);
}
