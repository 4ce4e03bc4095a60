/* IEEE 754 arithmetic on the bits of a float or, with DOUBLE defined, a double.
 *
 * Results round to nearest even, and subnormal numbers are kept. A NaN result is a quiet one. The EABI passes
 * floats in the same registers as integers, so the helpers are declared on integers. A branch costs six cycles,
 * which is why rare cases are mostly computed alongside the common one.
 */
#include <stdint.h>

#ifdef DOUBLE
typedef uint64_t Bits;
enum { WIDTH = 64, FRACTION = 52, BIAS = 1023 };
#else
typedef uint32_t Bits;
enum { WIDTH = 32, FRACTION = 23, BIAS = 127 };
#endif

enum { SPARE = WIDTH - 1 - FRACTION, TOP_EXPONENT = 2 * BIAS + 1 };

#define SIGN ((Bits)1 << (WIDTH - 1))
#define HIDDEN ((Bits)1 << FRACTION)
#define INFINITE ((Bits)TOP_EXPONENT << FRACTION)
#define QUIET (HIDDEN >> 1)
#define INLINE static inline __attribute__((always_inline))

unsigned __c62x_LMBD(unsigned bit, unsigned word) __attribute__((const));

INLINE int leading_zeros(Bits x)
{
    unsigned high = x >> (WIDTH - 32);
    return WIDTH == 32 || high ? __c62x_LMBD(1, high) : 32 + __c62x_LMBD(1, x);
}

INLINE int exponent_of(Bits x) { return (uint32_t)(x >> (WIDTH - 32)) << 1 >> (32 - SPARE); }

/* The significand of a normal number, with its leading one in the top bit. */
INLINE Bits significand_of(Bits x) { return x << SPARE | SIGN; }

/* The same for any finite number but zero; `*exponent` drops below 1 for a subnormal one. */
INLINE Bits normalised(Bits x, int *exponent)
{
    int shift = leading_zeros(x << SPARE), field = exponent_of(x);
    *exponent = field ? field : 1 - shift;
    return field ? significand_of(x) : x << SPARE << (shift & (WIDTH - 1));
}

/* Whatever is shifted out leaves a one in the lowest bit. */
INLINE Bits shift_sticky(Bits x, unsigned count)
{
    count = count < WIDTH - 1 ? count : WIDTH - 1;
    return x >> count | (x << 1 << (WIDTH - 1 - count) != 0);
}

/* `head` has the sign and one less than the exponent, to which the significand's leading one adds. */
INLINE Bits rounded(Bits head, Bits significand)
{
    unsigned rest = significand & ((1 << SPARE) - 1), odd = significand >> SPARE & 1;
    return head + (significand >> SPARE) + (rest + odd > 1 << (SPARE - 1));
}

/* For an exponent that may be out of range either way. */
INLINE Bits packed(Bits sign, int exponent, Bits significand)
{
    if (exponent >= TOP_EXPONENT) return sign | INFINITE;
    if (exponent < 1) return rounded(sign, shift_sticky(significand, 1 - exponent));
    return rounded(sign | (Bits)(exponent - 1) << FRACTION, significand);
}

INLINE Bits add(Bits a, Bits b)
{
    int swap = (a & ~SIGN) < (b & ~SIGN);
    Bits large = swap ? b : a, small = swap ? a : b, opposed = (a ^ b) & SIGN;
    int high = exponent_of(large), low = exponent_of(small);
    Bits x = (large & (HIDDEN - 1)) << (SPARE - 1), y = (small & (HIDDEN - 1)) << (SPARE - 1);
    if (high) x |= SIGN >> 1;
    if (low) y |= SIGN >> 1;
    else y <<= high != 0; /* A subnormal number has the scale of exponent 1. */
    y = shift_sticky(y, high - low);
    Bits sum = opposed ? x - y : x + y;
    int exponent = high | !high, shift = leading_zeros(sum | (exponent < WIDTH ? SIGN >> exponent : 1));
    Bits result = rounded((large & SIGN) | (Bits)(exponent - shift) << FRACTION, sum << shift);

    int special = high == TOP_EXPONENT, overflow = high == TOP_EXPONENT - 1 && sum & SIGN;
    Bits unusual = sum ? (large & SIGN) | INFINITE : a & b & SIGN;
    if (special) unusual = large << (SPARE + 1) || (opposed && low == TOP_EXPONENT) ? large | QUIET : large;
    return special | overflow | !sum ? unusual : result;
}

/* Of two normalised significands, the top bits of the product or the quotient, with a sticky lowest bit.
 * The leading one is in the top bit or the next: for a quotient, in the top bit if a >= b. */
INLINE Bits multiply_significands(Bits a, Bits b);
INLINE Bits divide_significands(Bits a, Bits b);

INLINE int is_normal(int exponent) { return (unsigned)exponent - 1 < TOP_EXPONENT - 1; }

INLINE Bits multiply(Bits a, Bits b)
{
    Bits sign = (a ^ b) & SIGN, x = a & ~SIGN, y = b & ~SIGN;
    int first = exponent_of(a), second = exponent_of(b), exponent = first + second - BIAS;
    if (__builtin_expect(is_normal(first) & is_normal(second) & ((unsigned)exponent - 1 < TOP_EXPONENT - 2), 1)) {
        Bits product = multiply_significands(significand_of(a), significand_of(b));
        Bits head = sign | (Bits)exponent << FRACTION;
        return product & SIGN ? rounded(head, product) : rounded(head - HIDDEN, product << 1);
    }
    if (first == TOP_EXPONENT || second == TOP_EXPONENT)
        return x > INFINITE ? a | QUIET : y > INFINITE ? b | QUIET : x && y ? sign | INFINITE : INFINITE | QUIET;
    if (!x || !y) return sign;
    Bits product = multiply_significands(normalised(a, &first), normalised(b, &second));
    int carry = product >> (WIDTH - 1);
    return packed(sign, first + second - BIAS + carry, product << !carry);
}

INLINE Bits divide(Bits a, Bits b)
{
    Bits sign = (a ^ b) & SIGN, x = a & ~SIGN, y = b & ~SIGN;
    int first = exponent_of(a), second = exponent_of(b);
    Bits top = significand_of(a), bottom = significand_of(b);
    if (__builtin_expect(!(is_normal(first) & is_normal(second)), 0)) {
        if (x > INFINITE || y > INFINITE) return (x > INFINITE ? a : b) | QUIET;
        if (x == y && (x == INFINITE || !x)) return INFINITE | QUIET;
        if (x == INFINITE || !y) return sign | INFINITE;
        if (y == INFINITE || !x) return sign;
        top = normalised(a, &first), bottom = normalised(b, &second);
    }
    int less = top < bottom;
    return packed(sign, first - second + BIAS - less, divide_significands(top, bottom) << less);
}

/* A magnitude whose top bit stands for 2 ** `scale`. */
INLINE Bits from_integer(Bits sign, Bits magnitude, int scale)
{
    int shift = leading_zeros(magnitude);
    Bits head = sign | (Bits)(BIAS - 1 + scale - shift) << FRACTION;
    return magnitude ? rounded(head, magnitude << (shift & (WIDTH - 1))) : 0;
}

/* Towards zero. C leaves the result open if it does not fit; here it saturates, as on ARM. */
#define TO_INTEGER(name, Result, Unsigned, is_signed) \
    Result name(Bits x) \
    { \
        enum { SIZE = 8 * sizeof(Result) }; \
        int exponent = exponent_of(x) - BIAS, negative = x >> (WIDTH - 1); \
        Unsigned top = (uint64_t)significand_of(x) << (64 - WIDTH) >> (64 - SIZE); \
        Unsigned magnitude = top >> ((SIZE - 1 - exponent) & (SIZE - 1)); \
        Unsigned limit = ((Unsigned)-1 >> is_signed) + negative; \
        if (exponent < 0 || (negative && !is_signed) || (x & ~SIGN) > INFINITE) return 0; \
        return exponent >= SIZE - is_signed ? limit : negative ? -magnitude : magnitude; \
    }
