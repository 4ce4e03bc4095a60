/* Provides: __aeabi_l2d __aeabi_ul2d __aeabi_l2f __aeabi_ul2f __aeabi_d2lz __aeabi_d2ulz __aeabi_f2lz __aeabi_f2ulz */
/* Between 64-bit integers and floats. These helpers pass floats in core registers. */
#include <stdint.h>

#define HELPER __attribute__((pcs("aapcs")))

HELPER double __aeabi_ul2d(uint64_t x) { return (uint32_t)(x >> 32) * 0x1p32 + (uint32_t)x; }
HELPER double __aeabi_l2d(int64_t x) { return (int32_t)(x >> 32) * 0x1p32 + (uint32_t)x; }

HELPER float __aeabi_ul2f(uint64_t x)
{
    /* Fold the bits that a double would round away into one, so that the value is rounded only once. */
    if (x >> 53 && (x & 0x7ff)) x = (x & ~(uint64_t)0x7ff) | 0x800;
    return __aeabi_ul2d(x);
}

HELPER float __aeabi_l2f(int64_t x) { return x < 0 ? -__aeabi_ul2f(-(uint64_t)x) : __aeabi_ul2f(x); }

HELPER uint64_t __aeabi_d2ulz(double x)
{
    uint32_t high = x * 0x1p-32;
    return (uint64_t)high << 32 | (uint32_t)(x - high * 0x1p32);
}

HELPER int64_t __aeabi_d2lz(double x) { return x < 0 ? -__aeabi_d2ulz(-x) : __aeabi_d2ulz(x); }
HELPER uint64_t __aeabi_f2ulz(float x) { return __aeabi_d2ulz(x); }
HELPER int64_t __aeabi_f2lz(float x) { return __aeabi_d2lz(x); }
