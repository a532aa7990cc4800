/* Growing text, and numbers as text in the "C" locale. */
#include "base/text.h"

#include <locale.h>
#include <math.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static locale_t plain_locale;

static void create_plain_locale(void) {
    plain_locale = newlocale(LC_ALL_MASK, "C", (locale_t)0);
}

/* Returns the locale to restore with uselocale. */
static locale_t use_plain_locale(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, create_plain_locale);
    return uselocale(plain_locale);
}

static void reserve(text *out, size_t extra) {
    if (out->length + extra < out->capacity) {
        return;
    }
    size_t capacity = 2 * (out->length + extra) + 64;
    char *larger = arena_allocate(out->memory, capacity, 1);
    memcpy(larger, text_string(out), out->length);
    out->characters = larger;
    out->capacity = capacity;
}

void text_append_bytes(text *out, const void *bytes, size_t size) {
    reserve(out, size);
    if (size) {
        memcpy(out->characters + out->length, bytes, size);
    }
    out->length += size;
    out->characters[out->length] = '\0';
}

void text_append(text *out, const char *string) {
    text_append_bytes(out, string, strlen(string));
}

static size_t format_into_spare_room(text *out, const char *format, va_list arguments) {
    locale_t previous = use_plain_locale();
    size_t room = out->capacity - out->length;
    int length = vsnprintf(out->characters + out->length, room, format, arguments);
    uselocale(previous);
    return length < 0 ? 0 : (size_t)length;
}

void text_format(text *out, const char *format, ...) {
    size_t length = 0;
    do {
        reserve(out, length);
        va_list arguments;
        va_start(arguments, format);
        length = format_into_spare_room(out, format, arguments);
        va_end(arguments);
    } while (out->length + length >= out->capacity);
    out->length += length;
}

static bool reads_back(const char *digits, double value, bool single) {
    return single ? strtof(digits, NULL) == (float)value : strtod(digits, NULL) == value;
}

void text_append_real(text *out, double value, bool single) {
    if (isnan(value)) {
        text_append(out, "nan");
        return;
    }
    char digits[40];
    locale_t previous = use_plain_locale();
    /* Any shorter decimal that reads back is this one without its trailing zeros. */
    int precision = single ? 6 : 15;
    do {
        (void)snprintf(digits, sizeof digits, "%.*g", precision, value);
        precision++;
    } while (precision <= 17 && !reads_back(digits, value, single));
    uselocale(previous);
    text_append(out, digits);
}

void text_append_quoted(text *out, const char *string) {
    text_append(out, "\"");
    for (const char *at = string; *at; at++) {
        if (*at == '"' || *at == '\\') {
            text_format(out, "\\%c", *at);
        } else if ((unsigned char)*at < ' ') {
            text_format(out, "\\u%04x", (unsigned)*at);
        } else {
            text_append_bytes(out, at, 1);
        }
    }
    text_append(out, "\"");
}

const char *text_string(const text *in) {
    return in->characters ? in->characters : "";
}

double text_parse_double(const char *string, char **end) {
    locale_t previous = use_plain_locale();
    double value = strtod(string, end);
    uselocale(previous);
    return value;
}

float text_parse_float(const char *string, char **end) {
    locale_t previous = use_plain_locale();
    float value = strtof(string, end);
    uselocale(previous);
    return value;
}
