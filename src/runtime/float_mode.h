/* Gives Treadle's work IEEE arithmetic with subnormals, whatever mode the caller has chosen. */
#ifndef TREADLE_RUNTIME_FLOAT_MODE_H
#define TREADLE_RUNTIME_FLOAT_MODE_H

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct float_mode {
    uint64_t control; /* The caller's. */
    fenv_t saved;
} float_mode;

/* The control register, as 0 when it is the default, and the bits in it that flush subnormals.
 * Reading it is nearly free, where saving the whole environment costs more than a launch. */
#if defined(__x86_64__)
enum {
    FLOAT_MODE_STICKY_FLAGS = 0x3F,
    FLOAT_MODE_DEFAULT = 0x1F80,
    FLOAT_MODE_FLUSHING = 0x8040
};

static inline uint64_t float_mode_read(void) {
    return (__builtin_ia32_stmxcsr() & ~(uint32_t)FLOAT_MODE_STICKY_FLAGS) ^ FLOAT_MODE_DEFAULT;
}

static inline void float_mode_toggle(uint64_t bits) {
    __builtin_ia32_ldmxcsr(__builtin_ia32_stmxcsr() ^ (uint32_t)bits);
}
#elif defined(__aarch64__)
enum {
    FLOAT_MODE_FLUSHING = 0x1080000
};

static inline uint64_t float_mode_read(void) {
    uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control;
}

static inline void float_mode_toggle(uint64_t bits) {
    __asm__ volatile("msr fpcr, %0" : : "r"(float_mode_read() ^ bits) : "memory");
}
#else
enum {
    FLOAT_MODE_FLUSHING = 0
};

static inline uint64_t float_mode_read(void) {
    return 1;
}

static inline void float_mode_toggle(uint64_t bits) {
    (void)bits;
}
#endif

/* Libraries built with fast maths turn flushing on for the whole process, so that case is quick. */
static inline void float_mode_enter(float_mode *mode) {
    mode->control = float_mode_read();
    if (mode->control & ~(uint64_t)FLOAT_MODE_FLUSHING) {
        fegetenv(&mode->saved);
        fesetenv(FE_DFL_ENV);
    } else if (mode->control) {
        float_mode_toggle(mode->control);
    }
}

static inline void float_mode_leave(const float_mode *mode) {
    if (mode->control & ~(uint64_t)FLOAT_MODE_FLUSHING) {
        fesetenv(&mode->saved);
    } else if (mode->control) {
        float_mode_toggle(mode->control);
    }
}

#endif
