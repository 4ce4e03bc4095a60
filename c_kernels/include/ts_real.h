/* One source for two builds: `real` is a float, or Q16.16 when FIXED_POINT is defined.
 *
 * Reals add, subtract and compare as they are, and multiply or divide by integers as they are.
 */
#ifndef TS_REAL_H
#define TS_REAL_H

#include <ts_fixed.h>

#ifdef FIXED_POINT

typedef int32_t real;
#define REAL(constant) ((real)((constant) * 65536.0 + 0.5))

TS_INLINE real real_of(int32_t whole) { return whole * 65536; }
TS_INLINE int32_t real_floor(real x) { return x >> 16; }
TS_INLINE real real_mul(real a, real b) { return (real)((int64_t)a * b >> 16); }

/* Of two integers or two reals, in one 32-bit division. The divisor is positive. */
TS_INLINE real real_ratio(int32_t top, int32_t bottom)
{
    int room = __builtin_clz((uint32_t)(top < 0 ? -top : top) | 0x4000) - 1;
    bottom >>= 16 - room;
    return top * (1 << room) / (bottom ? bottom : 1);
}

/* The square root of an integer below 2^24, to 1/16. */
TS_INLINE real real_root(int32_t whole) { return ts_sqrt((uint32_t)whole << 8) << 12; }

#else

#include <math.h>

typedef float real;
#define REAL(constant) ((real)(constant))

TS_INLINE real real_of(int32_t whole) { return (real)whole; }
TS_INLINE int32_t real_floor(real x) { return (int32_t)x - (x < (real)(int32_t)x); }
TS_INLINE real real_mul(real a, real b) { return a * b; }
TS_INLINE real real_ratio(real top, real bottom) { return top / bottom; }
TS_INLINE real real_root(int32_t whole) { return sqrtf((real)whole); }

#endif

TS_INLINE int32_t real_round(real x) { return real_floor(x + REAL(0.5)); }
TS_INLINE real real_abs(real x) { return x < 0 ? -x : x; }

#endif
