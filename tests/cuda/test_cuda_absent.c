/* Opening the CUDA device on a machine without the driver. */
#include <dlfcn.h>
#include <setjmp.h>
#include <stdarg.h>
#include <string.h>
#include <treadle.h>

#include <cmocka.h>

static void the_missing_driver_is_named(void **state) {
    (void)state;
    if (dlopen("libcuda.so.1", RTLD_LAZY)) {
        skip();
    }
    assert_null(tdl_device_open("cuda"));
    assert_int_equal(tdl_error_status(), TDL_ERROR_DEVICE);
    assert_non_null(strstr(tdl_error(), "libcuda.so.1"));
    assert_non_null(strstr(tdl_error(), "needs an NVIDIA GPU and its driver"));
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_missing_driver_is_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
