/* Parses and prints nested lists of numbers. */
#include "literal.h"

#include "element.h"

#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define SPACES " \t\r\n"

enum {
    UNKNOWN = -1,
    MOST_PRINTED = 1000,
    EDGE_ITEMS = 3 /* Shown at each end of an abridged axis. */
};

typedef struct parser {
    const assignment *given;
    const char *at;
    literal *result;
    char *next_element;
} parser;

static char peek(parser *in) {
    in->at += strspn(in->at, SPACES);
    return *in->at;
}

static outcome refuse(const parser *in, const char *problem) {
    return report_fault("the value of '%s' %s, at character %td", in->given->name, problem,
                        in->at - in->given->value + 1);
}

/* The first number or empty list decides the rank, and all later ones must agree. */
static outcome settle_rank(parser *in, int rank) {
    if (in->result->rank != UNKNOWN && in->result->rank != rank) {
        return refuse(in, "mixes numbers and lists at one depth");
    }
    in->result->rank = rank;
    return SUCCESS;
}

static outcome parse_number(parser *in) {
    static const char *const problems[] = {[ELEMENT_MALFORMED] = "is not a number of that type",
                                           [ELEMENT_FRACTIONAL] = "is not a whole number",
                                           [ELEMENT_OUT_OF_RANGE] = "is out of its range"};
    tdl_dtype dtype = in->result->dtype;
    size_t length = strcspn(in->at, ",[]" SPACES);
    if (length == 0) {
        return refuse(in, "lacks a number");
    }
    element_problem problem = element_parse(in->at, length, dtype, in->next_element);
    if (problem) {
        bool may_be_file = problem == ELEMENT_MALFORMED && in->at == in->given->value;
        return report_fault("'%s' takes %s, but '%.*s' %s%s", in->given->name,
                            tdl_dtype_name(dtype), (int)length, in->at, problems[problem],
                            may_be_file ? ", nor a list in brackets, nor a .npy file" : "");
    }
    in->at += length;
    in->next_element += tdl_dtype_size(dtype);
    return SUCCESS;
}

static outcome parse_item(parser *in, int axis) {
    if (peek(in) != '[') {
        return *in->at && settle_rank(in, axis) ? FAULT : parse_number(in);
    }
    if (axis == TDL_MAX_RANK) {
        return refuse(in, "has more than 32 axes");
    }
    in->at++;
    int64_t count = 0;
    for (; peek(in) != ']'; count++) {
        if (parse_item(in, axis + 1)) {
            return FAULT;
        }
        if (peek(in) == ',') {
            in->at++;
        } else if (*in->at != ']') {
            return refuse(in, *in->at ? "lacks a comma" : "lacks a closing bracket");
        }
    }
    int64_t *extent = &in->result->extents[axis];
    if (*extent != UNKNOWN && *extent != count) {
        return report_fault("the value of '%s' is ragged: one list has %" PRId64 " items, and "
                            "another at the same depth has %" PRId64,
                            in->given->name, *extent, count);
    }
    *extent = count;
    in->at++;
    return count == 0 ? settle_rank(in, axis + 1) : SUCCESS;
}

outcome literal_parse(const assignment *given, tdl_dtype dtype, literal *parsed) {
    size_t most_elements = strlen(given->value) / 2 + 1;
    *parsed = (literal){dtype, UNKNOWN, {0}, calloc(most_elements, tdl_dtype_size(dtype))};
    if (!parsed->elements) {
        return report_out_of_memory();
    }
    for (int axis = 0; axis < TDL_MAX_RANK; axis++) {
        parsed->extents[axis] = UNKNOWN;
    }
    parser in = {given, given->value, parsed, parsed->elements};
    if (parse_item(&in, 0)) {
        return FAULT;
    }
    return peek(&in) ? refuse(&in, "goes on past its end (a list needs brackets)") : SUCCESS;
}

typedef struct printer {
    tdl_dtype dtype;
    tdl_shape shape;
    const char *elements;
    int margin; /* The column of the first bracket, or 0 to keep to one line. */
    bool abridged;
    int printed;
} printer;

static void print_separator(const printer *out, int axis) {
    if (out->margin > 0 && axis + 1 < out->shape.count) {
        printf(",\n%*s", out->margin + axis + 1, "");
    } else {
        fputs(", ", stdout);
    }
}

/* Prints item number `index` of all those that have `axis` as their first. */
static void print_item(printer *out, int axis, int64_t index) {
    if (axis == out->shape.count) {
        char text[ELEMENT_TEXT_CAPACITY];
        element_format(out->dtype, out->elements + index * tdl_dtype_size(out->dtype), text);
        fputs(text, stdout);
        out->printed++;
        return;
    }
    int64_t extent = out->shape.extents[axis];
    out->printed += extent == 0;
    putchar('[');
    for (int64_t i = 0; i < extent; i++) {
        if (i > 0) {
            print_separator(out, axis);
        }
        if (out->printed >= MOST_PRINTED) { /* Many short axes, each shown whole. */
            fputs("...", stdout);
            break;
        }
        if (out->abridged && i == EDGE_ITEMS && extent > 2 * EDGE_ITEMS) {
            fputs("...", stdout);
            i = extent - EDGE_ITEMS - 1;
        } else {
            print_item(out, axis + 1, index * extent + i);
        }
    }
    putchar(']');
}

/* Counts the numbers, or else the empty lists, that printing in full would take. */
static bool is_too_long(tdl_shape shape) {
    double items = 1;
    for (int axis = 0; axis < shape.count && shape.extents[axis] > 0; axis++) {
        items *= (double)shape.extents[axis];
    }
    return items > MOST_PRINTED;
}

outcome literal_print(const char *name, tdl_array *array) {
    printer out = {.dtype = tdl_dtype_of(array), .shape = tdl_shape_of(array)};
    size_t bytes = (size_t)tdl_size(array) * tdl_dtype_size(out.dtype);
    char *elements = malloc(bytes + 1);
    if (!elements) {
        return report_out_of_memory();
    }
    if (tdl_read(array, elements, bytes)) {
        free(elements);
        return report_library_error();
    }
    out.elements = elements;
    out.abridged = is_too_long(out.shape);
    int column = printf("%s = ", name);
    out.margin = isatty(STDOUT_FILENO) ? column : 0;
    print_item(&out, 0, 0);
    for (int axis = 0; out.abridged && axis < out.shape.count; axis++) {
        printf("%s%" PRId64, axis == 0 ? "  // shape " : " x ", out.shape.extents[axis]);
    }
    putchar('\n');
    free(elements);
    return SUCCESS;
}
