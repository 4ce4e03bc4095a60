/* One kernel of each character, for timing the XU4 model itself. */
#include <arm_neon.h>
#include <stdint.h>

/* Table-driven CRC: loads that depend on each other. */
uint32_t scalar(const uint8_t *data, const uint32_t *table, int size)
{
    uint32_t crc = ~0u, sum = 0;
    for (int i = 0; i < size; i++) {
        crc = table[(crc ^ data[i]) & 255] ^ crc >> 8;
        sum += (crc >> 7) * (i | 1);
    }
    return crc ^ sum;
}

/* An 8-tap FIR on 16-bit samples. */
void neon(const int16_t *x, const int16_t *taps, int16_t *y, int size)
{
    for (int i = 0; i + 16 <= size; i += 8) {
        int32x4_t low = vdupq_n_s32(0), high = low;
        for (int tap = 0; tap < 8; tap++) {
            int16x8_t samples = vld1q_s16(x + i + tap);
            low = vmlal_n_s16(low, vget_low_s16(samples), taps[tap]);
            high = vmlal_n_s16(high, vget_high_s16(samples), taps[tap]);
        }
        vst1q_s16(y + i, vcombine_s16(vqrshrn_n_s32(low, 15), vqrshrn_n_s32(high, 15)));
    }
}

/* A biquad filter. */
void floating(const float *x, float *y, int size)
{
    float first = 0, second = 0;
    for (int i = 0; i < size; i++) {
        float out = 0.2f * x[i] + first;
        first = 0.4f * x[i] + 0.37f * out + second;
        second = 0.21f * x[i] - 0.19f * out;
        y[i] = out;
    }
}

/* Insertion sorts of 16 values at a time: short blocks, and branches that depend on the data. */
void branchy(const uint8_t *x, uint8_t *y, int size)
{
    for (int start = 0; start + 16 <= size; start += 16)
        for (int i = start; i < start + 16; i++) {
            int at = i;
            for (; at > start && y[at - 1] > x[i]; at--)
                y[at] = y[at - 1];
            y[at] = x[i];
        }
}
