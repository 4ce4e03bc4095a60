/* The reference is host/workloads/gait/silhouettes.py. */
#include "walker.h"

#include <string.h>

enum { THRESHOLD = 20 };

/* Set-up: each pixel's median over the frames, found a bit at a time. */
void gait_background(const uint8_t *frames, int count, int width, int height, uint8_t *restrict empty)
{
    uint8_t median[MAX_SIDE], below[MAX_SIDE];
    for (int y = 0; y < height; y++) {
        memset(median, 0, (size_t)width);
        for (int bit = 128; bit; bit >>= 1) {
            memset(below, 0, (size_t)width);
            for (int frame = 0; frame < count; frame++) {
                const uint8_t *row = frames + (frame * height + y) * width;
                for (int x = 0; x < width; x++)
                    below[x] += row[x] < (uint8_t)(median[x] | bit);
            }
            for (int x = 0; x < width; x++)
                median[x] |= below[x] <= count / 2 ? bit : 0;
        }
        memcpy(empty + y * width, median, (size_t)width);
    }
}

/* Sets the pixels that have `needed` set in their 3x3 square: 5 is a majority, 1 dilates and 9 erodes. */
static void filter(const uint8_t *in, uint8_t *restrict out, int width, int height, uint8_t needed)
{
    uint8_t sums[MAX_SIDE + 2];
    for (int y = 0; y < height; y++, in += width, out += width) {
        const uint8_t *above = y ? in - width : in, *below = y < height - 1 ? in + width : in;
        for (int x = 0; x < width; x++)
            sums[x + 1] = above[x] + in[x] + below[x];
        sums[0] = sums[1];
        sums[width + 1] = sums[width];
        for (int x = 0; x < width; x++)
            out[x] = (uint8_t)(sums[x] + sums[x + 1] + sums[x + 2]) >= needed;
    }
}

/* Integer in both builds. `work` is as large as a frame. */
void gait_silhouette(const uint8_t *frame, const uint8_t *empty, int width, int height, uint8_t *restrict mask,
                     uint8_t *restrict work)
{
    uint16_t histogram[511] = {0};
    int samples = 0, shift = -255;
    for (int y = 0; y < height; y += 4)
        for (int x = 0; x < width; x += 4, samples++)
            histogram[255 + frame[y * width + x] - empty[y * width + x]]++;
    for (int seen = histogram[0]; seen <= samples / 2; seen += histogram[255 + shift])
        shift++;
    for (int i = 0; i < width * height; i++)
        work[i] = (uint16_t)(frame[i] - empty[i] - shift + THRESHOLD) > 2 * THRESHOLD;
    filter(work, mask, width, height, 5);
    filter(mask, work, width, height, 1);
    filter(work, mask, width, height, 9);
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

static void locate(const uint8_t *mask, int width, int height, Box *box)
{
    typedef uint32_t __attribute__((may_alias)) word;
    int16_t counts[MAX_SIDE];
    int32_t moments[MAX_SIDE];
    word lanes[MAX_SIDE / 4];
    int gap = height / 10 + 1;
    /* Four columns are summed in each word, 255 rows at a time so that no byte carries. */
    memset(counts, 0, (size_t)width * sizeof *counts);
    for (int first = 0; first < height; first += 255) {
        memset(lanes, 0, (size_t)width);
        for (int y = first; y < height && y < first + 255; y++) {
            const word *row = (const word *)(mask + y * width);
            for (int x = 0; x < width / 4; x++)
                lanes[x] += row[x];
        }
        for (int x = 0; x < width; x++)
            counts[x] += ((const uint8_t *)lanes)[x];
    }
    heaviest_run(counts, width, gap, &box->left, &box->right);
    int left = box->left, right = box->right;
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
    heaviest_run(counts, height, gap, &box->top, &box->bottom);
    int32_t count = 0, moment = 0;
    for (int y = box->top; y < (box->top + box->bottom + 1) / 2; y++) {
        count += counts[y];
        moment += moments[y];
    }
    box->centre = moment / count * 128 + moment % count * 128 / count;
}

int locate_all(const uint8_t *masks, int frames, int width, int height, Box *boxes)
{
    for (int frame = 0; frame < frames; frame++)
        locate(masks + frame * width * height, width, height, boxes + frame);
    return boxes[0].centre - boxes[frames - 1].centre > 32 * (boxes[0].bottom - boxes[0].top);
}
