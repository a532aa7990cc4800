/* Converts numbers between text, tdl_values and array elements. */
#include "element.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef union scalar {
    int8_t i8;
    int16_t i16;
    int32_t i32;
    int64_t i64;
    uint8_t u8;
    uint16_t u16;
    uint32_t u32;
    uint64_t u64;
    float f32[2];
    double f64[2];
} scalar;

/* The 16-bit floats differ only in how they divide their bits. */
static int half_fraction_bits(tdl_dtype dtype) {
    return dtype == TDL_F16 ? 10 : 7;
}

static int half_least_exponent(tdl_dtype dtype) {
    return dtype == TDL_F16 ? -14 : -126;
}

static uint16_t half_from_double(tdl_dtype dtype, double value) {
    int fraction_bits = half_fraction_bits(dtype);
    int least = half_least_exponent(dtype);
    int infinity = 0x7fff >> fraction_bits << fraction_bits;
    int sign = signbit(value) ? 0x8000 : 0;
    if (!isfinite(value)) {
        return (uint16_t)(sign | (isnan(value) ? 0x7fff : infinity));
    }
    int exponent = value == 0 || ilogb(value) < least ? least : ilogb(value);
    /* The leading bit adds one to the exponent field, as does a carry from rounding. */
    int significand = (int)rint(ldexp(fabs(value), fraction_bits - exponent));
    int magnitude = ((exponent - least) << fraction_bits) + significand;
    return (uint16_t)(sign | (magnitude < infinity ? magnitude : infinity));
}

static double half_to_double(tdl_dtype dtype, uint16_t bits) {
    int fraction_bits = half_fraction_bits(dtype);
    int field = (bits & 0x7fff) >> fraction_bits;
    int fraction = bits & ((1 << fraction_bits) - 1);
    int scale = half_least_exponent(dtype) - fraction_bits;
    double magnitude = ldexp(fraction, scale);
    if (field == 0x7fff >> fraction_bits) {
        magnitude = fraction ? NAN : INFINITY;
    } else if (field > 0) {
        magnitude = ldexp(fraction + (1 << fraction_bits), scale + field - 1);
    }
    return bits & 0x8000 ? -magnitude : magnitude;
}

/* As strtod, but rounds to the precision of `dtype`, and says when that overflows. */
static double read_real(const char *text, char **end, tdl_dtype dtype, bool *overflow) {
    errno = 0;
    double wide = strtod(text, end);
    bool written_finite = isfinite(wide) || errno == ERANGE;
    double value = wide;
    if (dtype == TDL_F32 || dtype == TDL_C64) {
        value = strtof(text, end);
    } else if (dtype == TDL_F16 || dtype == TDL_BF16) {
        value = half_to_double(dtype, half_from_double(dtype, wide));
    }
    *overflow |= written_finite && isinf(value);
    return value;
}

static element_problem parse_float(const char *text, const char *stop, tdl_dtype dtype,
                                   scalar *result) {
    bool is_complex = dtype == TDL_C64 || dtype == TDL_C128;
    bool overflow = false;
    char *end = NULL;
    double parts[2] = {read_real(text, &end, dtype, &overflow), 0};
    if (is_complex && end > text && *end == 'j') {
        parts[1] = parts[0];
        parts[0] = 0;
        end++;
    } else if (is_complex && end > text && (*end == '+' || *end == '-')) {
        parts[1] = read_real(end, &end, dtype, &overflow);
        if (*end++ != 'j') {
            return ELEMENT_MALFORMED;
        }
    }
    if (end != stop) {
        return ELEMENT_MALFORMED;
    }
    if (dtype == TDL_F16 || dtype == TDL_BF16) {
        result->u16 = half_from_double(dtype, parts[0]);
    } else if (dtype == TDL_F32 || dtype == TDL_C64) {
        *result = (scalar){.f32 = {(float)parts[0], (float)parts[1]}};
    } else {
        *result = (scalar){.f64 = {parts[0], parts[1]}};
    }
    return overflow ? ELEMENT_OUT_OF_RANGE : ELEMENT_OK;
}

/* Reads the digits after any sign. */
static element_problem parse_magnitude(const char *text, const char *stop, uint64_t *magnitude) {
    if (!isdigit((unsigned char)text[0]) && text[0] != '.') {
        return ELEMENT_MALFORMED;
    }
    char *end = NULL;
    errno = 0;
    *magnitude = strtoull(text, &end, text[0] == '0' && tolower(text[1]) == 'x' ? 16 : 10);
    if (end == stop) {
        return errno ? ELEMENT_OUT_OF_RANGE : ELEMENT_OK;
    }
    /* The significand of a long double holds every 64-bit integer. */
    long double real = strtold(text, &end);
    if (end != stop) {
        return ELEMENT_MALFORMED;
    }
    if (real >= 0x1p64L) {
        return ELEMENT_OUT_OF_RANGE;
    }
    *magnitude = (uint64_t)real;
    return (long double)*magnitude == real ? ELEMENT_OK : ELEMENT_FRACTIONAL;
}

static element_problem parse_integer(const char *text, const char *stop, tdl_dtype dtype,
                                     scalar *result) {
    bool negative = text[0] == '-';
    uint64_t magnitude = 0;
    element_problem problem = parse_magnitude(text + (negative || *text == '+'), stop, &magnitude);
    if (problem) {
        return problem;
    }
    size_t size = tdl_dtype_size(dtype);
    uint64_t most = dtype == TDL_BOOL ? 1 : UINT64_MAX >> (64 - 8 * size);
    if (dtype >= TDL_I8 && dtype <= TDL_I64) {
        most = most / 2 + negative;
    } else if (negative) {
        most = 0;
    }
    uint64_t bits = negative ? 0 - magnitude : magnitude;
    if (size == 1) {
        result->u8 = (uint8_t)bits;
    } else if (size == 2) {
        result->u16 = (uint16_t)bits;
    } else if (size == 4) {
        result->u32 = (uint32_t)bits;
    } else {
        result->u64 = bits;
    }
    return magnitude > most ? ELEMENT_OUT_OF_RANGE : ELEMENT_OK;
}

static bool spells(const char *text, size_t length, const char *word) {
    return length == strlen(word) && strncasecmp(text, word, length) == 0;
}

element_problem element_parse(const char *text, size_t length, tdl_dtype dtype, void *element) {
    scalar result = {0};
    element_problem problem = ELEMENT_OK;
    if (length == 0) {
        problem = ELEMENT_MALFORMED;
    } else if (dtype == TDL_BOOL && spells(text, length, "true")) {
        result.u8 = 1;
    } else if (dtype == TDL_BOOL && spells(text, length, "false")) {
        result.u8 = 0;
    } else if (dtype <= TDL_U64) {
        problem = parse_integer(text, text + length, dtype, &result);
    } else {
        problem = parse_float(text, text + length, dtype, &result);
    }
    memcpy(element, &result, tdl_dtype_size(dtype));
    return problem;
}

tdl_value element_value(tdl_dtype dtype, const void *element) {
    scalar number = {0};
    memcpy(&number, element, tdl_dtype_size(dtype));
    switch (dtype) {
    case TDL_BOOL:
        return tdl_value_bool(number.u8 != 0);
    case TDL_I8:
        return tdl_value_i8(number.i8);
    case TDL_I16:
        return tdl_value_i16(number.i16);
    case TDL_I32:
        return tdl_value_i32(number.i32);
    case TDL_I64:
        return tdl_value_i64(number.i64);
    case TDL_U8:
        return tdl_value_u8(number.u8);
    case TDL_U16:
        return tdl_value_u16(number.u16);
    case TDL_U32:
        return tdl_value_u32(number.u32);
    case TDL_U64:
        return tdl_value_u64(number.u64);
    case TDL_F16:
    case TDL_BF16:
        return (tdl_value){TDL_VALUE_REAL, dtype, {.real = half_to_double(dtype, number.u16)}};
    case TDL_F32:
        return tdl_value_f32(number.f32[0]);
    case TDL_C64:
        return tdl_value_complex(dtype, number.f32[0], number.f32[1]);
    case TDL_C128:
        return tdl_value_complex(dtype, number.f64[0], number.f64[1]);
    default:
        return tdl_value_f64(number.f64[0]);
    }
}

/* Writes the fewest digits that read back as `value`, and returns the length. */
static int format_real(char *text, double value, tdl_dtype dtype, bool with_sign) {
    if (isnan(value)) {
        return sprintf(text, with_sign ? "+nan" : "nan");
    }
    int digits = 0;
    bool overflow = false;
    do {
        sprintf(text, "%.*g", ++digits, value);
    } while (digits < 17 && read_real(text, NULL, dtype, &overflow) != value);
    /* The same digits at a higher precision, which spells 100 out rather than as 1e+02. */
    return sprintf(text, with_sign ? "%+.*g" : "%.*g", digits < 15 ? 15 : digits,
                   strtod(text, NULL));
}

void element_format(tdl_dtype dtype, const void *element, char text[ELEMENT_TEXT_CAPACITY]) {
    tdl_value value = element_value(dtype, element);
    if (value.kind == TDL_VALUE_BOOL) {
        sprintf(text, "%s", value.as.integer ? "true" : "false");
    } else if (value.kind == TDL_VALUE_INTEGER) {
        sprintf(text, "%" PRId64, value.as.integer);
    } else if (value.kind == TDL_VALUE_UNSIGNED) {
        sprintf(text, "%" PRIu64, value.as.natural);
    } else if (value.kind == TDL_VALUE_REAL) {
        format_real(text, value.as.real, dtype, false);
    } else {
        text += format_real(text, value.as.parts[0], dtype, false);
        text += format_real(text, value.as.parts[1], dtype, true);
        sprintf(text, "j");
    }
}
