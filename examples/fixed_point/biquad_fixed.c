/* biquad.c, statement for statement, in the formats that `tune` chose. */
#include <ts_fixed.h>

#include "biquad_formats.h"

/* The sum keeps 12 bits more than `out`, and is rounded once. */
#define SUM_FRACTION (BIQUAD_OUT_FRACTION + 12)
#define TERM(product, P, Q) ts_rescale(product, BIQUAD_##P##_FRACTION + BIQUAD_##Q##_FRACTION, SUM_FRACTION)
#define STORE(value, FROM, TO) \
    ts_clamp(ts_rescale(value, FROM##_FRACTION, BIQUAD_##TO##_FRACTION), BIQUAD_##TO##_MIN, BIQUAD_##TO##_MAX)

_Static_assert(BIQUAD_OUT_BITS <= 16, "the sum would not fit in 32 bits");

void biquad_fixed(const biquad_x_t *x, const biquad_b_t *b, const biquad_a_t *a, biquad_y_t *restrict y, int count)
{
    biquad_x1_t x1 = 0;
    biquad_x2_t x2 = 0;
    biquad_y1_t y1 = 0;
    biquad_y2_t y2 = 0;
    for (int i = 0; i < count; i++) {
        int32_t sum = TERM(b[0] * x[i], B, X) + TERM(b[1] * x1, B, X1) + TERM(b[2] * x2, B, X2)
                      - TERM(a[0] * y1, A, Y1) - TERM(a[1] * y2, A, Y2);
        biquad_out_t out = STORE(sum, SUM, OUT);
        x2 = STORE(x1, BIQUAD_X1, X2);
        x1 = STORE(x[i], BIQUAD_X, X1);
        y2 = STORE(y1, BIQUAD_Y1, Y2);
        y1 = STORE(out, BIQUAD_OUT, Y1);
        y[i] = STORE(out, BIQUAD_OUT, Y);
    }
}
