/* The public API from C++11, against the shared library. */
#include <treadle.h>

#include <cstdio>
#include <vector>

static const char source[] = "kernel turn(c128 z[n], c128 by, bool counts, i64 &count) {\n"
                             "    foreach (i : n) { z[i] *= by; if (counts) count += 1; } }\n"
                             "raw kernel ids(i32 y[h, w]) { y[global_id(1), global_id(0)] = "
                             "local_id(0) + 10 * local_id(1); }\n"
                             "kernel nothing() {}";

static bool run(tdl_device *device, tdl_module *module) {
    std::vector<std::complex<double>> z = {{1, 2}, {3, 4}};
    tdl_array *turned = tdl_wrap(device, TDL_C128, TDL_SHAPE(z.size()), z.data(), nullptr);
    auto square = TDL_SHAPE(2, 2);
    tdl_array *ids = tdl_empty(device, TDL_I32, square);
    std::vector<int32_t> read(4);
    int64_t count = 5;
    if (tdl_launch(tdl_module_kernel(module, "turn"), turned, std::complex<double>(0, 1), true,
                   &count) ||
        tdl_launch_raw(tdl_module_kernel(module, "ids"), TDL_SHAPE(1), square, ids) ||
        tdl_launch(tdl_module_kernel(module, "nothing")) ||
        tdl_read(ids, read.data(), read.size() * sizeof read[0])) {
        return false;
    }
    return z[1] == std::complex<double>(-4, 3) && count == 7 &&
           read == std::vector<int32_t>({0, 1, 10, 11}) &&
           tdl_rank(tdl_zeros(device, TDL_F32, TDL_SHAPE())) == 0;
}

int main() {
    tdl_device *device = tdl_device_open("cpu");
    tdl_module *module = tdl_module_parse("example.tdl", source);
    tdl_scope scope = tdl_scope_begin();
    bool is_right = run(device, module);
    if (!is_right) {
        std::printf("wrong: %s\n", tdl_error());
    }
    tdl_scope_end(scope);
    tdl_module_free(module);
    tdl_device_close(device);
    return is_right ? 0 : 1;
}
