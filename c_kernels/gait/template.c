/* Our features and their nearest neighbour. The reference is host/workloads/gait/template.py. */
#include "walker.h"

enum { HEIGHT = 64, WIDTH = 48, HEAD_END = 12, LEGS_START = 44, ROWS = HEAD_END + HEIGHT - LEGS_START };
enum { SIZE = ROWS * WIDTH };

#ifdef FIXED_POINT
typedef int16_t level; /* Q8.8, so that a squared distance is Q16.16 */
TS_INLINE level share(int count, int32_t reciprocal) { return (level)ts_mul32x16(reciprocal, (int16_t)count); }
#define RECIPROCAL(frames) ((1 << 24) / (frames))
#else
typedef float level;
TS_INLINE level share(int count, float reciprocal) { return (float)count * reciprocal; }
#define RECIPROCAL(frames) (1.0f / (float)(frames))
#endif

/* The mean silhouette of head and legs, facing right. */
void gait_template(const uint8_t *masks, int frames, int width, int height, level *restrict mean)
{
    int16_t counts[ROWS][WIDTH] = {{0}}, columns[WIDTH];
    Box start = {0}, box = {0};
    for (int frame = 0; frame < frames; frame++) {
        const uint8_t *mask = nearby(masks + frame * width * height, width * height);
        box = locate(mask, width, height);
        start = frame ? start : box;
        int16_t size = (int16_t)(box.bottom - box.top);
        int first = 0, end = 0;
        for (int x = 0; x < WIDTH; x++) {
            columns[x] = (int16_t)((box.centre + 64 + (2 * x + 1 - WIDTH) * size) >> 7);
            first += columns[x] < box.left;
            end += columns[x] < box.right;
        }
        for (int row = 0; row < ROWS; row++) {
            int y = row < HEAD_END ? row : row - HEAD_END + LEGS_START;
            const uint8_t *pixels = mask + (box.top + ((2 * y + 1) * size >> 7)) * width;
            for (int x = first; x < end; x++)
                counts[row][x] += pixels[columns[x]];
        }
    }
    int mirrored = walks_left(start, box);
    real reciprocal = RECIPROCAL(frames);
    for (int row = 0; row < ROWS; row++)
        for (int x = 0; x < WIDTH; x++)
            *mean++ = share(counts[row][mirrored ? WIDTH - 1 - x : x], reciprocal);
}

/* The squared distance from `mean` to each of the gallery's rows. */
void gait_match(const level *mean, const level *gallery, int rows, real *restrict distances)
{
    for (int row = 0; row < rows; row++) {
        const level *known = nearby(gallery + row * SIZE, SIZE * sizeof *gallery);
        real sum = 0;
        for (int i = 0; i < SIZE; i++) {
            level difference = mean[i] - known[i];
            sum += difference * difference;
        }
        distances[row] = sum;
    }
}
