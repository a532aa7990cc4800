/* Integer, bit and predicate instructions. One function serves every width and signedness. */
#include "cuda/stand_in/lanes.h"

__extension__ typedef __int128 wide_integer;
__extension__ typedef unsigned __int128 wide_unsigned;

#define INTEGER_FUNCTION(name, expression) LANE_FUNCTION(name, uint64_t, (uint64_t), expression)

static wide_integer value_of(uint64_t word, ptx_type type) {
    if (type.kind == PTX_SIGNED) {
        return sign_extend(word, type.bits);
    }
    return zero_extend(word, type.bits);
}

static bool is_less(uint64_t a, uint64_t b, ptx_type type) {
    return value_of(a, type) < value_of(b, type);
}

static bool comparison_holds(uint64_t a, uint64_t b, const ptx_instruction *instruction) {
    int outcome = is_less(a, b, instruction->type)   ? OUTCOME_LESS
                  : is_less(b, a, instruction->type) ? OUTCOME_GREATER
                                                     : OUTCOME_EQUAL;
    return instruction->outcomes & outcome;
}

static uint64_t high_product(uint64_t a, uint64_t b, ptx_type type) {
    wide_unsigned product = (wide_unsigned)value_of(a, type) * (wide_unsigned)value_of(b, type);
    return (uint64_t)(product >> type.bits);
}

static uint64_t wide_product(uint64_t a, uint64_t b, ptx_type type) {
    return extend(a, type) * extend(b, type);
}

/* PTX leaves division by zero unspecified, so it gives nothing that a test could take for right. */
static uint64_t divide(uint64_t a, uint64_t b, ptx_type type, bool remainder) {
    wide_integer dividend = value_of(a, type);
    wide_integer divisor = value_of(b, type);
    if (divisor == 0) {
        return 0xA5A5A5A5A5A5A5A5U;
    }
    return (uint64_t)(remainder ? dividend % divisor : dividend / divisor);
}

static uint64_t shift_right(uint64_t a, uint32_t count, ptx_type type) {
    return (uint64_t)(value_of(a, type) >> (count < 64 ? count : 64));
}

static uint64_t funnel_shift(uint32_t low, uint32_t high, uint32_t right_by) {
    return ((uint64_t)high << 32 | low) >> right_by;
}

static uint32_t at_most_32(uint32_t count) {
    return count < 32 ? count : 32;
}

static int significant_bits(uint64_t word) {
    return word ? 64 - __builtin_clzll(word) : 0;
}

/* The position of the highest bit that differs from the sign, or -1. */
static int highest_bit(uint64_t a, ptx_type type) {
    wide_integer value = value_of(a, type);
    return significant_bits((uint64_t)(value < 0 ? ~value : value)) - 1;
}

static uint64_t shift_to_normalise(uint64_t a, ptx_type type) {
    int position = highest_bit(a, type);
    return (uint64_t)(position < 0 ? -1 : type.bits - 1 - position);
}

static uint64_t reverse_bits(uint64_t a, int bits) {
    uint64_t reversed = 0;
    for (int bit = 0; bit < bits; bit++) {
        reversed = reversed << 1 | (a >> bit & 1);
    }
    return reversed;
}

static uint64_t extract_field(uint64_t a, uint8_t position, uint8_t length, ptx_type type) {
    if (length == 0) {
        return 0;
    }
    ptx_type field = {type.kind, length < 64 ? length : 64};
    return extend(shift_right(a, position, type), field);
}

static uint64_t insert_field(uint64_t field, uint64_t base, uint8_t position, uint8_t length) {
    if (length == 0 || position >= 64) {
        return base;
    }
    uint64_t mask = zero_extend(UINT64_MAX, length < 64 ? length : 64) << position;
    return (base & ~mask) | (field << position & mask);
}

static uint64_t permute_bytes(uint32_t low, uint32_t high, uint64_t selectors) {
    uint64_t result = 0;
    for (int byte = 0; byte < 4; byte++) {
        unsigned selector = selectors >> 4 * byte & 15;
        uint64_t chosen = funnel_shift(low, high, 8 * (selector & 7)) & 0xFF;
        if (selector & 8) {
            chosen = chosen & 0x80 ? 0xFF : 0;
        }
        result |= chosen << 8 * byte;
    }
    return result;
}

static uint64_t look_up_bits(uint64_t a, uint64_t b, uint64_t c, uint64_t table) {
    uint64_t result = 0;
    for (int entry = 0; entry < 8; entry++) {
        if (table >> entry & 1) {
            result |= (entry & 4 ? a : ~a) & (entry & 2 ? b : ~b) & (entry & 1 ? c : ~c);
        }
    }
    return result;
}

/* Adds the products of `count` packed parts of `a` and bytes of `b`, as dp4a and dp2a do. */
static uint64_t dot_product(uint64_t a, uint64_t b, int count, const ptx_instruction *instruction) {
    ptx_type part = {instruction->type.kind, 32 / count};
    ptx_type byte = {instruction->source_type.kind, 8};
    uint64_t sum = 0;
    for (int i = 0; i < count; i++) {
        sum += extend(a >> i * part.bits, part) * extend(b >> i * 8, byte);
    }
    return sum;
}

static bool carries(uint64_t a, uint64_t b, uint64_t carry, int bits) {
    return ((wide_unsigned)zero_extend(a, bits) + zero_extend(b, bits) + carry) >> bits != 0;
}

static bool borrows(uint64_t a, uint64_t b, uint64_t borrow, int bits) {
    return zero_extend(a, bits) < (wide_unsigned)zero_extend(b, bits) + borrow;
}

/* clang-format off */
INTEGER_FUNCTION(move, a)
INTEGER_FUNCTION(choose, c & 1 ? a : b)
INTEGER_FUNCTION(compare, comparison_holds(a, b, instruction))
INTEGER_FUNCTION(add, a + b)
INTEGER_FUNCTION(subtract, a - b)
INTEGER_FUNCTION(negate, 0 - a)
INTEGER_FUNCTION(absolute, sign_extend(a, bits) < 0 ? 0 - a : a)
INTEGER_FUNCTION(minimum, is_less(a, b, instruction->type) ? a : b)
INTEGER_FUNCTION(maximum, is_less(a, b, instruction->type) ? b : a)
INTEGER_FUNCTION(add_distance, c + (is_less(a, b, instruction->type) ? b - a : a - b))
INTEGER_FUNCTION(multiply_low, a * b)
INTEGER_FUNCTION(multiply_high, high_product(a, b, instruction->type))
INTEGER_FUNCTION(multiply_wide, wide_product(a, b, instruction->type))
INTEGER_FUNCTION(multiply_add_low, a * b + c)
INTEGER_FUNCTION(multiply_add_high, high_product(a, b, instruction->type) + c)
INTEGER_FUNCTION(multiply_add_wide, wide_product(a, b, instruction->type) + c)
INTEGER_FUNCTION(quotient, divide(a, b, instruction->type, false))
INTEGER_FUNCTION(modulus, divide(a, b, instruction->type, true))
INTEGER_FUNCTION(bit_and, a & b)
INTEGER_FUNCTION(bit_or, a | b)
INTEGER_FUNCTION(bit_xor, a ^ b)
INTEGER_FUNCTION(bit_not, ~a)
INTEGER_FUNCTION(logical_not, zero_extend(a, bits) == 0)
INTEGER_FUNCTION(logic_table, look_up_bits(a, b, c, d))
INTEGER_FUNCTION(left_shift, (uint32_t)b < 64 ? a << (uint32_t)b : 0)
INTEGER_FUNCTION(right_shift, shift_right(a, b, instruction->type))
INTEGER_FUNCTION(funnel_left_wrap, funnel_shift(a, b, 32 - (c & 31)))
INTEGER_FUNCTION(funnel_right_wrap, funnel_shift(a, b, c & 31))
INTEGER_FUNCTION(funnel_left_clamp, funnel_shift(a, b, 32 - at_most_32(c)))
INTEGER_FUNCTION(funnel_right_clamp, funnel_shift(a, b, at_most_32(c)))
INTEGER_FUNCTION(count_ones, __builtin_popcountll(zero_extend(a, bits)))
INTEGER_FUNCTION(count_leading_zeros, bits - significant_bits(zero_extend(a, bits)))
INTEGER_FUNCTION(find_bit, highest_bit(a, instruction->type))
INTEGER_FUNCTION(find_shift, shift_to_normalise(a, instruction->type))
INTEGER_FUNCTION(reverse, reverse_bits(a, bits))
INTEGER_FUNCTION(extract, extract_field(a, b, c, instruction->type))
INTEGER_FUNCTION(insert, insert_field(a, b, c, d))
INTEGER_FUNCTION(permute, permute_bytes(a, b, c))
INTEGER_FUNCTION(dot_4, dot_product(a, b, 4, instruction) + c)
INTEGER_FUNCTION(dot_2_low, dot_product(a, b, 2, instruction) + c)
INTEGER_FUNCTION(dot_2_high, dot_product(a, b >> 16, 2, instruction) + c)
INTEGER_FUNCTION(add_with_carry, a + b + c)
INTEGER_FUNCTION(subtract_with_borrow, a - b - c)
INTEGER_FUNCTION(carry_of_sum, carries(a, b, c, bits))
INTEGER_FUNCTION(borrow_of_difference, borrows(a, b, c, bits))
INTEGER_FUNCTION(exchange, b)
INTEGER_FUNCTION(compare_and_swap, zero_extend(a ^ b, bits) ? a : c)
INTEGER_FUNCTION(increment, is_less(a, b, instruction->type) ? a + 1 : 0)
INTEGER_FUNCTION(decrement, (uint32_t)a == 0 || is_less(b, a, instruction->type) ? b : a - 1)

const lane_operation integer_operations[] = {
    {"mov", 1, move},
    {"selp", 3, choose},
    {"setp", 2, compare},
    {"add", 2, add},
    {"sub", 2, subtract},
    {"neg", 1, negate},
    {"abs", 1, absolute},
    {"min", 2, minimum},
    {"max", 2, maximum},
    {"sad", 3, add_distance},
    {"mul.lo", 2, multiply_low},
    {"mul.hi", 2, multiply_high},
    {"mul.wide", 2, multiply_wide},
    {"mad.lo", 3, multiply_add_low},
    {"mad.hi", 3, multiply_add_high},
    {"mad.wide", 3, multiply_add_wide},
    {"div", 2, quotient},
    {"rem", 2, modulus},
    {"and", 2, bit_and},
    {"or", 2, bit_or},
    {"xor", 2, bit_xor},
    {"not", 1, bit_not},
    {"cnot", 1, logical_not},
    {"lop3", 4, logic_table},
    {"shl", 2, left_shift},
    {"shr", 2, right_shift},
    {"shf.l.wrap", 3, funnel_left_wrap},
    {"shf.r.wrap", 3, funnel_right_wrap},
    {"shf.l.clamp", 3, funnel_left_clamp},
    {"shf.r.clamp", 3, funnel_right_clamp},
    {"popc", 1, count_ones},
    {"clz", 1, count_leading_zeros},
    {"bfind", 1, find_bit},
    {"bfind.shiftamt", 1, find_shift},
    {"brev", 1, reverse},
    {"bfe", 3, extract},
    {"bfi", 4, insert},
    {"prmt", 3, permute},
    {"dp4a", 3, dot_4},
    {"dp2a.lo", 3, dot_2_low},
    {"dp2a.hi", 3, dot_2_high},
    /* Steps of the instructions that use the carry flag, and of atomics. */
    {"sum", 3, add_with_carry},
    {"difference", 3, subtract_with_borrow},
    {"carry", 3, carry_of_sum},
    {"borrow", 3, borrow_of_difference},
    {"exch", 2, exchange},
    {"cas", 3, compare_and_swap},
    {"inc", 2, increment},
    {"dec", 2, decrement},
    {NULL, 0, NULL}};
/* clang-format on */
