/* NVIDIA's run-time compiler, which is opened on first use and needs no GPU. */
#ifndef TREADLE_TARGET_GPU_NVRTC_H
#define TREADLE_TARGET_GPU_NVRTC_H

#include "base/text.h"

/* X(name, result, parameters), as nvrtc.h of the toolkit declares them. A program is a pointer. */
/* NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types. */
#define NVRTC_FUNCTIONS(X, result, program)                                                        \
    X(nvrtcVersion, result, (int *, int *))                                                        \
    X(nvrtcGetErrorString, const char *, (result))                                                 \
    X(nvrtcGetNumSupportedArchs, result, (int *))                                                  \
    X(nvrtcGetSupportedArchs, result, (int *))                                                     \
    X(nvrtcCreateProgram, result,                                                                  \
      (program *, const char *, const char *, int, const char *const *, const char *const *))      \
    X(nvrtcDestroyProgram, result, (program *))                                                    \
    X(nvrtcCompileProgram, result, (program, int, const char *const *))                            \
    X(nvrtcGetProgramLogSize, result, (program, size_t *))                                         \
    X(nvrtcGetProgramLog, result, (program, char *))                                               \
    X(nvrtcGetPTXSize, result, (program, size_t *))                                                \
    X(nvrtcGetPTX, result, (program, char *))                                                      \
    X(nvrtcGetCUBINSize, result, (program, size_t *))                                              \
    X(nvrtcGetCUBIN, result, (program, char *))
/* NOLINTEND(bugprone-macro-parentheses) */

enum {
    NVRTC_OUT_OF_MEMORY = 1
};

typedef struct nvrtc_output {
    const char *code;
    size_t code_size;
    const char *log; /* With a cubin, it tells of registers, stack and spills. */
} nvrtc_output;

/* Fails when NVRTC cannot be loaded. */
tdl_status nvrtc_version(int *major, int *minor);

/* The latest architecture that NVRTC knows and that is no later than `wanted`, such as 90. */
int nvrtc_nearest_architecture(arena *memory, int wanted);

/* Compiles for an architecture that NVRTC knows, to a cubin or else to PTX. */
nvrtc_output nvrtc_compile(arena *memory, const char *source, int architecture, bool to_cubin);

#endif
