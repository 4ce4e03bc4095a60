/* Provides: __c6xabi_addd __c6xabi_subd __c6xabi_mpyd __c6xabi_divd */
#define DOUBLE
#include "ieee.h"

INLINE Bits multiply_significands(Bits a, Bits b)
{
    uint32_t a_high = a >> 32, b_high = b >> 32, a_low = a, b_low = b;
    Bits low = (Bits)a_low * b_low;
    Bits first = (Bits)a_high * b_low + (low >> 32), second = (Bits)a_low * b_high + (uint32_t)first;
    return ((Bits)a_high * b_high + (first >> 32) + (second >> 32)) | ((uint32_t)(second | low) != 0);
}

/* Long division by digits of 11 bits. Each is estimated from a 16-bit reciprocal and may be one too small,
 * so the remainder stays below twice the divisor and the next digit makes up for it. */
INLINE Bits divide_significands(Bits a, Bits b)
{
    Bits remainder = a >> SPARE, divisor = b >> SPARE, quotient = 0;
    uint16_t reciprocal = 0x7FFFFFFFu / ((uint32_t)(b >> 48) + 1);
#pragma clang loop unroll(full)
    for (int step = 0; step < 5; step++) {
        uint32_t digit = (uint32_t)(uint16_t)(remainder >> 38) * reciprocal >> 19;
        remainder = (remainder << 11) - digit * divisor;
        quotient = (quotient << 11) + digit;
    }
    if (remainder >= divisor) remainder -= divisor, quotient++;
    return quotient << 8 | (remainder != 0);
}

Bits __c6xabi_addd(Bits a, Bits b) { return add(a, b); }
Bits __c6xabi_subd(Bits a, Bits b) { return add(a, b ^ SIGN); }
Bits __c6xabi_mpyd(Bits a, Bits b) { return multiply(a, b); }
Bits __c6xabi_divd(Bits a, Bits b) { return divide(a, b); }
