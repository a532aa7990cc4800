/* Reads the report of a kernel that was compiled for a CUDA architecture. */
#ifndef TREADLE_TESTS_SUPPORT_GPU_REPORT_H
#define TREADLE_TESTS_SUPPORT_GPU_REPORT_H

#include <stdbool.h>
#include <string.h>

/* Whether every task has its registers told, no spill, and no stack frame but for one of the two
 * causes that the report names. */
static inline bool gpu_report_is_lean(const char *report) {
    for (const char *task = strstr(report, "  schedule: "); task;) {
        const char *next = strstr(task + 1, "  schedule: ");
        const char *end = next ? next : task + strlen(task);
        const char *cause = strstr(task, "may need a stack");
        const char *wanted =
            cause && cause < end ? " bytes, spills: 0 " : "stack: 0 bytes, spills: 0 ";
        int lean_count = 0;
        int count = 0;
        for (const char *at = task; at < end; at++) {
            count += strncmp(at, "registers: ", strlen("registers: ")) == 0;
            lean_count += strncmp(at, wanted, strlen(wanted)) == 0;
        }
        if (count == 0 || lean_count != count) {
            return false;
        }
        task = next;
    }
    return true;
}

#endif
