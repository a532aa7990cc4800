/* This thread's last failure. */
#include "base/error.h"

#include <stdio.h>
#include <string.h>

enum {
    MESSAGE_CAPACITY = 4096
};

static _Thread_local char last_message[MESSAGE_CAPACITY];
static _Thread_local tdl_status last_status;

tdl_status error_set_list(tdl_status status, const char *format, va_list arguments) {
    char message[MESSAGE_CAPACITY] = "";
    (void)vsnprintf(message, sizeof message, format, arguments);
    memcpy(last_message, message, strlen(message) + 1);
    last_status = status;
    return status;
}

tdl_status error_set(tdl_status status, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    error_set_list(status, format, arguments);
    va_end(arguments);
    return status;
}

tdl_status error_out_of_memory(void) {
    return error_set(TDL_ERROR_MEMORY, "out of memory");
}

const char *tdl_error(void) {
    return last_message;
}

tdl_status tdl_error_status(void) {
    return last_status;
}
