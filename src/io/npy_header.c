/* Parses and writes the header of a .npy file. The parser takes the part of Python's syntax that
 * headers use: strings, True, False and tuples of integers, with any spacing and key order. */
#include "io/npy_header.h"

#include "base/error.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#define NATIVE_ORDER (__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__ ? '<' : '>')

static const struct {
    tdl_dtype dtype;
    const char *code;
} type_codes[] = {
    {TDL_BOOL, "b1"}, {TDL_I8, "i1"},  {TDL_I16, "i2"}, {TDL_I32, "i4"},   {TDL_I64, "i8"},
    {TDL_U8, "u1"},   {TDL_U16, "u2"}, {TDL_U32, "u4"}, {TDL_U64, "u8"},   {TDL_F16, "f2"},
    {TDL_F32, "f4"},  {TDL_F64, "f8"}, {TDL_C64, "c8"}, {TDL_C128, "c16"},
};

enum {
    STRING_CAPACITY = 32
};

typedef struct cursor {
    const char *at;
    const char *end;
} cursor;

static tdl_status damaged(const char *cause) {
    return error_set(TDL_ERROR_FILE, "its header is damaged: %s", cause);
}

/* Skips spaces, and gives the next character, or NUL at the end. */
static char peek(cursor *in) {
    while (in->at < in->end && *in->at && strchr(" \t\r\n", *in->at)) {
        in->at++;
    }
    return in->at < in->end ? *in->at : '\0';
}

static bool accept(cursor *in, const char *token) {
    size_t length = strlen(token);
    if (!peek(in) || (size_t)(in->end - in->at) < length || memcmp(in->at, token, length) != 0) {
        return false;
    }
    in->at += length;
    return true;
}

/* Takes only printable ASCII, so that a message may quote it. */
static bool parse_string(cursor *in, char string[STRING_CAPACITY]) {
    char quote = peek(in);
    if (quote != '\'' && quote != '"') {
        return false;
    }
    in->at++;
    for (size_t length = 0; length < STRING_CAPACITY && in->at < in->end; length++) {
        char next = *in->at++;
        if (next < ' ' || next > '~') {
            return false;
        }
        if (next == quote) {
            string[length] = '\0';
            return true;
        }
        string[length] = next;
    }
    return false;
}

static const char *describe_kind(char kind) {
    switch (kind) {
    case 'O':
        return "Python objects";
    case 'S':
    case 'U':
        return "strings";
    case 'M':
    case 'm':
        return "dates or durations";
    case 'f':
    case 'c':
        return "extended-precision numbers";
    default:
        return "elements";
    }
}

static tdl_status parse_type(cursor *in, npy_header *header) {
    if (peek(in) == '[') {
        return error_set(TDL_ERROR_FILE, "it holds records (a structured type), which are "
                                         "unsupported; save each field as an array of its own");
    }
    char type[STRING_CAPACITY];
    if (!parse_string(in, type)) {
        return damaged("'descr' is not the name of a type");
    }
    bool ordered = type[0] == '<' || type[0] == '>';
    const char *code = ordered || type[0] == '|' || type[0] == '=' ? type + 1 : type;
    header->swapped = ordered && type[0] != NATIVE_ORDER;
    for (size_t i = 0; i < COUNT_OF(type_codes); i++) {
        if (strcmp(code, type_codes[i].code) == 0) {
            header->dtype = type_codes[i].dtype;
            return TDL_OK;
        }
    }
    return error_set(TDL_ERROR_FILE,
                     "it holds %s of the unsupported type '%s'; the supported ones are bool, "
                     "integers, float16 to float64, complex64 and complex128",
                     describe_kind(code[0]), type);
}

static tdl_status parse_order(cursor *in, npy_header *header) {
    header->fortran_order = accept(in, "True");
    if (!header->fortran_order && !accept(in, "False")) {
        return damaged("'fortran_order' is neither True nor False");
    }
    return TDL_OK;
}

static bool parse_extent(cursor *in, int64_t *extent) {
    peek(in);
    const char *start = in->at;
    *extent = 0;
    for (; in->at < in->end && *in->at >= '0' && *in->at <= '9'; in->at++) {
        if (__builtin_mul_overflow(*extent, 10, extent) ||
            __builtin_add_overflow(*extent, *in->at - '0', extent)) {
            return false;
        }
    }
    bool found = in->at > start;
    accept(in, "L"); /* Python 2's mark of a long integer. */
    return found;
}

static tdl_status parse_shape(cursor *in, npy_header *header) {
    if (!accept(in, "(")) {
        return damaged("'shape' is not a tuple");
    }
    header->rank = 0;
    while (!accept(in, ")")) {
        if (header->rank == TDL_MAX_RANK) {
            return error_set(TDL_ERROR_FILE, "it has more axes than the limit, %d", TDL_MAX_RANK);
        }
        if (!parse_extent(in, &header->extents[header->rank++]) ||
            (!accept(in, ",") && peek(in) != ')')) {
            return damaged("an extent of 'shape' is not an integer from 0 to 2^63 - 1");
        }
    }
    return TDL_OK;
}

static const struct {
    const char *key;
    tdl_status (*parse)(cursor *in, npy_header *header);
} entries[] = {{"descr", parse_type}, {"fortran_order", parse_order}, {"shape", parse_shape}};

static tdl_status parse_entry(cursor *in, npy_header *header, bool seen[]) {
    char key[STRING_CAPACITY];
    if (!parse_string(in, key) || !accept(in, ":")) {
        return damaged("a key and a colon are missing");
    }
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (strcmp(key, entries[i].key) == 0) {
            seen[i] = true;
            return entries[i].parse(in, header);
        }
    }
    return error_set(TDL_ERROR_FILE, "its header is damaged: the key '%s' is unknown", key);
}

static tdl_status count_bytes(npy_header *header) {
    ptrdiff_t bytes = (ptrdiff_t)tdl_dtype_size(header->dtype);
    bool empty = false;
    for (int axis = 0; axis < header->rank; axis++) {
        if (header->extents[axis] == 0) {
            empty = true;
        } else if (__builtin_mul_overflow(bytes, header->extents[axis], &bytes)) {
            return damaged("'shape' is too large for any array");
        }
    }
    header->bytes = empty ? 0 : (size_t)bytes;
    return TDL_OK;
}

tdl_status npy_header_parse(const char *dictionary, size_t length, npy_header *header) {
    cursor in = {dictionary, dictionary + length};
    bool seen[COUNT_OF(entries)] = {false};
    *header = (npy_header){0};
    if (!accept(&in, "{")) {
        return damaged("it is not a dictionary");
    }
    while (!accept(&in, "}")) {
        tdl_status status = parse_entry(&in, header, seen);
        if (status) {
            return status;
        }
        if (!accept(&in, ",") && peek(&in) != '}') {
            return damaged("a comma or the closing brace is missing");
        }
    }
    if (peek(&in) || in.at < in.end) {
        return damaged("something follows the dictionary");
    }
    for (size_t i = 0; i < COUNT_OF(entries); i++) {
        if (!seen[i]) {
            return error_set(TDL_ERROR_FILE, "its header is damaged: '%s' is missing",
                             entries[i].key);
        }
    }
    return count_bytes(header);
}

size_t npy_preamble_format(tdl_dtype dtype, tdl_shape shape, char preamble[NPY_PREAMBLE_CAPACITY]) {
    enum {
        DICTIONARY_START = NPY_MAGIC_SIZE + 4,
        ALIGNMENT = 64
    };
    const char *code = NULL;
    for (size_t i = 0; i < COUNT_OF(type_codes); i++) {
        if (type_codes[i].dtype == dtype) {
            code = type_codes[i].code;
        }
    }
    if (!code) {
        return 0;
    }

    char *end = preamble + DICTIONARY_START;
    end += sprintf(end, "{'descr': '%c%s', 'fortran_order': False, 'shape': (",
                   tdl_dtype_size(dtype) == 1 ? '|' : NATIVE_ORDER, code);
    for (int axis = 0; axis < shape.count; axis++) {
        end += sprintf(end, "%s%" PRId64, axis > 0 ? ", " : "", shape.extents[axis]);
    }
    end += sprintf(end, "%s), }", shape.count == 1 ? "," : "");
    while ((end - preamble + 1) % ALIGNMENT != 0) {
        *end++ = ' ';
    }
    *end++ = '\n';

    size_t length = (size_t)(end - preamble) - DICTIONARY_START;
    const unsigned char version_and_length[] = {1, 0, length & 0xff, length >> 8};
    memcpy(preamble, NPY_MAGIC, NPY_MAGIC_SIZE);
    memcpy(preamble + NPY_MAGIC_SIZE, version_and_length, sizeof version_and_length);
    return (size_t)(end - preamble);
}
