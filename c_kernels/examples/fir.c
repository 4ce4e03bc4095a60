/* A 32-tap FIR filter in Q1.15. x holds n + 31 samples. */
#include <stdint.h>

#ifndef TAPS
#define TAPS 32
#endif

void fir(const int16_t *restrict x, const int16_t *restrict h, int16_t *restrict y, int n)
{
    for (int i = 0; i < n; i++) {
        int32_t sum = 0;
        for (int k = 0; k < TAPS; k++)
            sum += x[i + k] * h[k];
        y[i] = sum >> 15;
    }
}
