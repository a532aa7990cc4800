/* Whether a file's bytes can go straight to and from an array, with no second copy in memory. */
#ifndef TREADLE_IO_HOST_MEMORY_H
#define TREADLE_IO_HOST_MEMORY_H

#include <treadle.h>

static inline bool device_has_host_memory(const tdl_device *device) {
    const int32_t dlpack_cpu = 1;
    int32_t type = 0;
    int32_t number = 0;
    return tdl_dlpack_device(device, &type, &number) == TDL_OK && type == dlpack_cpu;
}

#endif
