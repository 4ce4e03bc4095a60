#include <math.h>

/* k[i][j] is the Gaussian kernel between sample i and centre j. */
void rbf(const float *x, const float *centres, float *k, float gamma, int samples, int count, int length)
{
    for (int i = 0; i < samples; i++)
        for (int j = 0; j < count; j++) {
            float distance = 0;
            for (int n = 0; n < length; n++) {
                float gap = x[i * length + n] - centres[j * length + n];
                distance += gap * gap;
            }
            k[i * count + j] = expf(-gamma * distance);
        }
}
