/* Numbers as text and as array elements, with no help from the code under test. */
#include "numbers.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PLAIN_TYPES(X)                                                                             \
    X(TDL_BOOL, uint8_t)                                                                           \
    X(TDL_I8, int8_t)                                                                              \
    X(TDL_I16, int16_t)                                                                            \
    X(TDL_I32, int32_t)                                                                            \
    X(TDL_I64, int64_t)                                                                            \
    X(TDL_U8, uint8_t)                                                                             \
    X(TDL_U16, uint16_t)                                                                           \
    X(TDL_U32, uint32_t)                                                                           \
    X(TDL_U64, uint64_t)                                                                           \
    X(TDL_F32, float)                                                                              \
    X(TDL_F64, double)

bool numbers_parse(const char *text, number_list *list) {
    for (text += strspn(text, " ,"); *text; text += strspn(text, " ,")) {
        if (strcmp(text, "...") == 0) {
            list->continues = true;
            return list->count >= 2;
        }
        char *end;
        long double value = strtold(text, &end);
        if (end == text || list->count == MAX_LISTED_NUMBERS) {
            return false;
        }
        list->values[list->count++] = *end == 'f' ? strtof(text, NULL) : value;
        text = end + (*end == 'f');
    }
    return true;
}

long double numbers_at(const number_list *list, int64_t index) {
    if (!list->continues || index < list->count) {
        return list->values[index % list->count];
    }
    const long double *last = &list->values[list->count - 1];
    return *last + (*last - last[-1]) * (index - (list->count - 1));
}

int numbers_parse_shape(const char **text, int64_t extents[TDL_MAX_RANK]) {
    const char *next = *text + strspn(*text, " ");
    int count = 0;
    if (*next++ != '[') {
        return -1;
    }
    while (*next != ']') {
        char *end;
        int64_t extent = strtoll(next, &end, 10);
        if (end == next || count == TDL_MAX_RANK) {
            return -1;
        }
        extents[count++] = extent;
        next = end + strspn(end, " ,");
    }
    *text = next + 1;
    return count;
}

tdl_dtype numbers_part_type(tdl_dtype dtype) {
    if (dtype == TDL_C64 || dtype == TDL_C128) {
        return dtype == TDL_C64 ? TDL_F32 : TDL_F64;
    }
    return dtype;
}

static double decode_half(tdl_dtype dtype, uint16_t bits) {
    int digits = dtype == TDL_F16 ? 10 : 7;
    int bias = dtype == TDL_F16 ? 15 : 127;
    int exponent = (bits & 0x7FFF) >> digits;
    int fraction = bits & ((1 << digits) - 1);
    double magnitude = ldexp(fraction + (1 << digits), exponent - bias - digits);
    if (exponent == 0) {
        magnitude = ldexp(fraction, 1 - bias - digits);
    } else if (exponent == 2 * bias + 1) {
        magnitude = fraction ? NAN : INFINITY;
    }
    return bits >> 15 ? -magnitude : magnitude;
}

/* Magnitudes rise with their bits, so this finds the first that is not below the value's. */
static uint16_t encode_half(tdl_dtype dtype, long double value) {
    if (isnan(value)) {
        return 0x7FFF;
    }
    uint16_t bits = 0;
    while (decode_half(dtype, bits) < fabsl(value)) {
        bits++;
    }
    return (uint16_t)(bits | (signbit(value) ? 0x8000 : 0));
}

long double numbers_load(tdl_dtype dtype, const void *elements, int64_t index) {
    switch (dtype) {
#define LOAD(DTYPE, TYPE)                                                                          \
    case DTYPE:                                                                                    \
        return ((const TYPE *)elements)[index];
        PLAIN_TYPES(LOAD)
#undef LOAD
    default:
        return decode_half(dtype, ((const uint16_t *)elements)[index]);
    }
}

void numbers_store(tdl_dtype dtype, void *elements, int64_t index, long double value) {
    switch (dtype) {
#define STORE(DTYPE, TYPE)                                                                         \
    case DTYPE:                                                                                    \
        ((TYPE *)elements)[index] = (TYPE)value;                                                   \
        break;
        PLAIN_TYPES(STORE)
#undef STORE
    default:
        ((uint16_t *)elements)[index] = encode_half(dtype, value);
    }
}

bool numbers_agree(tdl_dtype dtype, long double actual, long double expected, double tolerance) {
    if (isnan(actual) || isnan(expected)) {
        return isnan(actual) && isnan(expected);
    }
    if (tolerance > 0 && isfinite(expected)) {
        return fabsl(actual - expected) <= tolerance * fmaxl(1, fabsl(expected));
    }
    if (dtype == TDL_F32 || dtype == TDL_F64) {
        expected = dtype == TDL_F32 ? (float)expected : (double)expected;
    }
    return actual == expected && !signbit(actual) == !signbit(expected);
}
