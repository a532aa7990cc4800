/* Lists of numbers in directives, and the elements of arrays. A long double holds any of them. */
#ifndef TREADLE_TESTS_LANGUAGE_NUMBERS_H
#define TREADLE_TESTS_LANGUAGE_NUMBERS_H

#include <treadle.h>

enum {
    MAX_LISTED_NUMBERS = 512
};

/* "1 2 3" repeats for as long as is needed, and "1 3 ..." goes on in steps of 2. */
typedef struct number_list {
    long double values[MAX_LISTED_NUMBERS];
    int count;
    bool continues;
} number_list;

/* Appends to `list`. A suffix f rounds a number to f32. Returns false if the text is no list. */
bool numbers_parse(const char *text, number_list *list);
long double numbers_at(const number_list *list, int64_t index);

/* Reads "[2, 3]" and moves past it. Returns the count, or -1. */
int numbers_parse_shape(const char **text, int64_t extents[TDL_MAX_RANK]);

/* The type of the real numbers that make up an element; a complex one has two. */
tdl_dtype numbers_part_type(tdl_dtype dtype);

/* `dtype` is a part type. */
long double numbers_load(tdl_dtype dtype, const void *elements, int64_t index);
void numbers_store(tdl_dtype dtype, void *elements, int64_t index, long double value);

/* With no tolerance, `expected` is rounded to `dtype` and must be met exactly, sign included.
 * Otherwise the error may be `tolerance` times the larger of 1 and its magnitude. */
bool numbers_agree(tdl_dtype dtype, long double actual, long double expected, double tolerance);

#endif
