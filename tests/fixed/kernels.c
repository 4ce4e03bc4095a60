/* Kernels for the tests of `compare`. A comment names each line at which something must be counted. */
#include <ts_fixed.h>

#define MIN(a, b) ((a) < (b) ? (a) : (b))
#define MAX(a, b) ((a) > (b) ? (a) : (b))

void gain(const float *x, float g, float *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = g * x[i];
}

void gain_by_header(const int16_t *x, int16_t g, int16_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = ts_sat16(ts_round_shift(g * x[i], 12)); /* header */
}

void gain_by_intrinsic(const int16_t *x, int16_t g, int16_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = _sshl(g * x[i], 4) >> 16; /* intrinsic */
}

void gain_by_if(const int16_t *x, int16_t g, int16_t *y, int n)
{
    for (int i = 0; i < n; i++) {
        int product = g * x[i] >> 12;
        if (product >= 32767) product = 32767; else if (product < -32768) product = -32768; /* if */
        y[i] = product;
    }
}

void gain_by_macro(const int16_t *x, int16_t g, int16_t *y, int n)
{
    for (int i = 0; i < n; i++) {
        int product = MAX(g * x[i] >> 12, INT16_MIN); y[i] = MIN(product, INT16_MAX); /* macro */
    }
}

void gain_by_cast(const int16_t *x, int16_t g, int16_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = (int16_t)(g * x[i] >> 12); /* cast */
}

void gain_by_shift(const int16_t *x, int16_t g, int16_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = (g * x[i] << 4) >> 16; /* shift */
}

float energy(const float *x, int n)
{
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += x[i] * x[i];
    return sum;
}

int32_t energy_fixed(const int16_t *x, int n)
{
    return ts_dot(x, x, n); /* dot */
}

void rectify(const int16_t *x, int16_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = x[i] < 0 ? 0 : x[i];
}

struct scaling { const int16_t *x; int16_t *y; int16_t g; };

void gain_in_struct(const struct scaling *s, int n) { gain_by_header(s->x, s->g, s->y, n); }
