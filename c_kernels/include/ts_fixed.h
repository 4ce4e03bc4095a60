/* Fixed-point building blocks, with the same results on every board.
 *
 * The scalar functions have no tables and no calls, and multiply only 16 bits by 16, so loops around them
 * pipeline on the C62x. Qm.n counts the sign bit in m. tests/fixed/test_blocks.py measures each bound.
 */
#ifndef TS_FIXED_H
#define TS_FIXED_H

#include <stdint.h>

#define TS_INLINE static inline __attribute__((always_inline, unused))

/* `target-sim compare` defines this to count saturations at the caller's line. */
#ifndef TS_SATURATED
#define TS_SATURATED(happened) ((void)0)
#endif

/* x limited to low..high. */
TS_INLINE int32_t ts_clamp(int32_t x, int32_t low, int32_t high)
{
    TS_SATURATED(x < low || x > high);
    x = x < low ? low : x;
    return x > high ? high : x;
}

TS_INLINE int16_t ts_sat16(int32_t x) { return (int16_t)ts_clamp(x, INT16_MIN, INT16_MAX); }

/* x / 2^shift to nearest, ties upward, for a shift of 0 to 31. It cannot overflow. */
TS_INLINE int32_t ts_round_shift(int32_t x, int shift)
{
    return (x >> shift) + (int32_t)((((uint32_t)x << 1) >> shift) & 1);
}

/* x with `from` fraction bits brought to `to`, rounded. The result must fit. */
TS_INLINE int32_t ts_rescale(int32_t x, int from, int to)
{
    return from > to ? ts_round_shift(x, from - to) : x * (1 << (to - from));
}

/* Q1.15 times Q1.15, rounded and saturated. Error: 0.5 LSB. */
TS_INLINE int16_t ts_mul_q15(int16_t a, int16_t b) { return ts_sat16((a * b + 0x4000) >> 15); }

/* The low halves of a and b multiplied, unsigned. */
TS_INLINE uint32_t ts_mulu16(uint32_t a, uint32_t b) { return (a & 0xffff) * (b & 0xffff); }

/* a * b / 2^16, rounded. Error: 0.5 LSB. */
TS_INLINE int32_t ts_mul32x16(int32_t a, int16_t b)
{
    return (a >> 16) * b + (((a & 0xffff) * b + 0x8000) >> 16);
}

TS_INLINE uint32_t ts_mulu32x16(uint32_t a, uint16_t b)
{
    return ts_mulu16(a >> 16, b) + ((ts_mulu16(a, b) + 0x8000) >> 16);
}

/* 2^-f as UQ1.31, where f is the fraction of a UQ16.16 number: a minimax quartic. */
TS_INLINE uint32_t ts_exp2_mantissa(uint32_t f)
{
    uint32_t t = 55961 - (ts_mulu16(f, 7242) >> 16); /* 20 fraction bits */
    t = 62794 - (ts_mulu16(f, t) >> 18);             /* 18 */
    t = 45422 - ((ts_mulu16(f, t) + 0x20000) >> 18); /* 16 */
    return 0x80000000u - (ts_mulu16(f, t) >> 1);
}

/* 2^-x, from UQ16.16 to Q1.15; 1 becomes 32767. Error: 1.1 LSB. */
TS_INLINE int16_t ts_exp2_neg(uint32_t x)
{
    uint32_t whole = x >> 16 > 16 ? 16 : x >> 16;
    uint32_t y = ((ts_exp2_mantissa(x) >> (15 + whole)) + 1) >> 1;
    return (int16_t)(x >> 16 > 15 ? 0 : y - (y >> 15));
}

/* x log2(e) in UQ16.16, with x first limited to 16. */
TS_INLINE uint32_t ts_times_log2e(uint32_t x)
{
    x = x > 0x100000 ? 0x100000 : x;
    return x + ts_mulu32x16(x, 29012) + (x >> 17);
}

/* e^-x, from UQ16.16 to Q1.15; 1 becomes 32767. This is the Gaussian kernel's exponential. Error: 1.1 LSB. */
TS_INLINE int16_t ts_exp_neg(uint32_t x) { return ts_exp2_neg(ts_times_log2e(x)); }

/* e^x in Q16.16, saturating above x = 10.397. Error: 0.5 LSB plus 5e-5 of the result. */
TS_INLINE int32_t ts_exp(int32_t x)
{
    int32_t power = (int32_t)ts_times_log2e(x < 0 ? -(uint32_t)x : (uint32_t)x);
    int32_t below = 0xf0000 + (x < 0 ? power : -power); /* the result is 2^(15 - below) */
    int32_t whole = ((below < 0 ? 0 : below) >> 16) & 31;
    uint32_t y = ts_exp2_mantissa((uint32_t)below);
    y = (y >> whole) + (((y << 1) >> whole) & 1);
    TS_SATURATED(below <= 0);
    return below <= 0 ? INT32_MAX : below >> 16 > 31 ? 0 : (int32_t)y;
}

/* 2^62 / m for m of 2^31 or more: a quadratic, then two Newton steps. Error: 7e-8 of the result. */
TS_INLINE uint32_t ts_recip_mantissa(uint32_t m)
{
    uint32_t d = m >> 16;
    uint32_t r = 69508 - (ts_mulu16(d, 47663 - (ts_mulu16(d, 21183) >> 16)) >> 15); /* UQ2.14 */
    r = (ts_mulu16(r, -ts_mulu16(d, r) >> 15) >> 14) - 3; /* UQ1.15, kept below the true value */
    uint32_t residual = 0x80000000u - ts_mulu32x16(m, (uint16_t)r);
    return (r << 15) + (ts_mulu16(r, residual >> 3) >> 13);
}

/* 2^bits / x for bits of 0 to 62, saturating, as when x is 0. With bits = 32 it takes Q16.16 to Q16.16.
 * Error: 0.5 LSB plus 7e-8 of the result. */
TS_INLINE int32_t ts_recip(uint32_t x, int bits)
{
    int zeros = __builtin_clz(x | 1);
    int shift = 62 - zeros - bits;
    uint32_t y = ts_recip_mantissa((x | (x == 0)) << zeros);
    y = (y >> (shift & 31)) + (((y << 1) >> (shift & 31)) & 1);
    int over = x == 0 || shift < 0 || y > INT32_MAX;
    TS_SATURATED(over);
    return over ? INT32_MAX : shift > 31 ? 0 : (int32_t)y;
}

/* The square root rounded down, exactly. The result has half the fraction bits of x. */
TS_INLINE uint16_t ts_sqrt(uint32_t x)
{
    uint32_t root = 0;
    for (int shift = 30; shift >= 0; shift -= 2) {
        uint32_t trial = root + (1u << shift);
        root >>= 1;
        if (x >= trial) {
            x -= trial;
            root += 1u << shift;
        }
    }
    return (uint16_t)root;
}

/* 1 / (1 + e^-x), from Q16.16 to Q1.15; 1 becomes 32767. Error: 0.75 LSB. */
TS_INLINE int16_t ts_sigmoid(int32_t x)
{
    uint32_t power = ts_times_log2e(x < 0 ? -(uint32_t)x : (uint32_t)x);
    uint32_t sum = 0x7fffffffu + ((ts_exp2_mantissa(power) >> (power >> 16)) | 1) - (power == 0);
    uint32_t y = (ts_recip_mantissa(sum) + 0x8000) >> 16;
    y = x < 0 ? 32768 - y : y;
    return (int16_t)(y - (y >> 15));
}

/* The inner product, exact while it fits in 32 bits; `target-sim compare` counts the times it does not. */
TS_INLINE int32_t ts_dot(const int16_t *a, const int16_t *b, int n)
{
    int32_t sum = 0;
    for (int i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

/* The inner product, always exact. */
TS_INLINE int64_t ts_dot_wide(const int16_t *a, const int16_t *b, int n)
{
    int64_t sum = 0;
    for (int i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}

/* c = a times the transpose of b, divided by 2^shift, rounded and saturated. Rows are contiguous: a is
 * rows x inner, b is columns x inner and c is rows x columns. Error: 0.5 LSB while ts_dot is exact. */
TS_INLINE void ts_matmul(const int16_t *a, const int16_t *b, int16_t *restrict c, int rows, int inner,
                         int columns, int shift)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++)
            c[i * columns + j] = ts_sat16(ts_round_shift(ts_dot(a + i * inner, b + j * inner, inner), shift));
}

/* y[i] = the sum of h[k] x[i + taps - 1 - k], divided by 2^shift, rounded and saturated. x starts with
 * taps - 1 samples of history, as for NumPy's "valid" convolution. Error: 0.5 LSB while sums fit in 32 bits. */
TS_INLINE void ts_fir(const int16_t *x, const int16_t *h, int16_t *restrict y, int count, int taps, int shift)
{
    for (int i = 0; i < count; i++) {
        int32_t sum = 0;
        for (int k = 0; k < taps; k++)
            sum += h[k] * x[i + taps - 1 - k];
        y[i] = ts_sat16(ts_round_shift(sum, shift));
    }
}

#endif
