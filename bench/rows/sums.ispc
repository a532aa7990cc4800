// Sums in ISPC.
#include "../tasks.isph"

static void add_up(uniform float total[], uniform const float partials[]) {
    float lanes = 0;
    foreach (i = 0 ... TASKS) {
        lanes += partials[i];
    }
    total[0] = reduce_add(lanes);
}

task void sum_part(uniform float partials[], uniform const float x[], uniform int64 n) {
    float lanes = 0;
    foreach (i = PART_START(n) ... PART_END(n)) {
        lanes += x[i];
    }
    partials[taskIndex] = reduce_add(lanes);
}

export void sum(uniform float total[], uniform const float x[], uniform int64 n) {
    uniform float partials[TASKS];
    launch[TASKS] sum_part(partials, x, n);
    sync;
    add_up(total, partials);
}

task void distance_part(uniform float partials[], uniform const float x[], uniform const float y[],
                        uniform int64 n) {
    float lanes = 0;
    foreach (i = PART_START(n) ... PART_END(n)) {
        lanes += (x[i] - y[i]) * (x[i] - y[i]);
    }
    partials[taskIndex] = reduce_add(lanes);
}

export void squared_distance(uniform float total[], uniform const float x[],
                             uniform const float y[], uniform int64 n) {
    uniform float partials[TASKS];
    launch[TASKS] distance_part(partials, x, y, n);
    sync;
    add_up(total, partials);
}
