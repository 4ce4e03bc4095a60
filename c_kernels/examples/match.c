/* Template matching by squared differences: how far has the picture moved between two grey frames? */
#include <stdint.h>

static uint32_t difference(const uint8_t *a, const uint8_t *b, int stride, int size)
{
    uint32_t sum = 0;
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++) {
            int d = a[y * stride + x] - b[y * stride + x];
            sum += d * d;
        }
    return sum;
}

/* Looks for the central size x size square of `reference` in `frame`, up to `range` pixels each way.
   Stores the best x and y in `offset` and returns their score. size is 256 at most. */
uint32_t match(const uint8_t *reference, const uint8_t *frame, int width, int height, int size, int range,
               int32_t *offset)
{
    int corner = (height - size) / 2 * width + (width - size) / 2;
    uint32_t best = UINT32_MAX;
    for (int dy = -range; dy <= range; dy++)
        for (int dx = -range; dx <= range; dx++) {
            uint32_t score = difference(reference + corner, frame + corner + dy * width + dx, width, size);
            if (score < best) {
                best = score;
                offset[0] = dx;
                offset[1] = dy;
            }
        }
    return best;
}
