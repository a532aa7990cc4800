/* Prints the command's messages. */
#include "report.h"

#include <errno.h>
#include <signal.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <treadle.h>
#include <unistd.h>

static void print_message(const char *format, va_list arguments) {
    fflush(stdout);
    fputs("treadle: ", stderr);
    vfprintf(stderr, format, arguments);
    fputc('\n', stderr);
}

outcome report_fault(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    return FAULT;
}

outcome report_misuse(const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    print_message(format, arguments);
    va_end(arguments);
    fputs("See 'treadle --help'.\n", stderr);
    return MISUSE;
}

outcome report_library_error(void) {
    const char *message = tdl_error();
    int length = (int)strlen(message);
    if (length > 0 && message[length - 1] == '\n') {
        length--;
    }
    /* Editors look for a source position at the very start of a line. */
    const char *prefix = strstr(message, ": error: ") ? "" : "treadle: ";
    fflush(stdout);
    fprintf(stderr, "%s%.*s\n", prefix, length, message);
    return FAULT;
}

outcome report_out_of_memory(void) {
    return report_fault("out of memory");
}

outcome report_lost_output(void) {
    if (fflush(stdout) != 0 || ferror(stdout)) {
        return report_fault("cannot write to standard output: %s", strerror(errno));
    }
    return SUCCESS;
}

/* Several threads may fault at once: the first reports, and the others wait for it to exit. */
static void exit_after_crash(int number) {
    static const char message[] = "treadle: the kernel crashed, most likely on an index out of "
                                  "range; run it with --check to find where\n";
    static atomic_flag reported = ATOMIC_FLAG_INIT;
    (void)number;
    while (atomic_flag_test_and_set(&reported)) {
        pause();
    }
    ssize_t written = write(STDERR_FILENO, message, sizeof message - 1);
    (void)written;
    _exit(FAULT);
}

void report_crashes(void) {
    struct sigaction action = {.sa_handler = exit_after_crash};
    sigfillset(&action.sa_mask);
    sigaction(SIGSEGV, &action, NULL);
    sigaction(SIGBUS, &action, NULL);
}
