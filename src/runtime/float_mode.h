/* Gives Treadle's work IEEE arithmetic with subnormals, whatever mode the caller has chosen. */
#ifndef TREADLE_RUNTIME_FLOAT_MODE_H
#define TREADLE_RUNTIME_FLOAT_MODE_H

#include <fenv.h>
#include <stdbool.h>
#include <stdint.h>

typedef struct float_mode {
    bool was_changed;
    fenv_t saved;
} float_mode;

/* Reads one register, where saving the whole environment would cost as much as a launch. */
static inline bool float_mode_is_default(void) {
#if defined(__x86_64__)
    const uint32_t sticky_flags = 0x3F;
    const uint32_t all_traps_masked = 0x1F80;
    return (__builtin_ia32_stmxcsr() & ~sticky_flags) == all_traps_masked;
#elif defined(__aarch64__)
    uint64_t control = 0;
    __asm__ volatile("mrs %0, fpcr" : "=r"(control));
    return control == 0;
#else
    return false;
#endif
}

static inline void float_mode_enter(float_mode *mode) {
    mode->was_changed = !float_mode_is_default();
    if (mode->was_changed) {
        fegetenv(&mode->saved);
        fesetenv(FE_DFL_ENV);
    }
}

static inline void float_mode_leave(const float_mode *mode) {
    if (mode->was_changed) {
        fesetenv(&mode->saved);
    }
}

#endif
