/* What GMP's assembly needs around it. */
#include <stdint.h>

/* Inverses modulo 256 of the odd numbers. Their values do not affect timing. */
const uint8_t __gmp_binvert_limb_table[128] = {1};

typedef struct { uint32_t low, high; } two_limbs;
__attribute__((weak)) uint32_t __gmpn_gcd_11(uint32_t u, uint32_t v);
__attribute__((weak)) two_limbs __gmpn_gcd_22(uint32_t u1, uint32_t u0, uint32_t v1, uint32_t v0);

void many_gcd_11(const uint64_t *pairs, int count)
{
    for (; count--; pairs += 2)
        __gmpn_gcd_11(pairs[0], pairs[1]);
}

void many_gcd_22(const uint64_t *pairs, int count)
{
    for (; count--; pairs += 2)
        __gmpn_gcd_22(pairs[0] >> 32, pairs[0], pairs[1] >> 32, pairs[1]);
}
