/* Conversions between scalar types, against IEEE 754 and plain C. */
#include "ir/scalar.h"

#include <math.h>

#include <cmocka.h>

static uint64_t from_double(ir_type type, double value) {
    return ir_scalar_convert(type, IR_F64, (ir_scalar){.f64 = value}).u;
}

static void halves_round_to_nearest_even(void **state) {
    (void)state;
    assert_int_equal(from_double(IR_F16, 1), 0x3C00);
    assert_int_equal(from_double(IR_F16, -2), 0xC000);
    assert_int_equal(from_double(IR_F16, 1 + 0x1p-11), 0x3C00);
    assert_int_equal(from_double(IR_F16, 1 + 0x1p-11 + 0x1p-40), 0x3C01);
    assert_int_equal(from_double(IR_F16, 1 + 0x3p-11), 0x3C02);
    assert_int_equal(from_double(IR_F16, 65519.999), 0x7BFF);
    assert_int_equal(from_double(IR_F16, 65520), 0x7C00);
    assert_int_equal(from_double(IR_F16, 0x1p-24), 1);
    assert_int_equal(from_double(IR_F16, 0x1p-25), 0);
    assert_int_equal(from_double(IR_F16, -0.0), 0x8000);
    assert_int_equal(from_double(IR_BF16, 1), 0x3F80);
    assert_int_equal(from_double(IR_BF16, 1e300), 0x7F80);
    assert_int_equal(from_double(IR_BF16, 0x1p-133), 1);
}

static void every_half_survives_widening(void **state) {
    (void)state;
    for (ir_type type = IR_F16; type <= IR_BF16; type++) {
        for (uint64_t bits = 0; bits <= UINT16_MAX; bits++) {
            double wide = ir_scalar_convert(IR_F64, type, (ir_scalar){.u = bits}).f64;
            bool is_nan = (bits & 0x7FFF) > (type == IR_F16 ? 0x7C00 : 0x7F80);
            assert_true(is_nan ? isnan(wide) : from_double(type, wide) == bits);
        }
    }
}

static void large_integers_round_once(void **state) {
    (void)state;
    /* Just above a tie of f32, by less than a double holds. */
    ir_scalar above_tie = {.u = (1ULL << 62) + (1ULL << 38) + 1};
    assert_true(ir_scalar_convert(IR_F32, IR_I64, above_tie).f32 == 0x1p62F + 0x1p39F);
    assert_true(ir_scalar_convert(IR_F32, IR_U64, (ir_scalar){.u = UINT64_MAX}).f32 == 0x1p64F);
    assert_true(ir_scalar_convert(IR_F64, IR_I64, (ir_scalar){.i = INT64_MIN}).f64 == -0x1p63);
}

static void floats_saturate_as_integers(void **state) {
    (void)state;
    assert_int_equal(from_double(IR_I8, 127.9), 127);
    assert_int_equal(from_double(IR_I8, -1e9), (uint64_t)-128);
    assert_int_equal(from_double(IR_I32, -2.9), (uint64_t)-2);
    assert_int_equal(from_double(IR_U8, -3), 0);
    assert_int_equal(from_double(IR_I64, 0x1p63), INT64_MAX);
    assert_int_equal(from_double(IR_U64, INFINITY), UINT64_MAX);
    assert_int_equal(from_double(IR_I64, NAN), 0);
    assert_int_equal(from_double(IR_BOOL, NAN), 1);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(halves_round_to_nearest_even),
        cmocka_unit_test(every_half_survives_widening),
        cmocka_unit_test(large_integers_round_once),
        cmocka_unit_test(floats_saturate_as_integers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
