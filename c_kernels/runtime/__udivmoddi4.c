/* Provides: __divmoddi4 */
/* 64-bit division for 32-bit cores, by shifting and subtracting. Dividing by zero gives 0. */
#include <stdint.h>

uint64_t __udivmoddi4(uint64_t dividend, uint64_t divisor, uint64_t *remainder)
{
    uint64_t quotient = 0;
    if (divisor && dividend >= divisor) {
        if (dividend >> 32 == 0) {
            quotient = (uint32_t)dividend / (uint32_t)divisor;
            dividend = (uint32_t)dividend - (uint32_t)quotient * (uint32_t)divisor;
        } else {
            int shift = __builtin_clzll(divisor) - __builtin_clzll(dividend);
            for (divisor <<= shift; shift >= 0; shift--, divisor >>= 1) {
                quotient <<= 1;
                if (dividend >= divisor) dividend -= divisor, quotient |= 1;
            }
        }
    }
    *remainder = dividend;
    return quotient;
}

int64_t __divmoddi4(int64_t dividend, int64_t divisor, int64_t *remainder)
{
    uint64_t rest, top = dividend, bottom = divisor;
    uint64_t quotient = __udivmoddi4(dividend < 0 ? -top : top, divisor < 0 ? -bottom : bottom, &rest);
    *remainder = dividend < 0 ? -rest : rest;
    return (dividend < 0) != (divisor < 0) ? -quotient : quotient;
}
