/* The distributed sort against qsort. Every rank can make the whole input, from its indices. */
#include "mpi/checks.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

typedef enum distribution {
    UNIFORM,
    EQUAL,
    FEW_VALUES,
    SKEWED,
    FALLING,
    WITH_NANS,
    DISTRIBUTIONS
} distribution;

typedef struct entry {
    double key;
    int64_t origin;
} entry;

static uint64_t scrambled(int64_t index) {
    uint64_t word = ((uint64_t)index + 1) * 0x9E3779B97F4A7C15U;
    return (word ^ word >> 29) * 0xBF58476D1CE4E5B9U >> 40;
}

static float key_at(distribution kind, int64_t index) {
    static const float odd_ones[] = {NAN, -NAN, INFINITY, -INFINITY, 0.0F, -0.0F, 1};
    uint64_t random = scrambled(index);
    switch (kind) {
    case EQUAL:
        return 7;
    case FEW_VALUES:
        return (float)(random % 3);
    case SKEWED:
        return random % 10 ? 0 : ldexpf(1, (int)(random % 101));
    case FALLING:
        return (float)-index;
    case WITH_NANS:
        return odd_ones[random % 7];
    default:
        return (float)random;
    }
}

static int compare_entries(const void *left, const void *right) {
    const entry *a = left;
    const entry *b = right;
    int order = isnan(a->key) || isnan(b->key) ? !isnan(b->key) - !isnan(a->key)
                                               : (a->key > b->key) - (a->key < b->key);
    return order ? order : (a->origin > b->origin) - (a->origin < b->origin);
}

static int64_t sum_below(int64_t own, int64_t *total) {
    int64_t through_own = 0;
    MPI_Scan(&own, &through_own, 1, MPI_INT64_T, MPI_SUM, WORLD);
    MPI_Allreduce(&own, total, 1, MPI_INT64_T, MPI_SUM, WORLD);
    return through_own - own;
}

static tdl_array *make_keys(distribution kind, int64_t first, int64_t count) {
    float *keys = calloc((size_t)count + 1, sizeof *keys);
    for (int64_t i = 0; i < count; i++) {
        keys[i] = key_at(kind, first + i);
    }
    tdl_array *array = tdl_from_host(device, TDL_F32, TDL_SHAPE(count), keys);
    free(keys);
    return array;
}

static bool is_fair_share(int64_t count, int64_t total) {
    return count == total / rank_count + (own_rank < total % rank_count);
}

/* Each key has `width` values, numbered through all ranks: none, one, or a row. */
static void check_against_serial_sort(distribution kind, int64_t count, int width) {
    int64_t total = 0;
    int64_t first = sum_below(count, &total);
    tdl_array *values = tdl_arange(device, TDL_I64, width * first, width * (first + count), 1);
    values = width > 1 ? tdl_reshape(values, TDL_SHAPE(count, width)) : values;
    tdl_array *keys = NULL;
    CHECK_OK(tdl_mpi_sort(WORLD, make_keys(kind, first, count), width ? values : NULL, &keys,
                          width ? &values : NULL));
    CHECK(is_fair_share(tdl_size(keys), total));
    entry *serial = calloc((size_t)total + 1, sizeof *serial);
    for (int64_t i = 0; i < total; i++) {
        serial[i] = (entry){key_at(kind, i), i};
    }
    qsort(serial, (size_t)total, sizeof *serial, compare_entries);
    const entry *expected = serial + sum_below(tdl_size(keys), &total);
    float *got = read_all(keys);
    int64_t *rows = read_all(values);
    for (int64_t i = 0; i < tdl_size(keys); i++) {
        CHECK(got[i] == expected[i].key || (isnan(got[i]) && isnan(expected[i].key)));
        for (int k = 0; k < width; k++) {
            CHECK(rows[width * i + k] == width * expected[i].origin + k);
        }
    }
    free(rows);
    free(got);
    free(serial);
}

static void every_distribution_sorts_stably_into_even_shares(void) {
    for (distribution kind = 0; kind < DISTRIBUTIONS; kind++) {
        check_against_serial_sort(kind, 700 + 333 * own_rank, 1 + (int)kind % 2);
        check_against_serial_sort(kind, 1000, 0);
    }
}

static void ranks_may_start_or_end_empty(void) {
    check_against_serial_sort(UNIFORM, 0, 2);
    check_against_serial_sort(UNIFORM, own_rank == rank_count - 1 ? 2 : 0, 1);
    check_against_serial_sort(FEW_VALUES, own_rank % 2 ? 0 : 1500, 2);
    check_against_serial_sort(FALLING, own_rank == 0 ? 0 : 1, 0);
}

static void keys_of_other_types_keep_their_order(void) {
    uint64_t wide[] = {UINT64_MAX - own_rank, own_rank};
    tdl_array *sorted = NULL;
    CHECK_OK(tdl_mpi_sort(WORLD, tdl_from_host(device, TDL_U64, TDL_SHAPE(2), wide), NULL, &sorted,
                          NULL));
    CHECK_OK(tdl_read(sorted, wide, sizeof wide));
    bool truths[] = {true, false};
    CHECK_OK(tdl_mpi_sort(WORLD, tdl_from_host(device, TDL_BOOL, TDL_SHAPE(2), truths), NULL,
                          &sorted, NULL));
    CHECK_OK(tdl_read(sorted, truths, sizeof truths));
    for (int i = 0; i < 2; i++) {
        int place = 2 * own_rank + i;
        CHECK(wide[i] == (uint64_t)(place < rank_count ? place : place - 2 * rank_count));
        CHECK(truths[i] == (place >= rank_count));
    }
}

/* Too many for the slow devices, and for qsort on every rank: order and a sum stand in for it. */
static void a_million_keys_a_rank_stay_balanced(void) {
    const int64_t count = 1000000;
    for (distribution kind = 0; kind <= SKEWED && strcmp(tdl_device_name(device), "cpu") == 0;
         kind++) {
        tdl_array *sorted = NULL;
        CHECK_OK(
            tdl_mpi_sort(WORLD, make_keys(kind, own_rank * count, count), NULL, &sorted, NULL));
        CHECK(tdl_size(sorted) == count);
        float *keys = read_all(sorted);
        float previous = -INFINITY;
        MPI_Sendrecv(&keys[count - 1], 1, MPI_FLOAT,
                     own_rank + 1 < rank_count ? own_rank + 1 : MPI_PROC_NULL, 0, &previous, 1,
                     MPI_FLOAT, own_rank ? own_rank - 1 : MPI_PROC_NULL, 0, WORLD,
                     MPI_STATUS_IGNORE);
        int64_t difference = 0;
        for (int64_t i = 0; i < count; i++) {
            CHECK(previous <= keys[i]);
            previous = keys[i];
            int32_t bits[2];
            memcpy(bits, (float[]){keys[i], key_at(kind, own_rank * count + i)}, sizeof bits);
            difference += (int64_t)scrambled(bits[0]) - (int64_t)scrambled(bits[1]);
        }
        sum_below(difference, &difference);
        CHECK(difference == 0);
        free(keys);
    }
}

const test sort_tests[] = {TEST(every_distribution_sorts_stably_into_even_shares),
                           TEST(ranks_may_start_or_end_empty),
                           TEST(keys_of_other_types_keep_their_order),
                           TEST(a_million_keys_a_rank_stay_balanced),
                           {NULL, NULL}};
