/* Values: the arguments of kernels and the operands of array operations.
 *
 * TDL_VALUE(x) makes one from an array, a number or a pointer to a number, in C and in C++. */
#ifndef TREADLE_VALUE_H
#define TREADLE_VALUE_H

#include <treadle/types.h>

typedef enum tdl_value_kind {
    TDL_VALUE_ARRAY = 1,
    TDL_VALUE_BOOL = 2,     /* as.integer, 0 or 1 */
    TDL_VALUE_INTEGER = 3,  /* as.integer */
    TDL_VALUE_UNSIGNED = 4, /* as.natural */
    TDL_VALUE_REAL = 5,     /* as.real */
    TDL_VALUE_COMPLEX = 6,  /* as.parts: the real, then the imaginary */
    TDL_VALUE_POINTER = 7,  /* as.pointer, to one `dtype` in host memory, for a `&` parameter */
    TDL_VALUE_TYPE = 8      /* `dtype` alone, for a type parameter given by name */
} tdl_value_kind;

typedef struct tdl_value {
    tdl_value_kind kind;
    /* A number's own type. It decides a type parameter that no array does, and nothing else. */
    tdl_dtype dtype;
    union {
        tdl_array *array;
        int64_t integer;
        uint64_t natural;
        double real;
        double parts[2];
        void *pointer;
    } as;
} tdl_value;

/* Defines `tdl_value tdl_value_NAME(TYPE x)`. */
#define TDL_DEFINE_VALUE_(NAME, TYPE, KIND, DTYPE, MEMBER)                                         \
    static inline tdl_value tdl_value_##NAME(TYPE x) {                                             \
        tdl_value value;                                                                           \
        value.kind = KIND;                                                                         \
        value.dtype = DTYPE;                                                                       \
        value.as.parts[1] = 0;                                                                     \
        value.as.MEMBER = x;                                                                       \
        return value;                                                                              \
    }

TDL_DEFINE_VALUE_(array, tdl_array *, TDL_VALUE_ARRAY, TDL_NO_DTYPE, array)
TDL_DEFINE_VALUE_(bool, bool, TDL_VALUE_BOOL, TDL_BOOL, integer)
TDL_DEFINE_VALUE_(i8, int8_t, TDL_VALUE_INTEGER, TDL_I8, integer)
TDL_DEFINE_VALUE_(i16, int16_t, TDL_VALUE_INTEGER, TDL_I16, integer)
TDL_DEFINE_VALUE_(i32, int32_t, TDL_VALUE_INTEGER, TDL_I32, integer)
TDL_DEFINE_VALUE_(i64, int64_t, TDL_VALUE_INTEGER, TDL_I64, integer)
TDL_DEFINE_VALUE_(u8, uint8_t, TDL_VALUE_UNSIGNED, TDL_U8, natural)
TDL_DEFINE_VALUE_(u16, uint16_t, TDL_VALUE_UNSIGNED, TDL_U16, natural)
TDL_DEFINE_VALUE_(u32, uint32_t, TDL_VALUE_UNSIGNED, TDL_U32, natural)
TDL_DEFINE_VALUE_(u64, uint64_t, TDL_VALUE_UNSIGNED, TDL_U64, natural)
TDL_DEFINE_VALUE_(f32, float, TDL_VALUE_REAL, TDL_F32, real)
TDL_DEFINE_VALUE_(f64, double, TDL_VALUE_REAL, TDL_F64, real)

/* `dtype` is TDL_C64 or TDL_C128. */
static inline tdl_value tdl_value_complex(tdl_dtype dtype, double real, double imaginary) {
    tdl_value value = {TDL_VALUE_COMPLEX, dtype, {0}};
    value.as.parts[0] = real;
    value.as.parts[1] = imaginary;
    return value;
}

static inline tdl_value tdl_value_pointer(tdl_dtype dtype, void *pointer) {
    tdl_value value = {TDL_VALUE_POINTER, dtype, {0}};
    value.as.pointer = pointer;
    return value;
}

static inline tdl_value tdl_value_type(tdl_dtype dtype) {
    tdl_value value = {TDL_VALUE_TYPE, dtype, {0}};
    return value;
}

/* The rest of this file is the machinery of TDL_VALUE. Names that end in _ are private. */

/* C's numbers: X(name, type, the maker of its value, its dtype). */
#define TDL_C_NUMBERS_(X)                                                                          \
    X(boolean, bool, tdl_value_bool, TDL_BOOL)                                                     \
    X(schar, signed char, tdl_value_i8, TDL_I8)                                                    \
    X(sshort, short, tdl_value_i16, TDL_I16)                                                       \
    X(sint, int, tdl_value_i32, TDL_I32)                                                           \
    X(slong, long, tdl_value_i64, TDL_I64)                                                         \
    X(sllong, long long, tdl_value_i64, TDL_I64)                                                   \
    X(uchar, unsigned char, tdl_value_u8, TDL_U8)                                                  \
    X(ushort, unsigned short, tdl_value_u16, TDL_U16)                                              \
    X(uint, unsigned, tdl_value_u32, TDL_U32)                                                      \
    X(ulong, unsigned long, tdl_value_u64, TDL_U64)                                                \
    X(ullong, unsigned long long, tdl_value_u64, TDL_U64)                                          \
    X(single, float, tdl_value_f32, TDL_F32)                                                       \
    X(real, double, tdl_value_f64, TDL_F64)

#ifdef __cplusplus
extern "C++" {
#include <complex>

#define TDL_OVERLOAD_(NAME, TYPE, MAKE, DTYPE)                                                     \
    inline tdl_value tdl_to_value_(TYPE x) {                                                       \
        return MAKE(x);                                                                            \
    }                                                                                              \
    inline tdl_value tdl_to_value_(TYPE *x) {                                                      \
        return tdl_value_pointer(DTYPE, x);                                                        \
    }
TDL_C_NUMBERS_(TDL_OVERLOAD_)

inline tdl_value tdl_to_value_(tdl_value x) {
    return x;
}
inline tdl_value tdl_to_value_(const tdl_array *x) {
    return tdl_value_array(const_cast<tdl_array *>(x));
}
inline tdl_value tdl_to_value_(decltype(nullptr)) {
    return tdl_value_array(nullptr);
}
inline tdl_value tdl_to_value_(std::complex<float> x) {
    return tdl_value_complex(TDL_C64, x.real(), x.imag());
}
inline tdl_value tdl_to_value_(std::complex<double> x) {
    return tdl_value_complex(TDL_C128, x.real(), x.imag());
}
inline tdl_value tdl_to_value_(std::complex<float> *x) {
    return tdl_value_pointer(TDL_C64, x);
}
inline tdl_value tdl_to_value_(std::complex<double> *x) {
    return tdl_value_pointer(TDL_C128, x);
}
/* Any other pointer would otherwise turn into a bool. */
tdl_value tdl_to_value_(const volatile void *) = delete;
}
#define TDL_VALUE(x) tdl_to_value_(x)

#else

#define TDL_DEFINE_POINTER_(NAME, TYPE, MAKE, DTYPE)                                               \
    static inline tdl_value tdl_point_to_##NAME##_(void *x) {                                      \
        return tdl_value_pointer(DTYPE, x);                                                        \
    }
TDL_C_NUMBERS_(TDL_DEFINE_POINTER_)
TDL_DEFINE_POINTER_(c64, , , TDL_C64)
TDL_DEFINE_POINTER_(c128, , , TDL_C128)

static inline tdl_value tdl_value_itself_(tdl_value x) {
    return x;
}

static inline tdl_value tdl_value_const_array_(const tdl_array *x) {
    union {
        const tdl_array *given;
        tdl_array *borrowed;
    } array = {x};
    return tdl_value_array(array.borrowed);
}

static inline tdl_value tdl_value_c64_(float _Complex x) {
    return tdl_value_complex(TDL_C64, __real__ x, __imag__ x);
}

static inline tdl_value tdl_value_c128_(double _Complex x) {
    return tdl_value_complex(TDL_C128, __real__ x, __imag__ x);
}

/* NOLINTBEGIN(bugprone-macro-parentheses): a type cannot stand in parentheses. */
/* clang-format off */
#define TDL_ASSOCIATE_(NAME, TYPE, MAKE, DTYPE) TYPE: MAKE, TYPE *: tdl_point_to_##NAME##_,

/* The operand is spelled once, or nested array expressions would double in size at each level. */
#define TDL_VALUE(x) TDL_VALUE_THROUGH_(x, TDL_JOIN_(tdl_operand, __COUNTER__))
#define TDL_VALUE_THROUGH_(x, name)                                                                \
    __extension__({ __auto_type name = (x); TDL_VALUE_OF_(name); })
#define TDL_VALUE_OF_(x)                                                                           \
    _Generic((x), TDL_C_NUMBERS_(TDL_ASSOCIATE_)                                                   \
        char: tdl_value_i32,                                                                       \
        float _Complex: tdl_value_c64_,                                                            \
        double _Complex: tdl_value_c128_,                                                          \
        float _Complex *: tdl_point_to_c64_,                                                       \
        double _Complex *: tdl_point_to_c128_,                                                     \
        tdl_array *: tdl_value_array,                                                              \
        const tdl_array *: tdl_value_const_array_,                                                 \
        void *: tdl_value_array,                                                                   \
        tdl_value: tdl_value_itself_)(x)
/* clang-format on */
/* NOLINTEND(bugprone-macro-parentheses) */

/* TDL_VALUES_(a, b, ...) lists the values of up to 64 operands, and TDL_COUNT_ counts them. */
/* clang-format off */
#define TDL_VALUES_(...) TDL_JOIN_(TDL_V, TDL_COUNT_(__VA_ARGS__))(__VA_ARGS__)
#define TDL_JOIN_(a, b) TDL_PASTE_(a, b)
#define TDL_PASTE_(a, b) a##b##_
#define TDL_COUNT_(...) TDL_PICK_(__VA_ARGS__, 64, 63, 62, 61, 60, 59, 58, 57, 56, 55, 54, 53,     \
    52, 51, 50, 49, 48, 47, 46, 45, 44, 43, 42, 41, 40, 39, 38, 37, 36, 35, 34, 33, 32, 31, 30,    \
    29, 28, 27, 26, 25, 24, 23, 22, 21, 20, 19, 18, 17, 16, 15, 14, 13, 12, 11, 10, 9, 8, 7, 6,    \
    5, 4, 3, 2, 1, 0)
#define TDL_PICK_(_1, _2, _3, _4, _5, _6, _7, _8, _9, _10, _11, _12, _13, _14, _15, _16, _17,      \
    _18, _19, _20, _21, _22, _23, _24, _25, _26, _27, _28, _29, _30, _31, _32, _33, _34, _35,      \
    _36, _37, _38, _39, _40, _41, _42, _43, _44, _45, _46, _47, _48, _49, _50, _51, _52, _53,      \
    _54, _55, _56, _57, _58, _59, _60, _61, _62, _63, _64, count, ...) count
#define TDL_V1_(x) TDL_VALUE_OF_(x)
#define TDL_V2_(x, ...) TDL_VALUE_OF_(x), TDL_V1_(__VA_ARGS__)
#define TDL_V3_(x, ...) TDL_VALUE_OF_(x), TDL_V2_(__VA_ARGS__)
#define TDL_V4_(x, ...) TDL_VALUE_OF_(x), TDL_V3_(__VA_ARGS__)
#define TDL_V5_(x, ...) TDL_VALUE_OF_(x), TDL_V4_(__VA_ARGS__)
#define TDL_V6_(x, ...) TDL_VALUE_OF_(x), TDL_V5_(__VA_ARGS__)
#define TDL_V7_(x, ...) TDL_VALUE_OF_(x), TDL_V6_(__VA_ARGS__)
#define TDL_V8_(x, ...) TDL_VALUE_OF_(x), TDL_V7_(__VA_ARGS__)
#define TDL_V9_(x, ...) TDL_VALUE_OF_(x), TDL_V8_(__VA_ARGS__)
#define TDL_V10_(x, ...) TDL_VALUE_OF_(x), TDL_V9_(__VA_ARGS__)
#define TDL_V11_(x, ...) TDL_VALUE_OF_(x), TDL_V10_(__VA_ARGS__)
#define TDL_V12_(x, ...) TDL_VALUE_OF_(x), TDL_V11_(__VA_ARGS__)
#define TDL_V13_(x, ...) TDL_VALUE_OF_(x), TDL_V12_(__VA_ARGS__)
#define TDL_V14_(x, ...) TDL_VALUE_OF_(x), TDL_V13_(__VA_ARGS__)
#define TDL_V15_(x, ...) TDL_VALUE_OF_(x), TDL_V14_(__VA_ARGS__)
#define TDL_V16_(x, ...) TDL_VALUE_OF_(x), TDL_V15_(__VA_ARGS__)
#define TDL_V17_(x, ...) TDL_VALUE_OF_(x), TDL_V16_(__VA_ARGS__)
#define TDL_V18_(x, ...) TDL_VALUE_OF_(x), TDL_V17_(__VA_ARGS__)
#define TDL_V19_(x, ...) TDL_VALUE_OF_(x), TDL_V18_(__VA_ARGS__)
#define TDL_V20_(x, ...) TDL_VALUE_OF_(x), TDL_V19_(__VA_ARGS__)
#define TDL_V21_(x, ...) TDL_VALUE_OF_(x), TDL_V20_(__VA_ARGS__)
#define TDL_V22_(x, ...) TDL_VALUE_OF_(x), TDL_V21_(__VA_ARGS__)
#define TDL_V23_(x, ...) TDL_VALUE_OF_(x), TDL_V22_(__VA_ARGS__)
#define TDL_V24_(x, ...) TDL_VALUE_OF_(x), TDL_V23_(__VA_ARGS__)
#define TDL_V25_(x, ...) TDL_VALUE_OF_(x), TDL_V24_(__VA_ARGS__)
#define TDL_V26_(x, ...) TDL_VALUE_OF_(x), TDL_V25_(__VA_ARGS__)
#define TDL_V27_(x, ...) TDL_VALUE_OF_(x), TDL_V26_(__VA_ARGS__)
#define TDL_V28_(x, ...) TDL_VALUE_OF_(x), TDL_V27_(__VA_ARGS__)
#define TDL_V29_(x, ...) TDL_VALUE_OF_(x), TDL_V28_(__VA_ARGS__)
#define TDL_V30_(x, ...) TDL_VALUE_OF_(x), TDL_V29_(__VA_ARGS__)
#define TDL_V31_(x, ...) TDL_VALUE_OF_(x), TDL_V30_(__VA_ARGS__)
#define TDL_V32_(x, ...) TDL_VALUE_OF_(x), TDL_V31_(__VA_ARGS__)
#define TDL_V33_(x, ...) TDL_VALUE_OF_(x), TDL_V32_(__VA_ARGS__)
#define TDL_V34_(x, ...) TDL_VALUE_OF_(x), TDL_V33_(__VA_ARGS__)
#define TDL_V35_(x, ...) TDL_VALUE_OF_(x), TDL_V34_(__VA_ARGS__)
#define TDL_V36_(x, ...) TDL_VALUE_OF_(x), TDL_V35_(__VA_ARGS__)
#define TDL_V37_(x, ...) TDL_VALUE_OF_(x), TDL_V36_(__VA_ARGS__)
#define TDL_V38_(x, ...) TDL_VALUE_OF_(x), TDL_V37_(__VA_ARGS__)
#define TDL_V39_(x, ...) TDL_VALUE_OF_(x), TDL_V38_(__VA_ARGS__)
#define TDL_V40_(x, ...) TDL_VALUE_OF_(x), TDL_V39_(__VA_ARGS__)
#define TDL_V41_(x, ...) TDL_VALUE_OF_(x), TDL_V40_(__VA_ARGS__)
#define TDL_V42_(x, ...) TDL_VALUE_OF_(x), TDL_V41_(__VA_ARGS__)
#define TDL_V43_(x, ...) TDL_VALUE_OF_(x), TDL_V42_(__VA_ARGS__)
#define TDL_V44_(x, ...) TDL_VALUE_OF_(x), TDL_V43_(__VA_ARGS__)
#define TDL_V45_(x, ...) TDL_VALUE_OF_(x), TDL_V44_(__VA_ARGS__)
#define TDL_V46_(x, ...) TDL_VALUE_OF_(x), TDL_V45_(__VA_ARGS__)
#define TDL_V47_(x, ...) TDL_VALUE_OF_(x), TDL_V46_(__VA_ARGS__)
#define TDL_V48_(x, ...) TDL_VALUE_OF_(x), TDL_V47_(__VA_ARGS__)
#define TDL_V49_(x, ...) TDL_VALUE_OF_(x), TDL_V48_(__VA_ARGS__)
#define TDL_V50_(x, ...) TDL_VALUE_OF_(x), TDL_V49_(__VA_ARGS__)
#define TDL_V51_(x, ...) TDL_VALUE_OF_(x), TDL_V50_(__VA_ARGS__)
#define TDL_V52_(x, ...) TDL_VALUE_OF_(x), TDL_V51_(__VA_ARGS__)
#define TDL_V53_(x, ...) TDL_VALUE_OF_(x), TDL_V52_(__VA_ARGS__)
#define TDL_V54_(x, ...) TDL_VALUE_OF_(x), TDL_V53_(__VA_ARGS__)
#define TDL_V55_(x, ...) TDL_VALUE_OF_(x), TDL_V54_(__VA_ARGS__)
#define TDL_V56_(x, ...) TDL_VALUE_OF_(x), TDL_V55_(__VA_ARGS__)
#define TDL_V57_(x, ...) TDL_VALUE_OF_(x), TDL_V56_(__VA_ARGS__)
#define TDL_V58_(x, ...) TDL_VALUE_OF_(x), TDL_V57_(__VA_ARGS__)
#define TDL_V59_(x, ...) TDL_VALUE_OF_(x), TDL_V58_(__VA_ARGS__)
#define TDL_V60_(x, ...) TDL_VALUE_OF_(x), TDL_V59_(__VA_ARGS__)
#define TDL_V61_(x, ...) TDL_VALUE_OF_(x), TDL_V60_(__VA_ARGS__)
#define TDL_V62_(x, ...) TDL_VALUE_OF_(x), TDL_V61_(__VA_ARGS__)
#define TDL_V63_(x, ...) TDL_VALUE_OF_(x), TDL_V62_(__VA_ARGS__)
#define TDL_V64_(x, ...) TDL_VALUE_OF_(x), TDL_V63_(__VA_ARGS__)
/* clang-format on */

#endif
#endif
