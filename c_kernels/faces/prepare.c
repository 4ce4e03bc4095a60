/* Geometric and grey-level normalisation. */
#include "faces.h"

#ifdef DOUBLE_BUFFER
#include <ts_copy.h>
#endif
#ifndef FIXED_POINT
#include <math.h>
#endif

enum { MEAN = 128, DEVIATION = 48, LEAST_DEVIATION = 2 };

#ifdef UNROLLED
typedef uint32_t __attribute__((may_alias)) four_pixels;

/* A word's even and odd bytes are added in two lanes of 16 bits. */
static void shrink_by_four(const four_pixels *image, value *restrict out)
{
    for (int y = 0; y < HEIGHT / 4; y++, image += WIDTH, out += WIDTH / 4)
        for (int x = 0; x < WIDTH / 4; x++) {
            uint32_t lanes = 8;
            for (int row = 0; row < 4; row++) {
                uint32_t word = image[row * (WIDTH / 4) + x];
                lanes += (word & 0xff00ff) + (word >> 8 & 0xff00ff);
            }
            out[x] = (value)(((lanes & 0xffff) + (lanes >> 16)) >> 4);
        }
}
#endif

#ifdef FIXED_POINT
/* Rounded. The reciprocal is exact for up to 256 pixels, and keeps the division out of the loop. */
#define MEAN_OF(total, area) (value)((total + area / 2u) * (0xffffffu / area + 1) >> 24)
#else
#define MEAN_OF(total, area) ((float)total / area)
#endif

/* Each pixel is the mean of a square; squares that do not fit are left out. Returns how many there are. */
static int shrink(const uint8_t *image, int factor, value *restrict out)
{
    int width = WIDTH / factor, height = HEIGHT / factor, area = factor * factor;
    if (factor == 1) {
        for (int k = 0; k < WIDTH * HEIGHT; k++)
            out[k] = image[k];
#ifdef UNROLLED
    } else if (factor == 4) {
        shrink_by_four((const four_pixels *)image, out);
#endif
    } else {
        for (int y = 0; y < height; y++, out += width) {
            uint16_t totals[WIDTH / 2] = {0};
            for (int row = 0; row < factor; row++, image += WIDTH)
                for (int column = 0; column < factor; column++)
                    for (int x = 0; x < width; x++)
                        totals[x] += image[x * factor + column];
            for (int x = 0; x < width; x++)
                out[x] = MEAN_OF(totals[x], area);
        }
    }
    return width * height;
}

#ifdef FIXED_POINT
static void normalise(value *pixels, int count)
{
    int32_t total = 0, squares = 0;
    for (int k = 0; k < count; k++) {
        total += pixels[k];
        squares += pixels[k] * pixels[k];
    }
    int32_t variance = (int32_t)((((int64_t)squares * count - (int64_t)total * total) << 16) / (count * count));
    int32_t deviation = ts_sqrt(variance); /* 8 fraction bits */
    int16_t mean = (int16_t)((total * 64 + count / 2) / count); /* 6 */
    int16_t gain = (int16_t)((DEVIATION << 18) / (deviation > LEAST_DEVIATION << 8 ? deviation : LEAST_DEVIATION << 8));
    for (int k = 0; k < count; k++)
        pixels[k] = (value)ts_clamp(MEAN + (((int16_t)(pixels[k] * 64 - mean) * gain + 0x8000) >> 16), 0, 255);
}
#else
static void normalise(value *pixels, int count)
{
    float total = 0, squares = 0;
    for (int k = 0; k < count; k++)
        total += pixels[k];
    float mean = total / count;
    for (int k = 0; k < count; k++)
        squares += (pixels[k] - mean) * (pixels[k] - mean);
    float deviation = sqrtf(squares / count);
    float gain = DEVIATION / (deviation > LEAST_DEVIATION ? deviation : LEAST_DEVIATION);
    for (int k = 0; k < count; k++) {
        float level = MEAN + (pixels[k] - mean) * gain;
        pixels[k] = level < 0 ? 0 : level > 255 ? 255 : level;
    }
}
#endif

static sum prepare_one(const struct method *method, const uint8_t *image, value *pixels)
{
    int count = shrink(image, method->shrink, pixels);
    if (method->normalise)
        normalise(pixels, count);
    while (count < method->length)
        pixels[count++] = 0;
    return faces_inner(pixels, pixels, method->length);
}

void faces_prepare(const struct method *method, const uint8_t *images, int count, value *pixels, sum *norms)
{
    enum { AREA = WIDTH * HEIGHT };
#ifdef DOUBLE_BUFFER
    if (count < 1)
        return;
    value *prepared = (value *)b_tiles;
    ts_transfer coming = ts_copy(a_tiles[0], images, AREA);
    for (int i = 0; i < count; i++) {
        ts_copy_wait(coming);
        if (i + 1 < count)
            coming = ts_copy(a_tiles[~i & 1], images + (i + 1) * AREA, AREA);
        norms[i] = prepare_one(method, (const uint8_t *)a_tiles[i & 1], prepared);
        ts_copy_wait(ts_copy(pixels + i * method->length, prepared, method->length * sizeof(value)));
    }
#else
    for (int i = 0; i < count; i++)
        norms[i] = prepare_one(method, images + i * AREA, pixels + i * method->length);
#endif
}
