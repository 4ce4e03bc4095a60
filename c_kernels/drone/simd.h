/* Sixteen pixels at a time. Clang's vector types give the operators on every board; each operation
 * that needs a NEON instruction has its portable twin beside it. */
#ifndef DRONE_SIMD_H
#define DRONE_SIMD_H

#include <stdint.h>

typedef uint8_t Bytes __attribute__((vector_size(16)));
typedef int8_t Signed __attribute__((vector_size(16)));
typedef uint16_t Wide __attribute__((vector_size(32)));
typedef int16_t SignedWide __attribute__((vector_size(32)));
typedef int32_t Words __attribute__((vector_size(16)));
typedef uint32_t UnsignedWords __attribute__((vector_size(16)));
typedef Bytes UnalignedBytes __attribute__((aligned(1), may_alias));
typedef struct { Bytes red, green, blue; } Rgb;

#define INLINE static inline __attribute__((always_inline))
#define lower __builtin_elementwise_min
#define higher __builtin_elementwise_max
#define add_saturating __builtin_elementwise_add_sat
#define subtract_saturating __builtin_elementwise_sub_sat
#define widen(bytes) __builtin_convertvector(bytes, Wide)
#define narrow(wide) __builtin_convertvector(wide, Bytes)
#define evens(a, b) __builtin_shufflevector(a, b, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30)
#define odds(a, b) __builtin_shufflevector(a, b, 1, 3, 5, 7, 9, 11, 13, 15, 17, 19, 21, 23, 25, 27, 29, 31)

INLINE Bytes load(const void *from) { return *(const UnalignedBytes *)from; }
INLINE void store(void *to, Bytes value) { *(UnalignedBytes *)to = value; }
INLINE Bytes splat(uint8_t value) { return (Bytes){0} + value; }

/* A condition is 255 where it holds and 0 elsewhere. */
INLINE Bytes above(Bytes a, Bytes b) { return (Bytes)(a > b); }
INLINE Bytes is_zero(Bytes a) { return (Bytes)(a == 0); }
INLINE Bytes choose(Bytes condition, Bytes yes, Bytes no) { return (condition & yes) | (~condition & no); }
INLINE int32_t total(Words sums) { return __builtin_reduce_add(sums); }

#ifdef __ARM_NEON
#include <arm_neon.h>

INLINE Bytes difference(Bytes a, Bytes b) { return vabdq_u8(a, b); }
INLINE Bytes mean_up(Bytes a, Bytes b) { return vrhaddq_u8(a, b); }
INLINE Bytes mean_down(Bytes a, Bytes b) { return vhaddq_u8(a, b); }
INLINE Signed half_difference(Bytes a, Bytes b) { return (Signed)vhsubq_u8(a, b); }

INLINE int any(Bytes a)
{
    uint32x2_t halves = (uint32x2_t)vorr_u8(vget_low_u8(a), vget_high_u8(a));
    return vpmax_u32(halves, halves)[0] != 0;
}

INLINE Rgb load_rgb(const uint8_t *from)
{
    uint8x16x3_t planes = vld3q_u8(from);
    return (Rgb){planes.val[0], planes.val[1], planes.val[2]};
}

INLINE Bytes scale(Bytes a, uint8_t gain_128ths)
{
    uint8x8_t gain = vdup_n_u8(gain_128ths);
    return vcombine_u8(vqrshrn_n_u16(vmull_u8(vget_low_u8(a), gain), 7),
                       vqrshrn_n_u16(vmull_u8(vget_high_u8(a), gain), 7));
}

INLINE Words add_products(Words sums, Signed a, Signed b)
{
    int16x8_t pairs = vmlal_s8(vmull_s8(vget_low_s8(a), vget_low_s8(b)), vget_high_s8(a), vget_high_s8(b));
    return vpadalq_s16(sums, pairs);
}

INLINE Words totals(Words a, Words b, Words c, Words d)
{
    return vcombine_s32(
        vpadd_s32(vadd_s32(vget_low_s32(a), vget_high_s32(a)), vadd_s32(vget_low_s32(b), vget_high_s32(b))),
        vpadd_s32(vadd_s32(vget_low_s32(c), vget_high_s32(c)), vadd_s32(vget_low_s32(d), vget_high_s32(d))));
}

INLINE Words multiply_q31(Words a, Words b) { return vqrdmulhq_s32(a, b); }

#else

INLINE Bytes difference(Bytes a, Bytes b) { return higher(a, b) - lower(a, b); }
INLINE Bytes mean_up(Bytes a, Bytes b) { return narrow((widen(a) + widen(b) + 1) >> 1); }
INLINE Bytes mean_down(Bytes a, Bytes b) { return (a & b) + ((a ^ b) >> 1); }
INLINE Signed half_difference(Bytes a, Bytes b) { return (Signed)(mean_up(a, ~b) ^ 128); }
INLINE int any(Bytes a) { return __builtin_reduce_or((Words)a) != 0; }

INLINE Rgb load_rgb(const uint8_t *from)
{
    /* Four perfect shuffles of 48 bytes sort them by their place modulo 3. */
    Bytes a = load(from), b = load(from + 16), c = load(from + 32);
    for (int round = 0; round < 4; round++) {
        Bytes first = __builtin_shufflevector(a, b, 0, 24, 1, 25, 2, 26, 3, 27, 4, 28, 5, 29, 6, 30, 7, 31);
        Bytes second = __builtin_shufflevector(a, c, 8, 16, 9, 17, 10, 18, 11, 19, 12, 20, 13, 21, 14, 22, 15, 23);
        c = __builtin_shufflevector(b, c, 0, 24, 1, 25, 2, 26, 3, 27, 4, 28, 5, 29, 6, 30, 7, 31);
        a = first, b = second;
    }
    return (Rgb){a, b, c};
}

INLINE Bytes scale(Bytes a, uint8_t gain_128ths)
{
    return narrow(lower((widen(a) * (uint16_t)gain_128ths + 64) >> 7, (Wide){0} + 255));
}

/* Adds the 16 products to the four sums, of which only the total has a meaning. Either a or b
 * must stay clear of -128, since NEON adds pairs of products in 16 bits. */
INLINE Words add_products(Words sums, Signed a, Signed b)
{
    typedef int16_t Shorts __attribute__((vector_size(16)));
    Shorts x = (Shorts)a, y = (Shorts)b;
    Words pairs = (Words)((x >> 8) * (y >> 8) + (x << 8 >> 8) * (y << 8 >> 8));
    return sums + (pairs >> 16) + (pairs << 16 >> 16);
}

INLINE Words totals(Words a, Words b, Words c, Words d)
{
    return (Words){total(a), total(b), total(c), total(d)};
}

INLINE Words multiply_q31(Words a, Words b)
{
    for (int lane = 0; lane < 4; lane++)
        a[lane] = (int32_t)(((int64_t)a[lane] * b[lane] + (1 << 30)) >> 31);
    return a;
}

#endif

INLINE Bytes brightness(Rgb pixel) { return mean_up(pixel.green, mean_down(pixel.red, pixel.blue)); }

#endif
