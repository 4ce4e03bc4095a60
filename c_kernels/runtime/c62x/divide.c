/* Provides: __c6xabi_divi __c6xabi_divu __c6xabi_remi __c6xabi_remu */
/* 32-bit division, a SUBC for each bit of the quotient. Dividing by zero gives 0, as on the XU4. */
#include <stdint.h>

unsigned __c62x_LMBD(unsigned bit, unsigned word) __attribute__((const));
unsigned __c62x_SUBC(unsigned remainder, unsigned divisor) __attribute__((const));

typedef struct { uint32_t quotient, remainder; } Division;

#define STEP (rest = __c62x_SUBC(rest, half))

static inline __attribute__((always_inline)) Division divide(uint32_t dividend, uint32_t divisor)
{
    int steps = __c62x_LMBD(1, divisor) - __c62x_LMBD(1, dividend);
    if (steps < 0 || !divisor) steps = 0;
    /* The first bit is found apart, since SUBC's shift would lose the top bit of the remainder. */
    uint32_t aligned = divisor << steps, half = aligned >> 1, first = dividend >= aligned && divisor;
    uint32_t rest = first ? dividend - aligned : dividend;
    if (steps & 1) STEP;
    if (steps & 2) STEP, STEP;
    if (steps & 4) STEP, STEP, STEP, STEP;
#pragma clang loop unroll(disable)
    for (int left = steps; left >= 8; left -= 8) STEP, STEP, STEP, STEP, STEP, STEP, STEP, STEP;
    return (Division){first << steps | (rest & ((1u << steps) - 1)), rest >> steps};
}

static inline uint32_t magnitude(int32_t x) { return x < 0 ? -(uint32_t)x : x; }

uint32_t __c6xabi_divu(uint32_t a, uint32_t b) { return divide(a, b).quotient; }
uint32_t __c6xabi_remu(uint32_t a, uint32_t b) { return divide(a, b).remainder; }

int32_t __c6xabi_divi(int32_t a, int32_t b)
{
    uint32_t quotient = divide(magnitude(a), magnitude(b)).quotient;
    return (a ^ b) < 0 ? -quotient : quotient;
}

int32_t __c6xabi_remi(int32_t a, int32_t b)
{
    uint32_t remainder = divide(magnitude(a), magnitude(b)).remainder;
    return a < 0 ? -remainder : remainder;
}
