/* The command's exit statuses, and its messages on standard error. */
#ifndef TREADLE_CLI_REPORT_H
#define TREADLE_CLI_REPORT_H

typedef enum outcome {
    SUCCESS = 0,
    FAULT = 1, /* In the program, the data or the device. */
    MISUSE = 2 /* Of the command line. */
} outcome;

/* Each prints a message and returns the outcome that it stands for. */
outcome report_fault(const char *format, ...) __attribute__((format(printf, 1, 2)));
outcome report_misuse(const char *format, ...) __attribute__((format(printf, 1, 2)));
outcome report_library_error(void);
outcome report_out_of_memory(void);

/* Flushes standard output, and reports whether any of it was lost. */
outcome report_lost_output(void);

/* From now on a bad memory access ends the command as a FAULT that suggests --check. */
void report_crashes(void);

#endif
