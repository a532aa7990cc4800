/* What the front end tells the runtime about a kernel, and calls from outside the language. */
#include "ir/builder.h"
#include "lang/front.h"

#include <math.h>
#include <string.h>

static void parameters_are_described(void **state) {
    (void)state;
    lang_module *module =
        front_parse("typedef mat<f64, 2, 3> Frame;\n"
                    "raw kernel k<T, U>(U y[...n], const vec<T, d> p[n], /* note */\n"
                    "                   Frame &total, static i32 d, f32 dt = 0.1) {}");
    const lang_signature *k = front_signature(module, "k");
    assert_string_equal(k->declaration, "raw kernel k<T, U>(U y[...n], const vec<T, d> p[n], "
                                        "Frame &total, static i32 d, f32 dt = 0.1)");
    assert_true(k->is_raw);
    assert_string_equal(k->type_names[1], "U");
    assert_int_equal(k->extent_count, 1);
    assert_int_equal(k->symbol_count, 2);

    const lang_parameter *p = k->parameters;
    assert_true(p[0].is_flat && !p[0].is_const && p[0].type_parameter == 1);
    assert_true(p[1].is_const && p[1].component_rank == 1 && p[1].type_parameter == 0);
    assert_int_equal(lang_extent_value(&p[1].components[0], (int64_t[]){10, 3}), 3);
    assert_true(p[2].kind == LANG_PARAMETER_REFERENCE && p[2].dtype == TDL_F64);
    assert_true(p[2].components[0].offset == 2 && p[2].components[1].offset == 3);
    assert_true(p[3].kind == LANG_PARAMETER_STATIC && p[3].symbol == 1);
    assert_true(p[4].default_value->real == (double)0.1F);
    lang_module_free(module);
}

static void extents_are_solved_or_computed(void **state) {
    (void)state;
    lang_module *module = front_parse(
        "const i32 HALO = 2;\n"
        "i64 blocks(i64 n, i64 size) { if (n == 0) return 1; return (n + size - 1) / size; }\n"
        "kernel k(f32 a[2 * HALO + n - 1], f32 b[blocks(n, size), HALO * 3], u8 size) {}");
    const lang_signature *k = front_signature(module, "k");
    const lang_extent *solved = k->parameters[0].extents;
    assert_true(solved->kind == LANG_EXTENT_SYMBOL && solved->symbol == 0 && solved->offset == 3);
    const lang_extent *computed = k->parameters[1].extents;
    assert_int_equal(computed[0].need_count, 2);
    assert_int_equal(lang_extent_value(&computed[0], (int64_t[]){1000, 64}), 16);
    assert_int_equal(lang_extent_value(&computed[0], (int64_t[]){0, 64}), 1);
    assert_true(computed[1].kind == LANG_EXTENT_CONSTANT && computed[1].offset == 6);
    assert_int_equal(front_count_in(module, IR_ARRAY, IR_F32), 2);
    lang_module_free(module);
}

static void a_default_may_depend_on_the_type(void **state) {
    (void)state;
    lang_module *module =
        front_parse("kernel k<T>(T y[n], T top = highest(T), vec<T, 2> v = {1, 2}) {}");
    const lang_parameter *p = front_signature(module, "k")->parameters;
    assert_int_equal(p[1].default_by_type[TDL_I16]->integer, 32767);
    assert_true(isinf(p[1].default_by_type[TDL_F32]->real));
    assert_true(p[2].default_count == 2 && p[2].default_value[1].real == 2);
    lang_module_free(module);
}

static void a_missing_kernel_is_named_with_the_others(void **state) {
    (void)state;
    lang_module *module = front_parse("kernel relax() {} kernel step() {} void helper() {}");
    assert_int_equal(lang_module_find(module, "relx", true), -1);
    assert_string_equal(
        tdl_error(), "test.tdl has no kernel 'relx'; it has: relax, step (did you mean 'relax'?)");
    assert_int_equal(lang_module_find(module, "helper", true), -1);
    assert_non_null(strstr(tdl_error(), "a function, not a kernel"));
    lang_module_free(module);
}

static tdl_dtype result_of(const lang_module *module, int index, lang_operand a, lang_operand b) {
    tdl_dtype result = 0;
    return lang_call_type(lang_module_at(module, index), (lang_operand[]){a, b}, 2, &result)
               ? 0
               : result;
}

static void mapped_calls_have_types(void **state) {
    (void)state;
    lang_module *module = front_parse("T larger<T>(T a, T b) { return max(a, b); }\n"
                                      "auto look<T>(i64 k, T table[n]) { return table[k % n]; }\n"
                                      "f32 spoil(i64 k, f32 table[n]) { return table[k] = 0; }\n"
                                      "auto pair(f32 a, f32 b) { return vec<f32, 2>(a, b); }");
    lang_operand byte = {.dtype = TDL_U8};
    lang_operand single = {.dtype = TDL_F32};
    lang_operand table = {.dtype = TDL_F32, .is_array = true, .rank = 1};
    assert_int_equal(result_of(module, 0, byte, (lang_operand){.dtype = TDL_I64, .is_weak = true}),
                     TDL_U8);
    assert_int_equal(
        result_of(module, 0, single, (lang_operand){.dtype = TDL_F64, .is_weak = true}), TDL_F32);
    assert_int_equal(result_of(module, 0, single, (lang_operand){.dtype = TDL_F64}), TDL_F64);
    assert_int_equal(result_of(module, 1, byte, table), TDL_F32);
    assert_int_equal(result_of(module, 2, byte, table), 0);
    assert_non_null(strstr(tdl_error(), "a mapped function only reads its arrays"));
    assert_int_equal(result_of(module, 3, single, single), 0);
    assert_non_null(strstr(tdl_error(), "must return a scalar"));
    lang_module_free(module);
}

static void multiply_constants(arena *memory, void *context) {
    ir_builder *builder = ir_builder_create(memory, "product");
    lang_operand operands[] = {
        {.dtype = TDL_C64, .values = {ir_real(builder, IR_F32, 1), ir_real(builder, IR_F32, 2)}},
        {.dtype = TDL_C64, .values = {ir_real(builder, IR_F32, 3), ir_real(builder, IR_F32, 4)}},
    };
    *(lang_operand *)context = lang_builtin_lower(builder, "*", operands, 2);
}

static void operators_lower_into_a_builder(void **state) {
    (void)state;
    arena memory = {0};
    lang_operand product;
    assert_int_equal(arena_try(&memory, multiply_constants, &product), TDL_OK);
    assert_int_equal(product.dtype, TDL_C64);
    assert_true(product.values[0]->constant.f32 == -5 && product.values[1]->constant.f32 == 10);
    arena_free(&memory);
}

static void a_binding_hides_an_embedded_declaration(void **state) {
    (void)state;
    lang_module *user = front_parse("vec<u32, 4> sevens(u64 seed, u64 counter) { return 7; }");
    lang_binding binding = {"draw", lang_module_at(user, 0)};
    lang_module *composed = NULL;
    assert_int_equal(lang_module_embedded("lang/builtins/random.tdl", &binding, 1, &composed),
                     TDL_OK);

    arena memory = {0};
    ir_builder *builder = ir_builder_create(&memory, "draw");
    lang_operand zero = {.dtype = TDL_U64, .values = {ir_integer(builder, IR_U64, 0)}};
    const lang_function *function =
        lang_module_at(composed, lang_module_find(composed, "random_u32", false));
    assert_true(ir_is_value(
        lang_call_lower(builder, function, (lang_operand[]){zero, zero}, 2).values[0], 7));
    arena_free(&memory);
    lang_module_free(composed);
    lang_module_free(user);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(parameters_are_described),
        cmocka_unit_test(extents_are_solved_or_computed),
        cmocka_unit_test(a_default_may_depend_on_the_type),
        cmocka_unit_test(a_missing_kernel_is_named_with_the_others),
        cmocka_unit_test(mapped_calls_have_types),
        cmocka_unit_test(operators_lower_into_a_builder),
        cmocka_unit_test(a_binding_hides_an_embedded_declaration),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
