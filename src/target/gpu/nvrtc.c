/* Loads NVRTC, and compiles CUDA C with it. */
#include "target/gpu/nvrtc.h"

#include "base/library.h"

#include <string.h>

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the arguments are parts of a declarator. */
#define DECLARE_FUNCTION(name, result, parameters) result(*name) parameters;
typedef struct nvrtc_table {
    NVRTC_FUNCTIONS(DECLARE_FUNCTION, int, void *)
} nvrtc_table;

#define LIST_SYMBOL(name, result, parameters) {#name, offsetof(nvrtc_table, name), false},
static const library_symbol symbols[] = {NVRTC_FUNCTIONS(LIST_SYMBOL, int, void *)};

static const char *const file_names[] = {"libnvrtc.so.13",
                                         "libnvrtc.so.12",
                                         "libnvrtc.so.11.2",
                                         "libnvrtc.so",
                                         "/usr/local/cuda/lib64/libnvrtc.so",
                                         NULL};

static nvrtc_table api;
static library nvrtc = {
    .title = "NVRTC",
    .file_names = file_names,
    .advice = "install the CUDA toolkit, or add the folder of libnvrtc.so to LD_LIBRARY_PATH",
    .symbols = symbols,
    .symbol_count = COUNT_OF(symbols),
    .table = &api,
};

tdl_status nvrtc_version(int *major, int *minor) {
    tdl_status status = library_open(&nvrtc);
    if (!status && api.nvrtcVersion(major, minor)) {
        return error_set(TDL_ERROR_DEVICE, "NVRTC does not tell its version");
    }
    return status;
}

static void open_nvrtc(arena *memory) {
    if (library_open(&nvrtc)) {
        arena_unwind(memory);
    }
}

static void check(arena *memory, int result) {
    if (result) {
        arena_fail(memory, result == NVRTC_OUT_OF_MEMORY ? TDL_ERROR_MEMORY : TDL_ERROR_DEVICE,
                   "NVRTC failed with %s", api.nvrtcGetErrorString(result));
    }
}

int nvrtc_nearest_architecture(arena *memory, int wanted) {
    open_nvrtc(memory);
    int count = 0;
    check(memory, api.nvrtcGetNumSupportedArchs(&count));
    int *known = ARENA_ARRAY(memory, int, (size_t)count + 1);
    check(memory, api.nvrtcGetSupportedArchs(known));
    int nearest = 0;
    for (int k = 0; k < count; k++) {
        nearest = known[k] <= wanted && known[k] > nearest ? known[k] : nearest;
    }
    if (nearest == 0) {
        arena_fail(memory, TDL_ERROR_UNSUPPORTED,
                   "the installed NVRTC compiles for sm_%d and later, so sm_%d needs an older CUDA "
                   "toolkit",
                   known[0], wanted);
    }
    return nearest;
}

typedef struct compilation {
    void *program;
    int architecture;
    bool to_cubin;
    nvrtc_output output;
} compilation;

static char *fetch(arena *memory, void *program, int (*get_size)(void *, size_t *),
                   int (*get)(void *, char *), size_t *size) {
    check(memory, get_size(program, size));
    char *bytes = arena_allocate(memory, *size + 1, 1);
    check(memory, get(program, bytes));
    return bytes;
}

/* From 12.9 on NVRTC starts the driver to keep a cache, whose hits also leave the log empty. */
static bool has_own_cache(arena *memory) {
    int major = 0;
    int minor = 0;
    check(memory, api.nvrtcVersion(&major, &minor));
    return major > 12 || (major == 12 && minor >= 9);
}

static void compile_program(arena *memory, void *context) {
    compilation *job = context;
    nvrtc_output *output = &job->output;
    const char *options[] = {
        arena_format(memory, "-arch=%s_%d", job->to_cubin ? "sm" : "compute", job->architecture),
        "--fmad=false", "--disable-warnings", "-Xptxas=-v", "--no-cache"};
    int option_count = (int)COUNT_OF(options) - !has_own_cache(memory);
    int result = api.nvrtcCompileProgram(job->program, option_count, options);
    size_t log_size = 0;
    output->log =
        fetch(memory, job->program, api.nvrtcGetProgramLogSize, api.nvrtcGetProgramLog, &log_size);
    if (result && output->log[0]) {
        arena_fail(memory, TDL_ERROR_DEVICE, "NVRTC cannot compile the generated code (%s):\n%s",
                   api.nvrtcGetErrorString(result), output->log);
    }
    check(memory, result);
    if (job->to_cubin) {
        output->code = fetch(memory, job->program, api.nvrtcGetCUBINSize, api.nvrtcGetCUBIN,
                             &output->code_size);
    } else {
        output->code =
            fetch(memory, job->program, api.nvrtcGetPTXSize, api.nvrtcGetPTX, &output->code_size);
        output->code_size = strlen(output->code);
    }
}

nvrtc_output nvrtc_compile(arena *memory, const char *source, int architecture, bool to_cubin) {
    open_nvrtc(memory);
    compilation job = {.architecture = architecture, .to_cubin = to_cubin};
    check(memory, api.nvrtcCreateProgram(&job.program, source, "task.cu", 0, NULL, NULL));
    tdl_status status = arena_try(memory, compile_program, &job);
    api.nvrtcDestroyProgram(&job.program);
    if (status) {
        arena_unwind(memory);
    }
    return job.output;
}
