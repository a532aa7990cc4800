/* Makes, compares, combines and names types. */
#include "lang/type.h"

#define SCALAR(name, leaves) [name] = {.kind = TYPE_SCALAR, .dtype = (name), .leaf_count = (leaves)}

const type *type_scalar(tdl_dtype dtype) {
    static const type scalars[] = {
        SCALAR(TDL_BOOL, 1), SCALAR(TDL_I8, 1),  SCALAR(TDL_I16, 1),  SCALAR(TDL_I32, 1),
        SCALAR(TDL_I64, 1),  SCALAR(TDL_U8, 1),  SCALAR(TDL_U16, 1),  SCALAR(TDL_U32, 1),
        SCALAR(TDL_U64, 1),  SCALAR(TDL_F16, 1), SCALAR(TDL_BF16, 1), SCALAR(TDL_F32, 1),
        SCALAR(TDL_F64, 1),  SCALAR(TDL_C64, 2), SCALAR(TDL_C128, 2),
    };
    return &scalars[dtype];
}

const type *type_weak(bool is_complex) {
    static const type weak[] = {
        {.kind = TYPE_SCALAR, .dtype = TDL_F64, .is_weak = true, .leaf_count = 2},
        {.kind = TYPE_SCALAR, .dtype = TDL_C128, .is_weak = true, .leaf_count = 4},
    };
    return &weak[is_complex];
}

const type *type_special(type_kind kind) {
    static const type specials[] = {
        {.kind = TYPE_VOID},   {.kind = TYPE_UNKNOWN, .has_unknown = true},
        {.kind = TYPE_STRING}, {.kind = TYPE_FUNCTION},
        {.kind = TYPE_TYPE},   {.kind = TYPE_BRACES},
    };
    return &specials[kind - TYPE_VOID];
}

static type *make_sequence(arena *memory, type_kind kind, const type *element, int64_t length) {
    type *made = ARENA_NEW(memory, type);
    made->kind = kind;
    made->element = element;
    made->length = length;
    made->depth = element->depth + 1;
    made->has_unknown = element->has_unknown;
    made->has_arrays = kind == TYPE_ARRAY;
    bool is_countable =
        length >= 0 && length <= TYPE_MAX_LEAVES && element->leaf_count <= TYPE_MAX_LEAVES;
    made->leaf_count = is_countable ? length * element->leaf_count : TYPE_MAX_LEAVES + 1;
    if (kind != TYPE_ARRAY) {
        made->dtype = element->dtype;
        made->is_weak = element->is_weak;
    }
    return made;
}

const type *type_vec(arena *memory, const type *scalar, int64_t length) {
    return make_sequence(memory, TYPE_VEC, scalar, length);
}

const type *type_mat(arena *memory, const type *scalar, int64_t rows, int64_t columns) {
    return make_sequence(memory, TYPE_MAT, type_vec(memory, scalar, columns), rows);
}

type *type_array(arena *memory, const type *element, int64_t length) {
    return make_sequence(memory, TYPE_ARRAY, element, length);
}

type *type_array_over(arena *memory, const type *element, ir_op *extent) {
    type *made = type_array(memory, element, ir_is_constant(extent) ? extent->constant.i : -1);
    made->extent = ir_is_constant(extent) ? NULL : extent;
    return made;
}

const type *type_struct(arena *memory, const symbol *declaration, type_field *fields, int count) {
    type *made = ARENA_NEW(memory, type);
    *made =
        (type){.kind = TYPE_STRUCT, .declaration = declaration, .fields = fields, .length = count};
    for (int k = 0; k < count; k++) {
        const type *field = fields[k].type;
        fields[k].first_leaf = made->leaf_count;
        made->leaf_count += field->leaf_count;
        made->has_arrays |= field->has_arrays;
        made->depth = field->depth >= made->depth ? field->depth + 1 : made->depth;
    }
    return made;
}

const type *type_component(const type *t) {
    return t->is_weak ? type_weak(type_is_complex(t)) : type_scalar(t->dtype);
}

int type_component_count(const type *t) {
    return (int)(t->leaf_count / type_component(t)->leaf_count);
}

const type *type_real_part(const type *t) {
    if (t->is_weak) {
        return type_weak(false);
    }
    if (type_is_complex(t)) {
        return type_scalar(t->dtype == TDL_C64 ? TDL_F32 : TDL_F64);
    }
    return type_scalar(t->dtype);
}

const type *type_complex_of(const type *t) {
    if (t->is_weak || type_is_integral(t)) {
        return type_weak(true);
    }
    return type_scalar(type_real_part(t)->dtype == TDL_F64 ? TDL_C128 : TDL_C64);
}

const type *type_promoted(const type *t) {
    if (type_is_complex(t) || ir_type_size((ir_type)t->dtype) >= 4) {
        return type_component(t);
    }
    return type_scalar(type_is_integral(t) ? TDL_I32 : TDL_F32);
}

/* Among real types, one of higher standing decides the common type. */
static int standing(const type *t) {
    if (type_is_integral(t)) {
        ir_type promoted = (ir_type)type_promoted(t)->dtype;
        return 2 * (ir_type_size(promoted) == 8) + !ir_is_signed(promoted);
    }
    return t->is_weak ? 4 : 4 + ir_type_size((ir_type)t->dtype);
}

const type *type_common(const type *a, const type *b) {
    const type *first = type_real_part(a);
    const type *second = type_real_part(b);
    const type *real = standing(first) >= standing(second) ? first : second;
    if (first != second && (type_is_integral(real) || standing(first) == standing(second))) {
        real = type_promoted(real);
    }
    return type_is_complex(a) || type_is_complex(b) ? type_complex_of(real) : real;
}

bool type_same_shape(const type *a, const type *b) {
    return a->kind == b->kind && a->length == b->length &&
           (a->kind != TYPE_MAT || a->element->length == b->element->length);
}

const type *type_with_scalar(arena *memory, const type *shape, const type *scalar) {
    if (shape->kind == TYPE_SCALAR) {
        return scalar;
    }
    if (type_component(shape) == scalar) {
        return shape;
    }
    if (shape->kind == TYPE_VEC) {
        return type_vec(memory, scalar, shape->length);
    }
    return type_mat(memory, scalar, shape->length, shape->element->length);
}

const type *type_settled(arena *memory, const type *t) {
    return t->is_weak ? type_with_scalar(memory, t, type_scalar(t->dtype)) : t;
}

ir_type type_leaf(const type *t, int64_t k) {
    return t->is_weak && k % 2 == 1 ? IR_F32 : (ir_type)type_real_part(t)->dtype;
}

const type *type_copy(arena *memory, const type *t) {
    return t->element ? make_sequence(memory, t->kind, type_copy(memory, t->element), t->length)
                      : t;
}

bool type_equal(const type *a, const type *b) {
    if (a == b) {
        return true;
    }
    if (a->kind != b->kind || a->dtype != b->dtype || a->is_weak != b->is_weak ||
        a->length != b->length || a->declaration != b->declaration) {
        return false;
    }
    /* A struct declared in a generic function differs from one instance to the next. */
    for (int64_t k = 0; a->kind == TYPE_STRUCT && k < a->length; k++) {
        if (!type_equal(a->fields[k].type, b->fields[k].type)) {
            return false;
        }
    }
    return !a->element || type_equal(a->element, b->element);
}

int type_rank(const type *t) {
    int rank = 0;
    for (; t->kind == TYPE_ARRAY; t = t->element) {
        rank++;
    }
    return rank;
}

const type *type_array_element(const type *t) {
    while (t->kind == TYPE_ARRAY) {
        t = t->element;
    }
    return t;
}

static const char *scalar_name(tdl_dtype dtype) {
    if (dtype >= TDL_C64) {
        return dtype == TDL_C64 ? "c64" : "c128";
    }
    return ir_type_name((ir_type)dtype);
}

static const char *array_name(arena *memory, const type *t) {
    text name = {.memory = memory};
    text_format(&name, "an array%s%s [", t->has_unknown ? "" : " of ",
                t->has_unknown ? "" : type_name(memory, type_array_element(t)));
    for (; t->kind == TYPE_ARRAY; t = t->element) {
        if (t->length >= 0) {
            text_format(&name, "%lld", (long long)t->length);
        } else {
            text_append(&name, "_");
        }
        text_append(&name, t->element->kind == TYPE_ARRAY ? ", " : "]");
    }
    return text_string(&name);
}

const char *type_name(arena *memory, const type *t) {
    static const char *const special_names[] = {
        "void", "a generic type", "a string", "a function", "a type", "a list in braces",
    };
    switch (t->kind) {
    case TYPE_SCALAR:
        return scalar_name(t->dtype);
    case TYPE_VEC:
        return arena_format(memory, "vec<%s, %d>", scalar_name(t->dtype), (int)t->length);
    case TYPE_MAT:
        return arena_format(memory, "mat<%s, %d, %d>", scalar_name(t->dtype), (int)t->length,
                            (int)t->element->length);
    case TYPE_ARRAY:
        return array_name(memory, t);
    case TYPE_STRUCT:
        return t->declaration->name->spelling;
    default:
        return special_names[t->kind - TYPE_VOID];
    }
}
