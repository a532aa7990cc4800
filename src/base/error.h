/* This thread's last failure. Recording one allocates nothing, so it works when memory is out. */
#ifndef TREADLE_BASE_ERROR_H
#define TREADLE_BASE_ERROR_H

#include <stdarg.h>
#include <treadle/types.h>

#define PRINTF_LIKE(format_index) __attribute__((format(printf, format_index, (format_index) + 1)))

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Records a failure and returns `status`. The arguments may include tdl_error() itself. */
tdl_status error_set(tdl_status status, const char *format, ...) PRINTF_LIKE(2);
tdl_status error_set_list(tdl_status status, const char *format, va_list arguments);

tdl_status error_out_of_memory(void);

#endif
