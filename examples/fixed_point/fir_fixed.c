/* fir.c, statement for statement, in the formats that `tune` chose. */
#include <ts_fixed.h>

#include "fir_formats.h"

void fir_fixed(const fir_x_t *x, const fir_h_t *h, fir_y_t *restrict y, int count, int taps)
{
    for (int i = 0; i < count; i++) {
        int32_t sum = 0;
        for (int k = 0; k < taps; k++)
            sum += ts_rescale(h[k] * x[i + taps - 1 - k], FIR_H_FRACTION + FIR_X_FRACTION, FIR_SUM_FRACTION);
        y[i] = (fir_y_t)ts_clamp(ts_rescale(sum, FIR_SUM_FRACTION, FIR_Y_FRACTION), FIR_Y_MIN, FIR_Y_MAX);
    }
}
