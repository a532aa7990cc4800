/* Launching kernels.
 *
 *     tdl_launch(kernel, arguments...)
 *     tdl_launch_raw(kernel, TDL_SHAPE(groups...), TDL_SHAPE(group size...), arguments...)
 *
 * Arguments are given in order, and trailing ones with defaults may be left out. Each is
 *   - an array;
 *   - a number: floats round, and an integer parameter takes only an integer in its range;
 *   - a small array, for a vec or mat value;
 *   - for a `&` parameter, a rank-0 array, or a pointer to a host scalar of exactly its type, which
 *     makes the launch wait.
 * The arrays decide the device. Without arrays it is the default device: the oldest open one that
 * tdl_device_open(NULL) would have chosen, or else one that is opened for the purpose.
 *
 * The first launch with given types and layouts compiles; sizes and scalar values never do. In C,
 * the macros take up to 63 arguments, and tdl_launchv any number. */
#ifndef TREADLE_LAUNCH_H
#define TREADLE_LAUNCH_H

#include <treadle/value.h>

TDL_API tdl_status tdl_launchv(tdl_kernel *kernel, const tdl_value *arguments, size_t count);

/* `groups` and `group_size` have up to three axes, the fastest first. */
TDL_API tdl_status tdl_launch_rawv(tdl_kernel *kernel, tdl_shape groups, tdl_shape group_size,
                                   const tdl_value *arguments, size_t count);

/* `name` is that of a parameter, of an extent (with an integer), or of a type parameter (with a
 * tdl_value_type). Arguments whose name is NULL fill the parameters in order. */
typedef struct tdl_argument {
    const char *name;
    tdl_value value;
} tdl_argument;

/* A launch in full, for language bindings and tools. Members that do not apply are zero. */
typedef struct tdl_call {
    tdl_kernel *kernel;
    const tdl_argument *arguments;
    size_t argument_count;
    tdl_device *device; /* NULL lets the arrays decide, else the default. */
    tdl_shape groups;   /* These two are for raw kernels. */
    tdl_shape group_size;
} tdl_call;

/* Launches. If `created` is not NULL it has one place for each parameter of the kernel, and each
 * writable array or `&` parameter that was left out is created, filled with zeros, when its type
 * and shape follow from the rest. Its place gets a new handle; the other places get NULL, as all do
 * on failure. */
TDL_API tdl_status tdl_call_launch(const tdl_call *call, tdl_array **created);

/* The scalar type that a parameter has in a call that may be incomplete, so that a literal can be
 * converted to it. Type parameters that the arguments so far leave open are taken as f64. */
TDL_API tdl_dtype tdl_call_dtype(const tdl_call *call, int parameter);

#ifdef __cplusplus
extern "C++" {
template <typename... Arguments>
inline tdl_status tdl_launch(tdl_kernel *kernel, Arguments... arguments) {
    const tdl_value values[] = {TDL_VALUE(arguments)..., tdl_value()};
    return tdl_launchv(kernel, values, sizeof...(arguments));
}

template <typename... Arguments>
inline tdl_status tdl_launch_raw(tdl_kernel *kernel, tdl_shape groups, tdl_shape group_size,
                                 Arguments... arguments) {
    const tdl_value values[] = {TDL_VALUE(arguments)..., tdl_value()};
    return tdl_launch_rawv(kernel, groups, group_size, values, sizeof...(arguments));
}
}
#else
/* A final 0, which is not counted, lets a launch have no arguments in standard C. */
#define tdl_launch(...) TDL_LAUNCH_(__VA_ARGS__, 0)
#define TDL_LAUNCH_(kernel, ...)                                                                   \
    tdl_launchv(kernel, (const tdl_value[]){TDL_VALUES_(__VA_ARGS__)}, TDL_COUNT_(__VA_ARGS__) - 1)

#define tdl_launch_raw(...) TDL_LAUNCH_RAW_(__VA_ARGS__, 0)
#define TDL_LAUNCH_RAW_(kernel, groups, group_size, ...)                                           \
    tdl_launch_rawv(kernel, groups, group_size, (const tdl_value[]){TDL_VALUES_(__VA_ARGS__)},     \
                    TDL_COUNT_(__VA_ARGS__) - 1)
#endif

#endif
