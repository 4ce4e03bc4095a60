/* Filters and correlations in Q1.15, in plain C. */
#include "promises.h"

/* x holds n + taps - 1 samples. */
void fir(const int16_t *restrict x, const int16_t *restrict h, int16_t *restrict out, int taps, int n)
{
    ALIGNED(x), ALIGNED(h), ALIGNED(out);
    COUNT(taps, 8, 4);
    COUNT(n, 4, 4);
    for (int i = 0; i < n; i++) {
        int32_t sum = 0;
        for (int j = 0; j < taps; j++) sum += x[i + j] * h[j];
        out[i] = sum >> 15;
    }
}

/* For any number of taps and outputs. */
void fir_general(const int16_t *restrict x, const int16_t *restrict h, int16_t *restrict out, int taps, int n)
{
    ALIGNED(x), ALIGNED(h), ALIGNED(out);
    PROMISE(taps >= 5);
    for (int i = 0; i < n; i++) {
        int32_t sum = 0;
        for (int j = 0; j < taps; j++) sum += x[i + j] * h[j];
        out[i] = sum >> 15;
    }
}

/* A filter of 2 * half + 1 taps, of which h holds the first half + 1. */
void fir_symmetric(const int16_t *restrict x, const int16_t *restrict h, int16_t *restrict out, int half, int n)
{
    ALIGNED(x), ALIGNED(h), ALIGNED(out);
    COUNT(half, 8, 8);
    COUNT(n, 4, 4);
    for (int i = 0; i < n; i++) {
        int32_t sum = 1 << 14;
        for (int j = 0; j < half; j++) sum += (int16_t)(x[i + j] + x[i + 2 * half - j]) * h[j];
        out[i] = (sum + x[i + half] * h[half]) >> 15;
    }
}

/* Real and imaginary parts alternate. */
void fir_complex(const int16_t *restrict x, const int16_t *restrict h, int16_t *restrict out, int taps, int n)
{
    ALIGNED(x), ALIGNED(h), ALIGNED(out);
    COUNT(taps, 4, 2);
    COUNT(n, 4, 4);
    for (int i = 0; i < n; i++) {
        int32_t real = 0, imaginary = 0;
        for (int j = 0; j < taps; j++) {
            const int16_t *sample = x + 2 * (i + taps - 1 - j);
            real += h[2 * j] * sample[0] - h[2 * j + 1] * sample[1];
            imaginary += h[2 * j] * sample[1] + h[2 * j + 1] * sample[0];
        }
        out[2 * i] = real >> 15;
        out[2 * i + 1] = imaginary >> 15;
    }
}

/* Adapts h to the last error, and returns the next output. x holds taps + 1 samples. */
int32_t fir_adaptive(int16_t *restrict h, const int16_t *restrict x, int16_t error, int taps)
{
    ALIGNED(x), ALIGNED(h);
    COUNT(taps, 16, 4);
    int32_t sum = 0;
    for (int i = 0; i < taps; i++) {
        h[i] += x[i] * error >> 15;
        sum += x[i + 1] * h[i];
    }
    return sum;
}

/* x holds `lags` earlier samples, then n. */
void autocorrelation(const int16_t *restrict x, int16_t *restrict out, int n, int lags)
{
    ALIGNED(x), ALIGNED(out);
    COUNT(n, 8, 8);
    COUNT(lags, 4, 4);
    for (int i = 0; i < lags; i++) {
        int32_t sum = 0;
        for (int k = lags; k < n + lags; k++) sum += x[k] * x[k - i];
        out[i] = sum >> 15;
    }
}

/* Five forward and four feedback taps. x and y begin with four earlier samples. */
void iir(const int16_t *restrict x, int16_t *restrict y, const int16_t *restrict b, const int16_t *restrict a, int n)
{
    ALIGNED(x), ALIGNED(y), ALIGNED(a), ALIGNED(b);
    COUNT(n, 8, 4);
    for (int i = 0; i < n; i++) {
        int32_t sum = b[0] * x[i + 4];
        for (int j = 1; j <= 4; j++) sum += b[j] * x[i + 4 - j] - a[j] * y[i + 4 - j];
        y[i + 4] = sum >> 15;
    }
}

/* An all-pole lattice with reflection coefficients k. `state` holds stages + 1 values. */
void iir_lattice(const int16_t *restrict x, const int16_t *restrict k, int32_t *restrict state, int16_t *restrict out,
                 int stages, int n)
{
    ALIGNED(x), ALIGNED(k), ALIGNED(state), ALIGNED(out);
    COUNT(stages, 4, 2);
    PROMISE(n >= 1);
    for (int j = 0; j < n; j++) {
        int32_t forward = x[j] * 32768;
        for (int i = stages - 1; i >= 0; i--) {
            forward -= (int16_t)(state[i] >> 15) * k[i];
            state[i + 1] = state[i] + (int16_t)(forward >> 15) * k[i];
        }
        state[0] = forward;
        out[j] = forward >> 15;
    }
}
