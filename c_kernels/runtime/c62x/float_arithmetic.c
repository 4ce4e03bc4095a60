/* Provides: __c6xabi_addf __c6xabi_subf __c6xabi_mpyf __c6xabi_divf */
#include "ieee.h"

unsigned __c62x_SUBC(unsigned remainder, unsigned divisor) __attribute__((const));

/* Each significand is a halfword and a byte. */
INLINE Bits multiply_significands(Bits a, Bits b)
{
    unsigned a_high = a >> 16, b_high = b >> 16, a_low = a >> 8 & 255, b_low = b >> 8 & 255;
    unsigned low = a_low * b_low, middle = a_high * b_low + a_low * b_high + (low >> 8);
    return (a_high * b_high + (middle >> 8)) | ((middle | low) << 24 != 0);
}

/* Below the 25 bits of the remainder there is room for seven bits of the quotient at a time. */
INLINE Bits divide_significands(Bits a, Bits b)
{
    Bits quotient = 0, remainder = a >> 1;
#pragma clang loop unroll(full)
    for (int group = 0; group < 4; group++) {
#pragma clang loop unroll(full)
        for (int step = 0; step < 7; step++) remainder = __c62x_SUBC(remainder, b >> 1);
        quotient = quotient << 7 | (remainder & 127);
        remainder &= ~127;
    }
    return quotient << 4 | (remainder != 0);
}

Bits __c6xabi_addf(Bits a, Bits b) { return add(a, b); }
Bits __c6xabi_subf(Bits a, Bits b) { return add(a, b ^ SIGN); }
Bits __c6xabi_mpyf(Bits a, Bits b) { return multiply(a, b); }
Bits __c6xabi_divf(Bits a, Bits b) { return divide(a, b); }
