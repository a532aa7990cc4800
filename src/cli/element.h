/* One number of any type, as text and as the bytes of an array element. What element_format writes,
 * element_parse reads back to the same value. */
#ifndef TREADLE_CLI_ELEMENT_H
#define TREADLE_CLI_ELEMENT_H

#include <treadle.h>

enum {
    ELEMENT_MOST_BYTES = 16,
    ELEMENT_TEXT_CAPACITY = 80
};

typedef enum element_problem {
    ELEMENT_OK,
    ELEMENT_MALFORMED,
    ELEMENT_FRACTIONAL,
    ELEMENT_OUT_OF_RANGE
} element_problem;

/* Takes `true` and `false`, integers (also as 0xff or 1e6), reals with `nan` and `inf`, and complex
 * numbers such as 1-2j. The character at `length` must be one that continues no number. */
element_problem element_parse(const char *text, size_t length, tdl_dtype dtype, void *element);

void element_format(tdl_dtype dtype, const void *element, char text[ELEMENT_TEXT_CAPACITY]);

/* The element as a kernel's argument. */
tdl_value element_value(tdl_dtype dtype, const void *element);

#endif
