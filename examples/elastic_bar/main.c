/* Runs the elastic bar of bar.tdl, checks what it must conserve, and draws its frames. */
#include <treadle.h>

#include <getopt.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#define STB_IMAGE_WRITE_IMPLEMENTATION
#include <stb/stb_image_write.h>

static const char usage[] =
    "usage: elastic_bar [--quality Q] [--frames N] [--split] [--png PREFIX] [--save FILE]\n"
    "\n"
    "  --quality Q   128Q x 64Q particles, and 20Q steps a frame (default 3)\n"
    "  --frames N    how many frames to run (default 20)\n"
    "  --split       launch each step as six kernels, instead of each frame as one\n"
    "  --png PREFIX  draw the frames as PREFIX0001.png and so on\n"
    "  --save FILE   write the particles' last positions as .npy\n"
    "\n"
    "TREADLE_DEVICE chooses the device.\n";

typedef struct options {
    int quality;
    int frames;
    bool split;
    const char *png_prefix;
    const char *save_path;
} options;

typedef struct bar {
    tdl_device *device;
    tdl_module *module;
    double h;
    double dt;
    tdl_array *x, *v, *deformation, *stress;
    tdl_array *mass, *momentum, *force, *u, *u_next;
} bar;

/* As the kernel `measure` lays them out. */
typedef struct totals {
    float mass;
    float momentum[2];
    float centre[2];
    float kinetic_energy;
} totals;

static void check(tdl_status status) {
    if (status) {
        fprintf(stderr, "%s\n", tdl_error());
        exit(1);
    }
}

static int parse_count(const char *text, long most) {
    char *end = NULL;
    long count = strtol(text, &end, 10);
    if (*end || count < 1 || count > most) {
        fprintf(stderr, "'%s' is not a whole number from 1 to %ld\n%s", text, most, usage);
        exit(2);
    }
    return (int)count;
}

static options parse_options(int argc, char **argv) {
    static const struct option known[] = {{"quality", required_argument, NULL, 'q'},
                                          {"frames", required_argument, NULL, 'f'},
                                          {"split", no_argument, NULL, 's'},
                                          {"png", required_argument, NULL, 'p'},
                                          {"save", required_argument, NULL, 'o'},
                                          {"help", no_argument, NULL, 'h'},
                                          {0}};
    options chosen = {.quality = 3, .frames = 20};
    for (int option = 0; (option = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        switch (option) {
        case 'q':
            chosen.quality = parse_count(optarg, 100);
            break;
        case 'f':
            chosen.frames = parse_count(optarg, 9999);
            break;
        case 's':
            chosen.split = true;
            break;
        case 'p':
            chosen.png_prefix = optarg;
            break;
        case 'o':
            chosen.save_path = optarg;
            break;
        default:
            fputs(usage, option == 'h' ? stdout : stderr);
            exit(option == 'h' ? 0 : 2);
        }
    }
    if (optind < argc) {
        fprintf(stderr, "unexpected argument '%s'\n%s", argv[optind], usage);
        exit(2);
    }
    return chosen;
}

static tdl_kernel *kernel(const bar *self, const char *name) {
    return tdl_module_kernel(self->module, name);
}

/* Each component is a plane of its own. Interleaved arrays would work too, with the same kernels.
 */
static tdl_array *vec_field(tdl_device *device, int64_t columns, int64_t rows) {
    tdl_array *planes = tdl_zeros(device, TDL_F32, TDL_SHAPE(2, columns, rows));
    return tdl_permute_dims(planes, TDL_AXES(1, 2, 0));
}

static tdl_array *mat_field(tdl_device *device, int64_t columns, int64_t rows) {
    tdl_array *planes = tdl_zeros(device, TDL_F32, TDL_SHAPE(2, 2, columns, rows));
    return tdl_permute_dims(planes, TDL_AXES(2, 3, 0, 1));
}

static bar create_bar(int quality) {
    tdl_device *device = tdl_device_open(NULL);
    int64_t width = 64 * (int64_t)quality;
    int64_t height = 32 * (int64_t)quality;
    bar self = {.device = device, .h = 1.0 / (128 * quality), .dt = 1e-4 / quality};
    self.module = tdl_module_load(EXAMPLE_DIR "/bar.tdl");
    self.x = vec_field(device, 2 * width, 2 * height);
    self.v = vec_field(device, 2 * width, 2 * height);
    self.deformation = mat_field(device, 2 * width, 2 * height);
    self.stress = mat_field(device, 2 * width, 2 * height);
    self.mass = tdl_zeros(device, TDL_F32, TDL_SHAPE(width + 4, height + 4));
    self.momentum = vec_field(device, width + 4, height + 4);
    self.force = vec_field(device, width + 4, height + 4);
    self.u = vec_field(device, width + 4, height + 4);
    self.u_next = vec_field(device, width + 4, height + 4);
    check(tdl_launch(kernel(&self, "start"), self.x, self.v, self.deformation, self.mass, self.h));
    return self;
}

static void advance_merged(const bar *b, int steps) {
    check(tdl_launch(kernel(b, "advance"), b->x, b->v, b->deformation, b->stress, b->mass,
                     b->momentum, b->force, b->u, b->u_next, b->h, b->dt, steps));
}

static void advance_split(const bar *b, int steps) {
    for (int step = 0; step < steps; step++) {
        check(tdl_launch(kernel(b, "loop1"), b->momentum, b->force, b->v, b->stress, b->h));
        check(tdl_launch(kernel(b, "loop2"), b->u, b->momentum, b->mass));
        check(tdl_launch(kernel(b, "loop3"), b->u_next, b->u, b->force, b->mass, b->dt));
        check(tdl_launch(kernel(b, "loop4"), b->v, b->u, b->u_next));
        check(tdl_launch(kernel(b, "loop5"), b->u, b->v, b->mass, b->h));
        check(tdl_launch(kernel(b, "loop6"), b->x, b->deformation, b->stress, b->u, b->h, b->dt));
    }
}

/* Prints the totals, and stops if one that is conserved has moved. */
static void report(const bar *self, int frame, double milliseconds) {
    totals now;
    tdl_array *measured = tdl_empty(self->device, TDL_F32, TDL_SHAPE(6));
    check(tdl_launch(kernel(self, "measure"), measured, self->x, self->v, self->mass, self->h));
    check(tdl_read(measured, &now, sizeof now));
    tdl_free(measured);
    printf("%5d %9.6f %10.2e %10.2e %9.6f %9.6f %9.5f %9.2f\n", frame, now.mass, now.momentum[0],
           now.momentum[1], now.centre[0], now.centre[1], now.kinetic_energy, milliseconds);
    fflush(stdout);
    bool conserved = fabs(now.mass - 0.125) < 1e-6 &&
                     hypotf(now.momentum[0], now.momentum[1]) < 1e-3 &&
                     hypot(now.centre[0] - 0.5, now.centre[1] - 0.5) < 1e-3;
    if (!conserved) {
        fprintf(stderr, "the bar's mass, momentum or centre has changed\n");
        exit(1);
    }
}

static void draw(const bar *self, const options *chosen, int frame) {
    int side = 128 * chosen->quality;
    tdl_array *image = tdl_empty(self->device, TDL_U8, TDL_SHAPE(side, side, 3));
    check(tdl_launch(kernel(self, "draw"), image, self->x, self->deformation));
    size_t size = (size_t)tdl_size(image);
    unsigned char *pixels = malloc(size);
    check(tdl_read(image, pixels, size));
    char path[4096];
    snprintf(path, sizeof path, "%s%04d.png", chosen->png_prefix, frame);
    if (!stbi_write_png(path, side, side, 3, pixels, 0)) {
        perror(path);
        exit(1);
    }
    free(pixels);
    tdl_free(image);
}

static double milliseconds_now(void) {
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return 1e3 * (double)now.tv_sec + 1e-6 * (double)now.tv_nsec;
}

int main(int argc, char **argv) {
    options chosen = parse_options(argc, argv);
    tdl_scope scope = tdl_scope_begin();
    bar self = create_bar(chosen.quality);
    printf("%5s %9s %21s %19s %9s %9s\n", "frame", "mass", "momentum", "centre", "energy", "ms");
    report(&self, 0, 0);
    for (int frame = 1; frame <= chosen.frames; frame++) {
        double start = milliseconds_now();
        (chosen.split ? advance_split : advance_merged)(&self, 20 * chosen.quality);
        check(tdl_device_sync(self.device));
        report(&self, frame, milliseconds_now() - start);
        if (chosen.png_prefix) {
            draw(&self, &chosen, frame);
        }
    }
    if (chosen.save_path) {
        check(tdl_save(self.x, chosen.save_path));
    }
    tdl_scope_end(scope);
    tdl_module_free(self.module);
    tdl_device_close(self.device);
    return 0;
}
