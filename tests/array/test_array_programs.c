/* Random programs of operations, views and writes, compared with the eager model.
 *
 * TREADLE_TEST_SEEDS=FIRST,COUNT runs other programs than the usual ones. */
#include "array/twin.h"

#include <stdio.h>
#include <stdlib.h>

enum {
    LIVE_TWINS = 6,
    MOST_PARTS = 5
};

typedef struct program {
    twin live[LIVE_TWINS];
    tdl_dtype dtype;
    int64_t most_elements;
    bool is_large; /* Has an axis long enough for code that is specialised to short rows. */
} program;

static twin any_twin(const program *state) {
    return state->live[random_below(LIVE_TWINS)];
}

static twin new_twin(const program *state) {
    int64_t extents[TWIN_RANK];
    int rank = (int)random_below(4) + state->is_large;
    for (int axis = 0; axis < rank; axis++) {
        extents[axis] = random_below(40) == 0 ? 0 : 1 + random_below(state->is_large ? 3 : 6);
    }
    if (state->is_large) {
        extents[random_below(rank)] = 1024 + random_below(40);
    }
    tdl_shape shape = {rank, extents};
    if (random_below(5) == 0) {
        return twin_range(state->dtype, shape);
    }
    return twin_random(state->dtype, shape, random_below(2) ? FORM_STORED : FORM_UNEVALUATED);
}

static twin slice_of_length(twin of, int axis, int64_t count) {
    int64_t extent = of.extents[axis];
    int64_t step = count > 1 && (count - 1) * 2 < extent && random_below(2) ? 2 : 1;
    int64_t span = count > 0 ? (count - 1) * step + 1 : 0;
    int64_t start = random_below(extent - span + 1);
    if (count > 0 && random_below(4) == 0) {
        return twin_slice(of, axis, start + span - 1, count, -step);
    }
    return twin_slice(of, axis, start, count, step);
}

static twin permuted(twin of) {
    int64_t order[TWIN_RANK] = {0};
    for (int axis = 0; axis < of.rank; axis++) {
        int64_t other = random_below(axis + 1);
        order[axis] = order[other];
        order[other] = axis;
    }
    return twin_permute(of, order);
}

static twin reshaped(twin of) {
    int64_t extents[TWIN_RANK];
    int rank = 1 + (int)random_below(3);
    int64_t left = of.size;
    for (int axis = rank - 1; axis > 0; axis--) {
        extents[axis] = 1 + random_below(6);
        while (left % extents[axis] != 0) {
            extents[axis]--;
        }
        left /= extents[axis];
    }
    extents[0] = left;
    return twin_reshape(of, (tdl_shape){rank, extents});
}

/* A twin that broadcasts to the shape of `like`, and where possible is a view of a live one. */
static twin matching(const program *state, twin like, bool is_exact) {
    twin other = random_below(2) ? any_twin(state) : like;
    other = random_below(3) == 0 ? permuted(other) : other;
    if (other.size == 0 || other.rank > like.rank) {
        return twin_random(state->dtype, twin_shape(&like), FORM_STORED);
    }
    for (int axis = 0; axis < other.rank; axis++) {
        int64_t wanted = like.extents[axis + like.rank - other.rank];
        other = slice_of_length(other, axis, wanted <= other.extents[axis] ? wanted : 1);
    }
    return is_exact ? twin_broadcast(other, twin_shape(&like)) : other;
}

static twin combined(const program *state, twin of) {
    static const tdl_op ops[] = {TDL_OP_ADD, TDL_OP_SUB, TDL_OP_MUL, TDL_OP_MAXIMUM};
    return twin_combine(ops[random_below(LENGTH(ops))], of, matching(state, of, false));
}

static twin joined(const program *state, twin of, int axis) {
    twin parts[MOST_PARTS] = {of};
    int count = 1 + (int)random_below(MOST_PARTS);
    bool stacks = of.rank < TWIN_RANK - 2 && random_below(3) == 0;
    for (int part = 1; part < count; part++) {
        parts[part] = matching(state, of, true);
        if (!stacks && random_below(2)) {
            parts[part] = slice_of_length(parts[part], axis, random_below(of.extents[axis] + 1));
        }
    }
    return stacks ? twin_stack(parts, count, (int)random_below(of.rank + 1))
                  : twin_concat(parts, count, axis);
}

static twin reduced(twin of) {
    static const tdl_aggregation kinds[] = {TDL_SUM, TDL_SUM,    TDL_MIN,
                                            TDL_MAX, TDL_ARGMIN, TDL_ARGMAX,
                                            TDL_ANY, TDL_ALL,    TDL_COUNT_NONZERO};
    tdl_aggregation kind = of.size == 0 ? TDL_SUM : kinds[random_below(LENGTH(kinds))];
    return twin_reduce(kind, of, (unsigned)random_below(1 << of.rank), random_below(2));
}

static twin written(const program *state, twin of) {
    twin target = of;
    for (int axis = 0; axis < of.rank && of.size > 0; axis++) {
        if (random_below(2)) {
            target = slice_of_length(target, axis, 1 + random_below(of.extents[axis]));
        }
    }
    if (!tdl_is_writable(target.array)) {
        return twin_copy(of);
    }
    twin value = random_below(3) == 0 ? target : matching(state, target, random_below(2));
    value = random_below(2) ? combined(state, value) : value;
    twin_assign(target, value);
    return random_below(2) ? value : of;
}

static twin along_an_axis(const program *state, twin of) {
    int axis = (int)random_below(of.rank);
    int64_t extent = of.extents[axis];
    switch (extent == 0 ? random_below(3) : random_below(9)) {
    case 0:
    case 1:
        return joined(state, of, axis);
    case 2:
        return twin_tile(of, axis, 1 + random_below(3));
    case 3:
        return twin_roll(of, random_below(15) - 7, axis);
    case 4:
        return twin_pad(of, axis, random_below(8), random_below(3), 1 + random_below(4));
    case 5:
        return twin_take(of, axis, 1 + random_below(5), random_below(2));
    case 6:
        return twin_index(of, axis, random_below(extent));
    default:
        return slice_of_length(of, axis, extent - random_below(extent < 3 ? extent : 3));
    }
}

static twin derived(const program *state, twin of) {
    switch (random_below(of.rank > 0 ? 16 : 10)) {
    case 0:
        return new_twin(state);
    case 1:
        return permuted(of);
    case 2:
    case 3:
        return reshaped(of);
    case 4:
    case 5:
        return combined(state, of);
    case 6:
        return twin_add_number(of, (int)random_below(100));
    case 7:
        return reduced(of);
    case 8:
    case 9:
        return written(state, of);
    case 10:
        return of.rank > 1 ? twin_triangle(of, random_below(5) - 2, random_below(2))
                           : twin_copy(of);
    default:
        return along_an_axis(state, of);
    }
}

static void run_step(program *state) {
    tdl_scope scope = tdl_scope_begin();
    twin made = derived(state, any_twin(state));
    if (random_below(3) == 0 && made.size <= state->most_elements) {
        made = derived(state, made);
    }
    if (made.size <= state->most_elements) {
        twin *place = &state->live[random_below(LIVE_TWINS)];
        made.array = tdl_keep(tdl_alias(made.array));
        tdl_free(place->array);
        *place = made;
    }
    tdl_scope_end(scope);
    if (random_below(12) == 0) {
        assert_twin(any_twin(state));
    }
}

static void run_program(int seed, bool is_large) {
    static const tdl_dtype dtypes[] = {TDL_U8, TDL_I16, TDL_I32};
    random_seed((uint64_t)seed);
    program state = {.dtype = dtypes[random_below(LENGTH(dtypes))],
                     .most_elements = is_large ? 30000 : 1500,
                     .is_large = is_large};
    tdl_array *arrays[LIVE_TWINS];
    for (int index = 0; index < LIVE_TWINS; index++) {
        state.live[index] = new_twin(&state);
        tdl_keep(state.live[index].array);
    }
    for (int step = 0; step < (is_large ? 12 : 30); step++) {
        run_step(&state);
    }
    for (int index = 0; index < LIVE_TWINS; index++) {
        arrays[index] = state.live[index].array;
    }
    assert_ok(tdl_evalv(arrays, (size_t)random_below(LIVE_TWINS + 1)));
    for (int index = 0; index < LIVE_TWINS; index++) {
        assert_twin(state.live[index]);
        tdl_free(arrays[index]);
    }
    twin_forget_all();
}

static int running_seed;

static void run_programs(int count, bool is_large) {
    int first = 1;
    const char *seeds = getenv("TREADLE_TEST_SEEDS");
    if (seeds) {
        char *comma = NULL;
        first = (int)strtol(seeds, &comma, 10);
        count = *comma ? (int)strtol(comma + 1, NULL, 10) : 1;
    }
    if (count == 0) {
        skip();
    }
    for (running_seed = first; running_seed < first + count; running_seed++) {
        run_program(running_seed, is_large);
    }
    running_seed = 0;
}

static int end_programs(void **state) {
    if (running_seed != 0) {
        print_error("the program of seed %d failed\n", running_seed);
    }
    return fixture_end(state);
}

static void small_programs_agree_with_the_model(void **state) {
    (void)state;
    run_programs(fixture_is("reference") ? 400 : fixture_is("cpu") ? 10 : 1, false);
}

static void programs_with_long_axes_agree_with_the_model(void **state) {
    (void)state;
    run_programs(fixture_is_quick() ? 8 : 0, true);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(small_programs_agree_with_the_model, fixture_begin,
                                        end_programs),
        cmocka_unit_test_setup_teardown(programs_with_long_axes_agree_with_the_model, fixture_begin,
                                        end_programs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
