/* Statuses, errors and element types: what every other Treadle header builds on. */
#ifndef TREADLE_TYPES_H
#define TREADLE_TYPES_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
#define TDL_API extern "C" __attribute__((visibility("default")))
#else
#define TDL_API __attribute__((visibility("default")))
#endif

/* The most axes that an array may have. */
#define TDL_MAX_RANK 32

/* The outcome of a call. tdl_error() describes anything but TDL_OK. */
typedef enum tdl_status {
    TDL_OK = 0,
    TDL_ERROR_MEMORY = 1,      /* Host or device memory ran out. */
    TDL_ERROR_SOURCE = 2,      /* A kernel's source does not compile. */
    TDL_ERROR_TYPE = 3,        /* An argument has the wrong type, or is missing or extra. */
    TDL_ERROR_VALUE = 4,       /* A wrong shape, value, name or device, or a failed `require`. */
    TDL_ERROR_INDEX = 5,       /* An index or axis is out of range. */
    TDL_ERROR_CHECK = 6,       /* Checking found a failed `assert`, a race or unwritten memory. */
    TDL_ERROR_FILE = 7,        /* A file cannot be read, written or understood. */
    TDL_ERROR_DEVICE = 8,      /* A device, or a library that it needs, is missing or failed. */
    TDL_ERROR_UNSUPPORTED = 9, /* The device lacks a type or feature, or a limit is exceeded. */
    TDL_ERROR_INTERNAL = 10    /* A fault in Treadle itself. */
} tdl_status;

/* The type of an array's elements. */
typedef enum tdl_dtype {
    TDL_BOOL = 1,
    TDL_I8 = 2,
    TDL_I16 = 3,
    TDL_I32 = 4,
    TDL_I64 = 5,
    TDL_U8 = 6,
    TDL_U16 = 7,
    TDL_U32 = 8,
    TDL_U64 = 9,
    TDL_F16 = 10,
    TDL_BF16 = 11,
    TDL_F32 = 12,
    TDL_F64 = 13,
    TDL_C64 = 14,
    TDL_C128 = 15
} tdl_dtype;

/* The message of this thread's last failure, or "". It lasts until the thread's next failure. */
TDL_API const char *tdl_error(void);

/* The status of this thread's last failure, which tells why a call returned NULL. */
TDL_API tdl_status tdl_error_status(void);

#endif
