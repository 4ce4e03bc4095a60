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

void gain_by_nested(const int16_t *x, int16_t g, int16_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = MAX(INT16_MIN, MIN(g * x[i] >> 12, INT16_MAX)); /* nested */
}

static int clip(int value, int low, int high) { return value < low ? low : value > high ? high : value; } /* helper */

void gain_by_helper(const int16_t *x, int16_t g, int16_t *y, int n)
{
    for (int i = 0; i < n; i++)
        y[i] = clip(g * x[i] >> 12, INT16_MIN, INT16_MAX);
}

typedef struct { float re, im; } pair;
typedef struct { int16_t re, im; } pair_q15;

pair turn(const pair *z, pair *out, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = (pair){-z[i].im, z[i].re};
    return z[0];
}

pair_q15 turn_q15(const pair_q15 *z, pair_q15 *out, int n)
{
    for (int i = 0; i < n; i++)
        out[i] = (pair_q15){-z[i].im, z[i].re};
    return z[0];
}

float level[8];
int16_t level_q15[8];

void negate(void) { for (int i = 0; i < 8; i++) level[i] = -level[i]; }
void negate_q15(void) { for (int i = 0; i < 8; i++) level_q15[i] = -level_q15[i]; }
