/* Provides: __c6xabi_fixfi __c6xabi_fixfu __c6xabi_fixflli __c6xabi_fixfull __c6xabi_cvtdf */
/* Provides: __c6xabi_fltif __c6xabi_fltuf __c6xabi_fltllif __c6xabi_fltullf */
#include "ieee.h"

TO_INTEGER(__c6xabi_fixfi, int32_t, uint32_t, 1)
TO_INTEGER(__c6xabi_fixfu, uint32_t, uint32_t, 0)
TO_INTEGER(__c6xabi_fixflli, int64_t, uint64_t, 1)
TO_INTEGER(__c6xabi_fixfull, uint64_t, uint64_t, 0)

Bits __c6xabi_fltif(int32_t x) { return from_integer(x & SIGN, x < 0 ? -(Bits)x : x, 31); }
Bits __c6xabi_fltuf(uint32_t x) { return from_integer(0, x, 31); }

INLINE Bits from_wide(Bits sign, uint64_t magnitude)
{
    int shift = __builtin_clzll(magnitude | 1);
    magnitude <<= shift;
    return from_integer(sign, magnitude >> 32 | ((uint32_t)magnitude != 0), 63 - shift);
}

Bits __c6xabi_fltllif(int64_t x) { return from_wide(x >> 32 & SIGN, x < 0 ? -(uint64_t)x : x); }
Bits __c6xabi_fltullf(uint64_t x) { return from_wide(0, x); }

Bits __c6xabi_cvtdf(uint64_t x)
{
    Bits sign = x >> 32 & SIGN, significand = x >> 21 | SIGN | ((uint32_t)x << 11 != 0);
    int exponent = x >> 52 & 0x7FF;
    if (exponent == 0x7FF && x << 12) return sign | INFINITE | QUIET | significand >> SPARE;
    return packed(sign, exponent - 1023 + BIAS, significand);
}
