/* How many threads this process can keep busy. */
#ifndef TREADLE_DEVICE_CPU_CPU_COUNT_H
#define TREADLE_DEVICE_CPU_CPU_COUNT_H

/* The processors in the calling thread's affinity mask, or fewer if a control group limits the
 * process's CPU time. At least 1. It reads several files, so keep the answer. */
int cpu_count_available(void);

/* The tightest CPU quota of the process's control groups (v1 or v2) and their ancestors, rounded
 * up to whole processors; INT_MAX if there is none. /proc and /sys are sought under `root`. */
int cpu_count_quota(const char *root);

#endif
