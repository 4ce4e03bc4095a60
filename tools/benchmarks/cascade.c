/* Four biquads in a row, in float and in fixed point. c holds b0, b1, b2, a1 and a2 for each. */
#include <stdint.h>

#define SECTIONS 4

void cascade(const float *c, const float *x, float *y, int n)
{
    float z[SECTIONS][2] = {{0}};
    for (int i = 0; i < n; i++) {
        float v = x[i];
        for (int k = 0; k < SECTIONS; k++) {
            const float *s = c + 5 * k;
            float out = s[0] * v + z[k][0];
            z[k][0] = s[1] * v - s[3] * out + z[k][1];
            z[k][1] = s[2] * v - s[4] * out;
            v = out;
        }
        y[i] = v;
    }
}

/* c is Q2.14, and x and y are Q1.15. One section at a time, so that its state stays in registers. */
void cascade_q15(const int16_t *restrict c, const int16_t *x, int16_t *y, int n)
{
    for (int k = 0; k < SECTIONS; k++, c += 5, x = y) {
        int32_t z1 = 0, z2 = 0;
        for (int i = 0; i < n; i++) {
            int16_t v = x[i], out = (c[0] * v + z1 + 0x2000) >> 14;
            z1 = c[1] * v - c[3] * out + z2;
            z2 = c[2] * v - c[4] * out;
            y[i] = out;
        }
    }
}
