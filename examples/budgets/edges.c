/* Horizontal edge strength of a strip of a grey image: |right - left|. */
#include <stdint.h>

void edges(const uint8_t *restrict image, uint8_t *restrict strength, int pixels)
{
    for (int i = 1; i < pixels - 1; i++) {
        int step = image[i + 1] - image[i - 1];
        strength[i] = step < 0 ? -step : step;
    }
}

int count_strong(const uint8_t *strength, int pixels, int threshold)
{
    int count = 0;
    for (int i = 0; i < pixels; i++)
        count += strength[i] > threshold;
    return count;
}
