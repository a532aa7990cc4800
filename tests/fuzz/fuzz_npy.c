/* libFuzzer target: any bytes must load as an array that fits in them, or be refused. */
#include <stdio.h>
#include <stdlib.h>
#include <treadle.h>
#include <unistd.h>

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static void insist(bool condition, const char *claim) {
    if (!condition) {
        (void)fprintf(stderr, "not true: %s (%s)\n", claim, tdl_error());
        abort();
    }
}

static void read_back(tdl_array *array, size_t file_size) {
    size_t bytes = (size_t)tdl_size(array) * tdl_dtype_size(tdl_dtype_of(array));
    insist(bytes < file_size, "the elements came from the file");
    void *elements = malloc(bytes + 1);
    insist(elements && tdl_read(array, elements, bytes) == TDL_OK, "a loaded array can be read");
    free(elements);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static tdl_device *device;
    static FILE *file;
    static char path[64];
    if (!device) {
        device = tdl_device_open("reference");
        file = tmpfile();
        insist(device && file, "the device and a temporary file open");
        (void)snprintf(path, sizeof path, "/dev/fd/%d", fileno(file));
    }
    insist(pwrite(fileno(file), data, size, 0) == (ssize_t)size &&
               ftruncate(fileno(file), (off_t)size) == 0,
           "the input is written");
    tdl_array *array = tdl_load(device, path);
    if (array) {
        read_back(array, size);
    } else {
        insist(tdl_error_status() != TDL_ERROR_INTERNAL && *tdl_error(), "a refusal has a reason");
    }
    tdl_free(array);
    return 0;
}
