/* rbf.c, statement for statement, in the formats that `tune` chose. */
#include <ts_fixed.h>

#include "rbf_formats.h"

/* Samples and centres are brought to the finer of their formats, so that their difference is exact. */
#define COMMON (RBF_X_FRACTION > RBF_CENTRES_FRACTION ? RBF_X_FRACTION : RBF_CENTRES_FRACTION)

_Static_assert(RBF_GAP_BITS <= 16 && RBF_DISTANCE_BITS <= 16, "a product would not fit in 32 bits");

void rbf_fixed(const rbf_x_t *x, const rbf_centres_t *centres, rbf_k_t *restrict k, rbf_gamma_t gamma,
               int samples, int count, int length)
{
    for (int i = 0; i < samples; i++)
        for (int j = 0; j < count; j++) {
            int32_t distance = 0;
            for (int n = 0; n < length; n++) {
                int32_t exact = ts_rescale(x[i * length + n], RBF_X_FRACTION, COMMON)
                                - ts_rescale(centres[j * length + n], RBF_CENTRES_FRACTION, COMMON);
                rbf_gap_t gap = (rbf_gap_t)ts_rescale(exact, COMMON, RBF_GAP_FRACTION);
                distance += ts_rescale(gap * gap, 2 * RBF_GAP_FRACTION, RBF_DISTANCE_FRACTION);
            }
            distance = ts_clamp(distance, 0, RBF_DISTANCE_MAX);
            int32_t power = ts_rescale(gamma * distance, RBF_GAMMA_FRACTION + RBF_DISTANCE_FRACTION, 16);
            k[i * count + j] = (rbf_k_t)ts_clamp(ts_rescale(ts_exp_neg(power), 15, RBF_K_FRACTION), 0, RBF_K_MAX);
        }
}
