/* Clang recognises some bit-by-bit CRC loops as this product, which its Hexagon target has an instruction for. */
#include <stdint.h>

uint64_t __ts_carryless_multiply(uint32_t a, uint32_t b)
{
    uint64_t product = 0;
    for (uint64_t shifted = a; b; b >>= 1, shifted <<= 1)
        if (b & 1) product ^= shifted;
    return product;
}
