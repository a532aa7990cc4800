/* Splits PTX into tokens. */
#include "cuda/stand_in/parser.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void parser_fail(ptx_parser *parser, const char *format, ...) {
    char message[256];
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    arena_fail(parser->memory, TDL_ERROR_SOURCE, "PTX line %d: %s", parser->line, message);
}

bool token_equals(ptx_token a, ptx_token b) {
    return a.length == b.length && memcmp(a.start, b.start, a.length) == 0;
}

bool token_is(ptx_token token, const char *spelling) {
    return token.start[0] == spelling[0] &&
           token_equals(token, (ptx_token){spelling, strlen(spelling)});
}

bool token_names_type(ptx_token token, ptx_type *type) {
    static const struct {
        const char *name;
        ptx_type type;
    } types[] = {
        {"pred", {PTX_UNSIGNED, 1}}, {"b8", {PTX_UNSIGNED, 8}},   {"b16", {PTX_UNSIGNED, 16}},
        {"b32", {PTX_UNSIGNED, 32}}, {"b64", {PTX_UNSIGNED, 64}}, {"u8", {PTX_UNSIGNED, 8}},
        {"u16", {PTX_UNSIGNED, 16}}, {"u32", {PTX_UNSIGNED, 32}}, {"u64", {PTX_UNSIGNED, 64}},
        {"s8", {PTX_SIGNED, 8}},     {"s16", {PTX_SIGNED, 16}},   {"s32", {PTX_SIGNED, 32}},
        {"s64", {PTX_SIGNED, 64}},   {"f16", {PTX_FLOAT, 16}},    {"f32", {PTX_FLOAT, 32}},
        {"f64", {PTX_FLOAT, 64}},    {"bf16", {PTX_BFLOAT, 16}}};
    if (token.start[0] == '.') {
        token = (ptx_token){token.start + 1, token.length - 1};
    }
    for (size_t i = 0; i < COUNT_OF(types); i++) {
        if (token_is(token, types[i].name)) {
            *type = types[i].type;
            return true;
        }
    }
    return false;
}

static const char *skip_blanks(ptx_parser *parser, const char *at) {
    for (;;) {
        const char *end = at;
        if (isspace((unsigned char)*at)) {
            end = at + 1;
        } else if (at[0] == '/' && at[1] == '/') {
            end = strchrnul(at, '\n');
        } else if (at[0] == '/' && at[1] == '*' && strstr(at, "*/")) {
            end = strstr(at, "*/") + 2;
        } else {
            return at;
        }
        for (; at < end; at++) {
            parser->line += *at == '\n';
        }
    }
}

static const char *end_of_token(const char *start) {
    if (*start == '"') {
        const char *quote = strchrnul(start + 1, '"');
        return *quote ? quote + 1 : quote;
    }
    const char *end = start;
    while (isalnum((unsigned char)*end) || (*end && strchr("_$%.", *end)) ||
           (end[0] == ':' && end[1] == ':')) {
        end += *end == ':' ? 2 : 1;
    }
    return end == start && *start ? start + 1 : end;
}

ptx_token scan_next(ptx_parser *parser) {
    ptx_token current = parser->token;
    if (!current.start[0]) {
        parser_fail(parser, "the text ends early");
    }
    const char *start = skip_blanks(parser, current.start + current.length);
    parser->token = (ptx_token){start, (size_t)(end_of_token(start) - start)};
    return current;
}

bool scan_accept(ptx_parser *parser, const char *spelling) {
    bool matches = token_is(parser->token, spelling);
    if (matches) {
        scan_next(parser);
    }
    return matches;
}

void scan_expect(ptx_parser *parser, const char *spelling) {
    if (!scan_accept(parser, spelling)) {
        parser_fail(parser, "expected '%s' at '%.*s'", spelling, (int)parser->token.length,
                    parser->token.start);
    }
}

bool scan_is_at_number(const ptx_parser *parser) {
    return isdigit((unsigned char)parser->token.start[0]) || parser->token.start[0] == '-';
}

uint64_t scan_number(ptx_parser *parser) {
    bool negative = scan_accept(parser, "-");
    ptx_token token = scan_next(parser);
    bool is_float = token.length > 2 && token.start[0] == '0' && strchr("fFdD", token.start[1]);
    char *end = NULL;
    uint64_t value =
        is_float ? strtoull(token.start + 2, &end, 16) : strtoull(token.start, &end, 0);
    if (end + (*end == 'U') != token.start + token.length || (is_float && negative)) {
        parser_fail(parser, "expected a number at '%.*s'", (int)token.length, token.start);
    }
    return negative ? 0 - value : value;
}
