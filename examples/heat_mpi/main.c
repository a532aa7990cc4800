/* The heat equation in a cube, across MPI ranks. Each step computes the interior of a rank's block
 * while its halo is on the way, and then the shell that needed the halo.
 *
 *     mpirun -n 4 build/examples/heat_mpi [SIZE [STEPS [OUT.npy]]]
 *
 * The result has the same bits on any number of ranks. TREADLE_DEVICE chooses the kind of device.
 */
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <treadle/mpi.h>

/* The time step over the square of the cell size. The scheme is stable up to 1/6. */
static const double RATE = 0.125;

typedef struct box {
    int64_t low[3];
    int64_t high[3];
} box;

typedef struct simulation {
    int64_t size;
    int64_t steps;
    const char *output;
    int rank;
    tdl_device *device;
    tdl_module *module;
    tdl_mpi_grid *grid;
    tdl_mpi_halo *halo;
    tdl_array *now;
    tdl_array *next;
    box block; /* In the padded arrays. */
} simulation;

static tdl_status start_wave(const simulation *heat, tdl_array *padded) {
    return tdl_launch(tdl_module_kernel(heat->module, "start_wave"), padded,
                      tdl_mpi_grid_start(heat->grid, 0), tdl_mpi_grid_start(heat->grid, 1),
                      tdl_mpi_grid_start(heat->grid, 2), heat->size);
}

static tdl_status set_up(simulation *heat) {
    heat->device = tdl_mpi_device_open(MPI_COMM_WORLD, NULL);
    if (heat->device) {
        tdl_shape cube = TDL_SHAPE(heat->size, heat->size, heat->size);
        heat->grid = tdl_mpi_grid_create(MPI_COMM_WORLD, cube, NULL, NULL);
    }
    if (!heat->grid) {
        return tdl_error_status();
    }
    int64_t padded[3];
    for (int axis = 0; axis < 3; axis++) {
        padded[axis] = tdl_mpi_grid_extent(heat->grid, axis) + 2;
        heat->block.low[axis] = 1;
        heat->block.high[axis] = padded[axis] - 1;
    }
    heat->module = tdl_module_load(EXAMPLE_DIR "/heat.tdl");
    heat->now = tdl_zeros(heat->device, TDL_F64, (tdl_shape){3, padded});
    heat->next = tdl_zeros(heat->device, TDL_F64, (tdl_shape){3, padded});
    heat->halo = tdl_mpi_halo_create(heat->grid, heat->next, TDL_SHAPE(1, 1, 1));
    if (!heat->halo) {
        return tdl_error_status();
    }
    return tdl_mpi_agree(MPI_COMM_WORLD, start_wave(heat, heat->now));
}

static tdl_status step_box(const simulation *heat, box cells) {
    return tdl_launch(tdl_module_kernel(heat->module, "step"), heat->next, heat->now, RATE,
                      cells.low[0], cells.high[0], cells.low[1], cells.high[1], cells.low[2],
                      cells.high[2]);
}

/* Peels off the layers that touch another rank's block, and returns how many. */
static int peel_shell(const simulation *heat, box *interior, box shell[6]) {
    int count = 0;
    for (int axis = 0; axis < 3; axis++) {
        int64_t start = tdl_mpi_grid_start(heat->grid, axis);
        int64_t end = start + tdl_mpi_grid_extent(heat->grid, axis);
        if (start > 0 && interior->low[axis] < interior->high[axis]) {
            shell[count] = *interior;
            shell[count++].high[axis] = ++interior->low[axis];
        }
        if (end < heat->size && interior->low[axis] < interior->high[axis]) {
            shell[count] = *interior;
            shell[count++].low[axis] = --interior->high[axis];
        }
    }
    return count;
}

/* A rank whose kernel fails goes on exchanging, so that the others are not left waiting. */
static tdl_status advance(simulation *heat, int64_t steps) {
    box interior = heat->block;
    box shell[6];
    int shell_count = peel_shell(heat, &interior, shell);
    tdl_status status = TDL_OK;
    for (int64_t step = 0; step < steps; step++) {
        tdl_mpi_halo_begin(heat->halo, heat->now);
        status = status ? status : step_box(heat, interior);
        if (tdl_mpi_halo_end(heat->halo)) {
            return tdl_error_status();
        }
        for (int i = 0; i < shell_count && !status; i++) {
            status = step_box(heat, shell[i]);
        }
        tdl_array *done = heat->next;
        heat->next = heat->now;
        heat->now = done;
    }
    return tdl_mpi_agree(MPI_COMM_WORLD, status ? status : tdl_device_sync(heat->device));
}

static tdl_array *without_halo(tdl_array *padded) {
    const tdl_selector inner = {TDL_SELECT_SLICE, 1, -1, 1};
    return tdl_select(padded, (tdl_selector[]){inner, inner, inner}, 3);
}

/* The scheme multiplies the wave by a known factor in each step. */
static tdl_status measure_error(const simulation *heat, double *error) {
    double angle = M_PI / (double)(heat->size + 1);
    double factor = 1 - 2 * RATE * (3 - cos(angle) - cos(2 * angle) - cos(3 * angle));
    tdl_array *wave = start_wave(heat, heat->next) ? NULL : heat->next;
    tdl_array *exact = tdl_mul(wave, pow(factor, (double)heat->steps));
    tdl_array *errors = without_halo(tdl_abs(tdl_sub(heat->now, exact)));
    tdl_array *own = tdl_size(errors) == 0 ? tdl_full(heat->device, TDL_F64, (tdl_shape){0}, 0)
                                           : tdl_max(errors, TDL_ALL_AXES);
    tdl_array *largest = tdl_mpi_allreduce(MPI_COMM_WORLD, own, TDL_MAX);
    return largest ? tdl_mpi_agree(MPI_COMM_WORLD, tdl_read(largest, error, sizeof *error))
                   : tdl_error_status();
}

static tdl_status save(const simulation *heat) {
    tdl_array *whole = tdl_mpi_gather(heat->grid, without_halo(heat->now), 0);
    if (!whole) {
        return tdl_error_status();
    }
    return tdl_mpi_agree(MPI_COMM_WORLD, heat->rank == 0 ? tdl_save(whole, heat->output) : TDL_OK);
}

static tdl_status simulate(simulation *heat) {
    tdl_status status = set_up(heat);
    /* The first step compiles the kernels, so it is not timed. */
    status = status ? status : advance(heat, 1);
    double started = MPI_Wtime();
    status = status ? status : advance(heat, heat->steps - 1);
    double seconds = MPI_Wtime() - started;
    double error = 0;
    status = status ? status : measure_error(heat, &error);
    if (!status && heat->rank == 0) {
        printf("%" PRId64 "^3 cells on %d x %d x %d ranks of %s, %" PRId64 " steps\n", heat->size,
               tdl_mpi_grid_ranks(heat->grid, 0), tdl_mpi_grid_ranks(heat->grid, 1),
               tdl_mpi_grid_ranks(heat->grid, 2), tdl_device_name(heat->device), heat->steps);
        printf("largest error: %.1e\n", error);
        printf("time per step: %.3f ms\n", 1e3 * seconds / (double)(heat->steps - 1));
    }
    return status || !heat->output ? status : save(heat);
}

/* 0 if the word is no whole number. */
static int64_t read_count(const char *word) {
    char *end = NULL;
    int64_t count = strtoll(word, &end, 10);
    return *end ? 0 : count;
}

int main(int argc, char **argv) {
    int threading = 0;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
    simulation heat = {.size = argc > 1 ? read_count(argv[1]) : 192,
                       .steps = argc > 2 ? read_count(argv[2]) : 100,
                       .output = argc > 3 ? argv[3] : NULL};
    MPI_Comm_rank(MPI_COMM_WORLD, &heat.rank);
    tdl_scope scope = tdl_scope_begin();
    bool is_misused = argc > 4 || heat.size < 1 || heat.steps < 2;
    int exit_status = is_misused ? 2 : simulate(&heat) ? 1 : 0;
    if (exit_status && heat.rank == 0) {
        fprintf(stderr, "%s\n",
                is_misused ? "usage: heat_mpi [SIZE [STEPS (2 or more) [OUT.npy]]]" : tdl_error());
    }
    tdl_scope_end(scope);
    tdl_mpi_halo_free(heat.halo);
    tdl_mpi_grid_free(heat.grid);
    tdl_module_free(heat.module);
    tdl_device_close(heat.device);
    MPI_Finalize();
    return exit_status;
}
