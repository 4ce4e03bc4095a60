/* Provides: __c6xabi_fixdi __c6xabi_fixdu __c6xabi_fixdlli __c6xabi_fixdull __c6xabi_cvtfd */
/* Provides: __c6xabi_fltid __c6xabi_fltud __c6xabi_fltllid __c6xabi_fltulld */
#define DOUBLE
#include "ieee.h"

TO_INTEGER(__c6xabi_fixdi, int32_t, uint32_t, 1)
TO_INTEGER(__c6xabi_fixdu, uint32_t, uint32_t, 0)
TO_INTEGER(__c6xabi_fixdlli, int64_t, uint64_t, 1)
TO_INTEGER(__c6xabi_fixdull, uint64_t, uint64_t, 0)

/* A word always fits, so nothing is rounded. */
INLINE Bits from_word(Bits sign, uint32_t magnitude, int scale)
{
    int shift = __c62x_LMBD(1, magnitude);
    Bits head = (Bits)(BIAS - 1 + scale - shift) << FRACTION;
    return sign | (magnitude ? head + ((Bits)(magnitude << (shift & 31)) << 21) : 0);
}

Bits __c6xabi_fltid(int32_t x) { return from_word(x & SIGN, x < 0 ? -(uint32_t)x : x, 31); }
Bits __c6xabi_fltud(uint32_t x) { return from_word(0, x, 31); }
Bits __c6xabi_fltllid(int64_t x) { return from_integer(x & SIGN, x < 0 ? -(Bits)x : x, 63); }
Bits __c6xabi_fltulld(uint64_t x) { return from_integer(0, x, 63); }

Bits __c6xabi_cvtfd(uint32_t x)
{
    Bits sign = (Bits)x << 32 & SIGN;
    uint32_t exponent = x >> 23 & 255, fraction = x << 9 >> 1;
    if (exponent == 255) return sign | INFINITE | (Bits)fraction << 21 | (fraction ? QUIET : 0);
    return from_word(sign, exponent ? fraction | 1u << 31 : fraction << 1, exponent - 127);
}
