/* Usage: cuda_bandwidth [SIDE [ROUNDS]]
 *
 * Times each row in Treadle and in CUDA C beside a device-to-device copy, interleaved, by CUDA
 * events on one stream. It fails if the two results differ, and never for being slow. */
#include "cuda/bandwidth/rows.h"
#include "device/cuda/cuda_driver.h"

#include <math.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>

#define FOLDER TREADLE_SOURCE_DIR "/tests/cuda/bandwidth/"

enum {
    COPY,
    CUDA_C,
    TREADLE,
    CONTENDERS
};
enum {
    MAX_ROUNDS = 99,
    BLOCK_THREADS = 256
};

typedef struct bench {
    operands data;
    size_t bytes; /* Of one matrix. */
    int rounds;
    cuda_stream stream;
    cuda_event events[2];
    cuda_module peer;
    cuda_address out;
    cuda_address x;
    cuda_address y;
} bench;

static void require(bool holds) {
    if (!holds) {
        fprintf(stderr, "cuda_bandwidth: %s\n", tdl_error());
        exit(1);
    }
}

static void require_cuda(cuda_result result) {
    require(!cuda_check(result, "run the benchmark"));
}

/* The latest architecture that NVRTC knows and the GPU runs. */
static int choose_architecture(int actual) {
    int count = 0;
    nvrtcGetNumSupportedArchs(&count);
    int *known = calloc((size_t)count + 1, sizeof *known);
    nvrtcGetSupportedArchs(known);
    while (count > 1 && known[count - 1] > actual) {
        count--;
    }
    int chosen = known[count - 1];
    free(known);
    return chosen;
}

static cuda_module compile_peer(void) {
    int major = 0;
    int minor = 0;
    require_cuda(cuda.device_attribute(&major, CUDA_CAPABILITY_MAJOR, 0));
    require_cuda(cuda.device_attribute(&minor, CUDA_CAPABILITY_MINOR, 0));
    int architecture = choose_architecture(10 * major + minor);
    bool is_exact = architecture == 10 * major + minor;
    char option[32];
    (void)snprintf(option, sizeof option, "-arch=%s_%d", is_exact ? "sm" : "compute", architecture);
    nvrtcProgram program = NULL;
    nvrtcCreateProgram(&program, "#include \"rows.cu\"", "peer.cu", 0, NULL, NULL);
    size_t size = 0;
    if (nvrtcCompileProgram(program, 2, (const char *[]){option, "-I" FOLDER})) {
        nvrtcGetProgramLogSize(program, &size);
        char *log = calloc(size + 1, 1);
        nvrtcGetProgramLog(program, log);
        require(!error_set(TDL_ERROR_SOURCE, "%s", log));
    }
    (is_exact ? nvrtcGetCUBINSize : nvrtcGetPTXSize)(program, &size);
    char *code = malloc(size);
    (is_exact ? nvrtcGetCUBIN : nvrtcGetPTX)(program, code);
    nvrtcDestroyProgram(&program);
    cuda_module module = NULL;
    require_cuda(cuda.module_load(&module, code, 0, NULL, NULL));
    free(code);
    return module;
}

static void run_peer(bench *run, const row *measured) {
    cuda_function kernel = NULL;
    require_cuda(cuda.module_function(&kernel, run->peer, measured->name));
    if (measured->accumulates) {
        require_cuda(cuda.fill(run->out, 0, run->data.side * sizeof(float), run->stream));
    }
    int blocks = run->data.side * run->data.side / BLOCK_THREADS / measured->elements_per_thread;
    void *arguments[] = {&run->out, &run->x, &run->y, &run->data.side};
    require_cuda(
        cuda.launch(kernel, blocks, 1, 1, BLOCK_THREADS, 1, 1, 0, run->stream, arguments, NULL));
}

static void run_contender(bench *run, const row *measured, int contender) {
    if (contender == COPY) {
        require_cuda(cuda.copy_within(run->out, run->x, run->bytes, run->stream));
    } else if (contender == CUDA_C) {
        run_peer(run, measured);
    } else {
        tdl_scope scope = tdl_scope_begin();
        require(!measured->run(&run->data));
        tdl_scope_end(scope);
    }
}

/* An untimed run first keeps the GPU busy, so that the host's work is not counted. */
static double time_contender(bench *run, const row *measured, int contender) {
    float milliseconds = 0;
    for (int i = 0; i < 2; i++) {
        run_contender(run, measured, contender);
        require_cuda(cuda.event_record(run->events[i], run->stream));
    }
    require_cuda(cuda.stream_wait(run->stream));
    require_cuda(cuda.event_elapsed(&milliseconds, run->events[0], run->events[1]));
    return milliseconds;
}

static float *result_of(bench *run, const row *measured, int contender) {
    float *result = malloc(run->bytes);
    require_cuda(cuda.fill(run->out, 0, run->bytes, run->stream));
    run_contender(run, measured, contender);
    require(!tdl_read(run->data.out, result, run->bytes));
    return result;
}

static bool results_agree(bench *run, const row *measured) {
    float *expected = result_of(run, measured, CUDA_C);
    float *got = result_of(run, measured, TREADLE);
    bool agree = true;
    double total = 0;
    for (size_t i = 0; i < run->bytes / sizeof(float); i++) {
        /* A place among the knots has the rounding error of a number as large as the side. */
        agree &= fabsf(got[i] - expected[i]) <= 1e-4F * fabsf(expected[i]) + 1e-7F * run->data.side;
        total += got[i];
    }
    free(expected);
    free(got);
    return agree && total > 0;
}

static int compare_times(const void *a, const void *b) {
    return (*(const double *)a > *(const double *)b) - (*(const double *)a < *(const double *)b);
}

static bool report_row(bench *run, const row *measured) {
    bool agree = results_agree(run, measured);
    double times[CONTENDERS][MAX_ROUNDS];
    for (int round = 0; round < run->rounds; round++) {
        for (int contender = 0; contender < CONTENDERS; contender++) {
            times[contender][round] = time_contender(run, measured, contender);
        }
    }
    double rates[CONTENDERS];
    for (int contender = 0; contender < CONTENDERS; contender++) {
        qsort(times[contender], (size_t)run->rounds, sizeof(double), compare_times);
        double bytes = (contender == COPY ? 2 : measured->passes) * (double)run->bytes;
        rates[contender] = bytes / times[contender][run->rounds / 2] * 1e-6;
    }
    printf("%-18s %9.1f %9.1f %9.1f %8.0f%% %9.2f  %s\n", measured->name, rates[TREADLE],
           rates[CUDA_C], rates[COPY], 100 * rates[TREADLE] / rates[COPY],
           rates[TREADLE] / rates[CUDA_C], agree ? "" : "RESULTS DIFFER");
    return agree;
}

static void set_up(bench *run, tdl_device *gpu) {
    tdl_shape shape = TDL_SHAPE(run->data.side, run->data.side);
    run->bytes = sizeof(float) * run->data.side * run->data.side;
    run->data.module = tdl_module_load(FOLDER "rows.tdl");
    run->data.out = tdl_zeros(gpu, TDL_F32, shape);
    run->data.x = tdl_random_uniform(gpu, TDL_F32, shape, 1);
    run->data.y = tdl_random_uniform(gpu, TDL_F32, shape, 2);
    run->out = (uintptr_t)tdl_data(run->data.out);
    run->x = (uintptr_t)tdl_data(run->data.x);
    run->y = (uintptr_t)tdl_data(run->data.y);
    require(run->data.module && run->out && run->x && run->y);
    run->stream = tdl_device_stream(gpu);
    cuda_context context = NULL;
    require_cuda(cuda.context_retain(&context, 0));
    require_cuda(cuda.context_push(context));
    require_cuda(cuda.event_create(&run->events[0], CUDA_EVENT_TIMED));
    require_cuda(cuda.event_create(&run->events[1], CUDA_EVENT_TIMED));
    run->peer = compile_peer();
}

int main(int argc, char **argv) {
    /* By default a matrix is several times larger than any GPU's cache. */
    bench run = {.data.side = argc > 1 ? (int)strtol(argv[1], NULL, 10) : 8192,
                 .rounds = argc > 2 ? (int)strtol(argv[2], NULL, 10) : 21};
    if (run.data.side < 128 || run.data.side > 32768 || run.data.side % 128 || run.rounds < 1 ||
        run.rounds > MAX_ROUNDS) {
        fprintf(stderr, "usage: cuda_bandwidth [SIDE, a multiple of 128 [ROUNDS, up to 99]]\n");
        return 2;
    }
    tdl_device *gpu = tdl_device_open("cuda");
    require(gpu);
    set_up(&run, gpu);
    printf("%s; f32 matrices of side %d; GB/s, median of %d\n", tdl_device_description(gpu),
           run.data.side, run.rounds);
    printf("%-18s %9s %9s %9s %9s %9s\n", "row", "Treadle", "CUDA C", "copy", "of copy", "over C");
    bool all_agree = true;
    for (const row *measured = rows; measured->name; measured++) {
        all_agree &= report_row(&run, measured);
    }
    return !all_agree;
}
