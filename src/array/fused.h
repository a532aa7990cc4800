/* Launches that compute an unevaluated argument inside the kernel, for the library's algorithms. */
#ifndef TREADLE_ARRAY_FUSED_H
#define TREADLE_ARRAY_FUSED_H

#include <treadle/launch.h>

/* As tdl_launch_rawv, or as tdl_launchv when both shapes are empty, except that the array for
 * parameter number `fused` is not evaluated if it is lazy. Each read of one of its elements then
 * computes that element, so it suits a kernel that reads each only once or twice.
 *
 * That parameter is a `const` array of scalars, with as many axes as its argument. All arguments
 * are numbers, or arrays of one device for array and `&` parameters. An expression that cannot be
 * fused, such as a reduction, is evaluated as usual. Needs no lock. */
tdl_status array_launch_fused(tdl_kernel *kernel, tdl_shape groups, tdl_shape group_size,
                              const tdl_value *arguments, size_t count, int fused);

#endif
