/* A user's program, in the common part of C and C++, that runs a kernel on its own memory. */
#include <stdio.h>
#include <treadle.h>

int main(void) {
    float numbers[] = {1, 2, 3, 4, 5};
    double total = 0;
    tdl_device *device = tdl_device_open(NULL);
    tdl_module *module = tdl_module_parse("scale.tdl", "kernel scale(f32 x[n], f64 &sum, f32 by) {"
                                                       "    foreach (i : n) {"
                                                       "        x[i] *= by;"
                                                       "        sum += x[i];"
                                                       "    }"
                                                       "}");
    tdl_array *x = tdl_wrap(device, TDL_F32, TDL_SHAPE(5), numbers, NULL);
    if (tdl_launch(tdl_module_kernel(module, "scale"), x, &total, 1.5)) {
        fprintf(stderr, "%s\n", tdl_error());
        return 1;
    }
    printf("%g %g %g\n", numbers[0], numbers[4], total);
    tdl_free(x);
    tdl_module_free(module);
    tdl_device_close(device);
    return 0;
}
