/* Applies each building block to an array. */
#include <ts_fixed.h>

#define EACH(name, expression)                                              \
    void name(const int32_t *in, int32_t *restrict out, int n, int setting) \
    {                                                                       \
        for (int i = 0; i < n; i++) {                                       \
            int32_t x = in[i];                                              \
            out[i] = expression;                                            \
        }                                                                   \
    }

EACH(each_exp2_neg, ts_exp2_neg(x))
EACH(each_exp_neg, ts_exp_neg(x))
EACH(each_exp, ts_exp(x))
EACH(each_recip, ts_recip(x, setting))
EACH(each_sqrt, ts_sqrt(x))
EACH(each_sigmoid, ts_sigmoid(x))
EACH(each_round_shift, ts_round_shift(x, setting))
EACH(each_mul32x16, ts_mul32x16(x, setting))
EACH(each_mul_q15, ts_mul_q15(x, setting))

int32_t dot(const int16_t *a, const int16_t *b, int n) { return ts_dot(a, b, n); }

int64_t dot_wide(const int16_t *a, const int16_t *b, int n) { return ts_dot_wide(a, b, n); }

void matmul(const int16_t *a, const int16_t *b, int16_t *c, int rows, int inner, int columns)
{
    ts_matmul(a, b, c, rows, inner, columns, 15);
}

void fir(const int16_t *x, const int16_t *h, int16_t *y, int count, int taps) { ts_fir(x, h, y, count, taps, 15); }
