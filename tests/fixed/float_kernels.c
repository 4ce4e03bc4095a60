/* Kernels for the tests of `tune`, written in the ways that people write C. */
#include <float.h>
#include <stdlib.h>
#include <string.h>

void copy(const float *x, float *y, int n)
{
    while (n--)
        *y++ = *x++;
}

static const float POLE = 0.93f;
static float history;

void smooth(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++) {
        history = POLE * history + 0.07f * x[i];
        y[i] = 2 * history;
    }
}

typedef struct { double gain, offset; float *data; } stage;

static double apply(const stage *s, int i) { return s->gain * s->data[i] + s->offset; }

double nearest(const stage *s, int n)
{
    static const float table[2] = {0.3f, 70.1f};
    double best = DBL_MAX;
    float *scratch = malloc(n * sizeof(float));
    for (int i = 0; i < n; i++)
        scratch[i] = apply(s, i) * table[i & 1];
    for (int i = 0; i < n; i++)
        if (scratch[i] < best)
            best = scratch[i];
    free(scratch);
    return best;
}

void delay(float *x, float *state, int n)
{
    memcpy(state, x + n - 2, 2 * sizeof *x);
    for (int i = 0; i < n; i++)
        x[i] *= 3;
}

float root(float a)
{
    float x = a;
    while (x * x - a > 1e-3f)
        x = (x + a / x) / 2;
    return x;
}

void invert(const float *x, float *y, int n)
{
    for (int i = 0; i < n; i++) {
        float inverse = 1 / x[i];
        y[i] = inverse;
    }
}

int count(int n) { return n + 1; }

typedef struct { float re, im; } pair;

pair swap(const pair *z, pair *out, int n)
{
    for (int i = 0; i < n; i++)
        out[i].re = z[i].im, out[i].im = z[i].re;
    return (pair){z[0].re, 100 * z[0].im};
}

float input[500], output[500];

void mix(float *const *rows)
{
    for (int i = 0; i < 500; i++)
        output[i] = input[i] * (rows[0][i] > rows[1][i] ? 0.7123f : 0.1234f);
}

struct summary { float mean; int count; };

void summarise(const float *x, int n, struct summary *result)
{
    for (result->count = 0; result->count < n; result->count++)
        result->mean += x[result->count] / n;
}

float widen(float x) { return (long double)x * x; }

float inner(const float *a, const float *b, int n)
{
    float sum = 0;
    for (int i = 0; i < n; i++)
        sum += a[i] * b[i];
    return sum;
}
