/* Routines on 8-bit images, in plain C. */
#include <stdlib.h>

#include "promises.h"

#define THRESHOLD(name, result) \
    void name(const uint8_t *restrict in, uint8_t *restrict out, int n, uint8_t limit) \
    { \
        ALIGNED(in), ALIGNED(out); \
        COUNT(n, 16, 16); \
        for (int i = 0; i < n; i++) out[i] = result; \
    }

THRESHOLD(above_to_white, in[i] > limit ? 255 : in[i])
THRESHOLD(up_to_black, in[i] <= limit ? 0 : in[i])
THRESHOLD(clamp_above, in[i] > limit ? limit : in[i])
THRESHOLD(clamp_below, in[i] <= limit ? limit : in[i])

static inline int clamp_pixel(int value) { return value < 0 ? 0 : value > 255 ? 255 : value; }
static inline int lower(int a, int b) { return a < b ? a : b; }
static inline int higher(int a, int b) { return a > b ? a : b; }
static inline int middle(int a, int b, int c) { return higher(lower(a, b), lower(higher(a, b), c)); }

void widen_pixels(const uint8_t *restrict in, int16_t *restrict out, int n)
{
    ALIGNED(in), ALIGNED(out);
    COUNT(n, 16, 8);
    for (int i = 0; i < n; i++) out[i] = in[i];
}

void saturate_pixels(const int16_t *restrict in, uint8_t *restrict out, int n)
{
    ALIGNED(in), ALIGNED(out);
    COUNT(n, 16, 8);
    for (int i = 0; i < n; i++) out[i] = clamp_pixel(in[i]);
}

/* The image is taken as one long line, so the first and last columns of the result mean nothing. */
void sobel(const uint8_t *restrict in, uint8_t *restrict out, int columns, int rows)
{
    ALIGNED(in), ALIGNED(out);
    COUNT(columns, 8, 4);
    PROMISE(rows >= 4);
    for (int i = 0; i < columns * (rows - 2) - 2; i++) {
        const uint8_t *top = in + i, *centre = top + columns, *bottom = centre + columns;
        int down = bottom[0] + 2 * bottom[1] + bottom[2] - top[0] - 2 * top[1] - top[2];
        int across = top[2] + 2 * centre[2] + bottom[2] - top[0] - 2 * centre[0] - bottom[0];
        out[i + 1] = lower(abs(down) + abs(across), 255);
    }
}

/* One line of output from three of input, which are `pitch` apart. */
void convolve_3x3(const uint8_t *restrict in, uint8_t *restrict out, const int8_t *restrict mask, int pitch, int n,
                  int shift)
{
    ALIGNED(in), ALIGNED(out);
    COUNT(n, 8, 4);
    for (int x = 0; x < n; x++) {
        int sum = 0;
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) sum += in[i * pitch + x + j] * mask[3 * i + j];
        out[x] = clamp_pixel(sum >> shift);
    }
}

void correlate_3x3(const uint8_t *restrict in, int32_t *restrict out, const uint8_t *restrict mask, int pitch, int n)
{
    ALIGNED(in), ALIGNED(out);
    COUNT(n, 8, 4);
    for (int x = 0; x < n; x++) {
        int sum = 0;
        for (int i = 0; i < 3; i++)
            for (int j = 0; j < 3; j++) sum += in[i * pitch + x + j] * mask[3 * i + j];
        out[x] = sum;
    }
}

/* Each output is the median of its column and the two before; mid-grey lies to the left of the image. */
void median_3x3(const uint8_t *restrict in, uint8_t *restrict out, int n)
{
    ALIGNED(in), ALIGNED(out);
    COUNT(n, 8, 4);
    int low1 = 127, mid1 = 127, high1 = 127, low2 = 127, mid2 = 127, high2 = 127;
    for (int x = 0; x < n; x++) {
        int a = in[x], b = in[n + x], c = in[2 * n + x];
        int low = lower(lower(a, b), c), mid = middle(a, b, c), high = higher(higher(a, b), c);
        out[x] = middle(higher(higher(low1, low2), low), middle(mid1, mid2, mid), lower(lower(high1, high2), high));
        low2 = low1, mid2 = mid1, high2 = high1;
        low1 = low, mid1 = mid, high1 = high;
    }
}

/* Keeps the set pixels of the middle one of three lines that have a clear neighbour, and counts them. */
int perimeter(const uint8_t *restrict in, uint8_t *restrict out, int columns)
{
    ALIGNED(in), ALIGNED(out);
    COUNT(columns, 16, 4);
    const uint8_t *line = in + columns;
    int count = 0;
    for (int x = 1; x < columns - 1; x++) {
        int clear = !line[x - 1] | !line[x + 1] | !line[x - columns] | !line[x + columns];
        int edge = line[x] && clear;
        out[x] = edge ? line[x] : 0;
        count += edge;
    }
    return count;
}

static inline unsigned block_distance(const uint8_t *block, const uint8_t *image, int pitch, int size)
{
    unsigned sum = 0;
    for (int y = 0; y < size; y++)
        for (int x = 0; x < size; x++) sum += abs(block[y * size + x] - image[y * pitch + x]);
    return sum;
}

#define BLOCK_MATCHING(size) \
    unsigned distance_##size##x##size(const uint8_t *restrict block, const uint8_t *restrict image, int pitch) \
    { \
        ALIGNED(block); \
        return block_distance(block, image, pitch, size); \
    } \
    /* Stores the best of width by height positions, as x << 16 | y, and returns its distance. */ \
    unsigned search_##size##x##size(const uint8_t *restrict block, const uint8_t *restrict image, int pitch, \
                                    int width, int height, unsigned *restrict position) \
    { \
        ALIGNED(block); \
        PROMISE(width >= 1 && height >= 1); \
        unsigned best = ~0u, found = 0; \
        for (int x = 0; x < width; x++) \
            for (int y = 0; y < height; y++) { \
                unsigned distance = block_distance(block, image + y * pitch + x, pitch, size); \
                if (distance < best) best = distance, found = x << 16 | y; \
            } \
        *position = found; \
        return best; \
    }

BLOCK_MATCHING(8)
BLOCK_MATCHING(16)

/* Multiplies each block by the reciprocals of the quantiser's steps, and rounds. */
void quantise(int16_t *restrict data, const int16_t *restrict reciprocals, int size, int blocks, int shift)
{
    ALIGNED(data), ALIGNED(reciprocals);
    COUNT(size, 16, 16);
    PROMISE(blocks >= 1 && shift >= 1);
    for (int block = 0; block < blocks; block++)
        for (int i = 0; i < size; i++)
            data[block * size + i] = (data[block * size + i] * reciprocals[i] + (1 << (shift - 1))) >> shift;
}

/* Floyd and Steinberg's error diffusion of one line, in place. `errors` holds columns + 1 values. */
void diffuse_errors(uint8_t *restrict line, int16_t *restrict errors, int columns, uint8_t threshold)
{
    ALIGNED(line), ALIGNED(errors);
    COUNT(columns, 8, 4);
    int16_t left = 0, above_left = 0, above = errors[0];
    for (int x = 0; x < columns; x++) {
        int16_t above_right = errors[x + 1];
        int value = line[x] + ((7 * left + above_left + 5 * above + 3 * above_right) >> 4);
        line[x] = value > threshold ? 255 : 0;
        errors[x] = left = value > threshold ? value - 255 : value;
        above_left = above, above = above_right;
    }
}

/* Splits Y Cb Y Cr into planes. n counts pixels. */
void split_422(const uint8_t *restrict in, uint8_t *restrict y, uint8_t *restrict cb, uint8_t *restrict cr, int n)
{
    ALIGNED(in), ALIGNED(y), ALIGNED(cb), ALIGNED(cr);
    COUNT(n, 16, 16);
    for (int i = 0; i < n / 2; i++) {
        y[2 * i] = in[4 * i], y[2 * i + 1] = in[4 * i + 2];
        cb[i] = in[4 * i + 1], cr[i] = in[4 * i + 3];
    }
}

/* Adds to 256 counts. Four sets of them let a pixel go ahead while the one before is still being counted. */
void histogram(const uint8_t *restrict in, uint16_t *restrict counts, int n)
{
    ALIGNED(in), ALIGNED(counts);
    COUNT(n, 16, 8);
    uint16_t a[256] = {0}, b[256] = {0}, c[256] = {0}, d[256] = {0};
    for (int i = 0; i < n; i += 4) a[in[i]]++, b[in[i + 1]]++, c[in[i + 2]]++, d[in[i + 3]]++;
    for (int i = 0; i < 256; i++) counts[i] += a[i] + b[i] + c[i] + d[i];
}
