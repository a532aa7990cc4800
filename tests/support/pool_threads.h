/* The thread pools' workers, as the operating system sees them. */
#ifndef TREADLE_TESTS_SUPPORT_POOL_THREADS_H
#define TREADLE_TESTS_SUPPORT_POOL_THREADS_H

#include <sys/types.h>

/* Counts the workers in a state of /proc, such as "S" for asleep, or in any for "". */
int count_pool_threads(const char *state);

/* fork(), for a child that allocates. GCC 12's AddressSanitizer, unlike the C library, lets a child
 * inherit a lock of its allocator that another thread held, so under it they must sleep first. */
pid_t fork_beside_threads(void);

#endif
