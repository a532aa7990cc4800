/* Growing text in an arena, and numbers as text whatever the process's locale. */
#ifndef TREADLE_BASE_TEXT_H
#define TREADLE_BASE_TEXT_H

#include "base/arena.h"

/* Starts as {.memory = an_arena}. It may hold any bytes, and keeps a NUL after them. */
typedef struct text {
    arena *memory;
    char *characters;
    size_t length;
    size_t capacity;
} text;

void text_append(text *out, const char *string);
void text_append_bytes(text *out, const void *bytes, size_t size);

/* As printf, with a point as the decimal separator. */
void text_format(text *out, const char *format, ...) PRINTF_LIKE(2);

/* The shortest decimal that reads back as `value`, as a float when `single`; or nan, inf, -inf. */
void text_append_real(text *out, double value, bool single);

/* Appends `string` in double quotes, escaped as JSON. */
void text_append_quoted(text *out, const char *string);

/* Never NULL. */
const char *text_string(const text *in);

/* As strtod and strtof, with a point as the decimal separator. */
double text_parse_double(const char *string, char **end);
float text_parse_float(const char *string, char **end);

#endif
