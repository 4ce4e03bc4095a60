/* The reference is host/workloads/gait/silhouettes.py. */
#include "walker.h"

#include <string.h>
#include <ts_copy.h>

enum { THRESHOLD = 20 };

const void *nearby(const void *data, int size_bytes)
{
#ifdef __TS_C6201__
    static word on_chip[160 * 120 / 4];
    if (size_bytes <= (int)sizeof on_chip) {
        ts_copy_wait(ts_copy(on_chip, data, (size_t)size_bytes));
        return on_chip;
    }
#endif
    (void)size_bytes;
    return data;
}

/* Set-up: each pixel's median over the frames, found a bit at a time. */
void gait_background(const uint8_t *frames, int count, int width, int height, uint8_t *restrict empty)
{
    uint8_t median[MAX_SIDE], below[MAX_SIDE];
    for (int y = 0; y < height; y++) {
        memset(median, 0, (size_t)width);
        for (int bit = 128; bit; bit >>= 1) {
            memset(below, 0, (size_t)width);
            for (int frame = 0; frame < count; frame++) {
                const uint8_t *row = nearby(frames + (frame * height + y) * width, width);
                for (int x = 0; x < width; x++)
                    below[x] += row[x] < (uint8_t)(median[x] | bit);
            }
            for (int x = 0; x < width; x++)
                median[x] |= below[x] <= count / 2 ? bit : 0;
        }
        memcpy(empty + y * width, median, (size_t)width);
    }
}

/* Sets the pixels of row y that have `needed` set in their 3x3 square. `ring` holds the last three rows. */
static void filter(uint8_t ring[3][MAX_SIDE], int y, int width, int height, uint8_t needed, uint8_t *restrict out)
{
    const uint8_t *above = ring[(y - (y > 0)) % 3], *row = ring[y % 3], *below = ring[(y + (y < height - 1)) % 3];
    uint8_t sums[MAX_SIDE + 2];
    for (int x = 0; x < width; x++)
        sums[x + 1] = above[x] + row[x] + below[x];
    sums[0] = sums[1];
    sums[width + 1] = sums[width];
    for (int x = 0; x < width; x++)
        out[x] = (uint8_t)(sums[x] + sums[x + 1] + sums[x + 2]) >= needed;
}

/* Integer in both builds. Each filter runs one row behind the one before, so no frame lies between them. */
void gait_silhouette(const uint8_t *frame, const uint8_t *empty, int width, int height, uint8_t *restrict mask)
{
    static const uint8_t NEEDED[3] = {5, 1, 9}; /* majority, dilation, erosion */
    _Alignas(4) uint8_t rings[3][3][MAX_SIDE], line[MAX_SIDE];
    uint16_t histogram[511] = {0};
    int samples = 0, shift = -255;
    for (int y = 0; y < height; y += 4)
        for (int x = 0; x < width; x += 4, samples++)
            histogram[255 + frame[y * width + x] - empty[y * width + x]]++;
    for (int seen = histogram[0]; seen <= samples / 2; seen += histogram[255 + shift])
        shift++;
    for (int y = 0; y < height + 3; y++) {
        if (y < height) {
            uint8_t *restrict moving = rings[0][y % 3];
            ts_copy_wait(ts_copy(line, empty + y * width, (size_t)width));
            const uint8_t *row = nearby(frame + y * width, width);
            for (int x = 0; x < width; x++)
                moving[x] = (uint16_t)(row[x] - line[x] - shift + THRESHOLD) > 2 * THRESHOLD;
        }
        for (int stage = 0, row = y - 1; stage < 3; stage++, row--)
            if (row >= 0 && row < height)
                filter(rings[stage], row, width, height, NEEDED[stage], stage < 2 ? rings[stage + 1][row % 3] : line);
        if (y >= 3)
            ts_copy_wait(ts_copy(mask + (y - 3) * width, line, (size_t)width));
    }
}

static void heaviest_run(const int16_t *counts, int size, int gap, int32_t *start, int32_t *end)
{
    int best = 0, weight = 0, first = 0, last = -gap - 1;
    for (int i = 0; i < size; i++) {
        if (!counts[i])
            continue;
        if (i - last > gap) {
            first = i;
            weight = 0;
        }
        last = i;
        weight += counts[i];
        if (weight > best) {
            best = weight;
            *start = first;
            *end = i + 1;
        }
    }
}

TS_INLINE void add_words(word *restrict sums, const word *restrict row, int count)
{
    for (int x = 0; x < count; x++)
        sums[x] += row[x];
}

Box locate(const uint8_t *mask, int width, int height)
{
    Box box;
    int16_t counts[MAX_SIDE];
    int32_t moments[MAX_SIDE];
    word lanes[MAX_SIDE / 4];
    int gap = height / 10 + 1;
    /* Four columns are summed in each word, 255 rows at a time so that no byte carries. */
    memset(counts, 0, (size_t)width * sizeof *counts);
    for (int first = 0; first < height; first += 255) {
        memset(lanes, 0, (size_t)width);
        for (int y = first; y < height && y < first + 255; y++)
            add_words(lanes, (const word *)(mask + y * width), width / 4);
        for (int x = 0; x < width; x++)
            counts[x] += ((const uint8_t *)lanes)[x];
    }
    heaviest_run(counts, width, gap, &box.left, &box.right);
    int left = box.left, right = box.right;
    for (int y = 0; y < height; y++) {
        const uint8_t *row = mask + y * width;
        int32_t count = 0, moment = 0;
        for (int x = left; x < right; x++) {
            count += row[x];
            moment += row[x] * (int16_t)x;
        }
        counts[y] = (int16_t)count;
        moments[y] = moment;
    }
    heaviest_run(counts, height, gap, &box.top, &box.bottom);
    int32_t count = 0, moment = 0;
    for (int y = box.top; y < (box.top + box.bottom + 1) / 2; y++) {
        count += counts[y];
        moment += moments[y];
    }
    box.centre = moment / count * 128 + moment % count * 128 / count;
    return box;
}
