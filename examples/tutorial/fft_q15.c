/* fft.c in fixed point: z is Q1.15 and w is Q2.14. Each point's magnitude must be below 1. */
#include <stdint.h>

static inline void butterfly(int16_t *a, int16_t *b, const int16_t *w)
{
    int re = (b[0] * w[0] - b[1] * w[1] + 0x2000) >> 14, im = (b[0] * w[1] + b[1] * w[0] + 0x2000) >> 14;
    int x = a[0] + 1, y = a[1] + 1;
    b[0] = (x - re) >> 1;
    b[1] = (y - im) >> 1;
    a[0] = (x + re) >> 1;
    a[1] = (y + im) >> 1;
}

/* The float kernel, line for line. */
void fft_q15(int16_t *z, const int16_t *w, int n)
{
    for (int half = 1, step = n / 2; half < n; half *= 2, step /= 2)
        for (int group = 0; group < n; group += 2 * half)
            for (int k = 0; k < half; k++)
                butterfly(z + 2 * (group + k), z + 2 * (group + k + half), w + 2 * k * step);
}

/* No butterfly of a stage touches another's points, so `restrict` is true here. */
static void butterflies(int16_t *restrict a, int16_t *restrict b, int stride, const int16_t *restrict w,
                        int step, int count)
{
    for (; count > 0; count--, a += 2 * stride, b += 2 * stride, w += 2 * step)
        butterfly(a, b, w);
}

/* The same butterflies, with the longer of the two loops inside. */
void fft_fast(int16_t *z, const int16_t *w, int n)
{
    for (int half = 1, step = n / 2; half < n; half *= 2, step /= 2)
        if (half < step)
            for (int k = 0; k < half; k++)
                butterflies(z + 2 * k, z + 2 * (k + half), 2 * half, w + 2 * k * step, 0, step);
        else
            for (int group = 0; group < n; group += 2 * half)
                butterflies(z + 2 * group, z + 2 * (group + half), 1, w, step, half);
}
