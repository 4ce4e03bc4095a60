/* The palm and the two objectives, shared by both solvers. Frames have at most 640 pixels a side. */
#ifndef HAND_H
#define HAND_H

#include <ts_real.h>

enum { GRID = 4, STEP = 3, DIAGONAL = 4, MIN_PALM_RADIUS = 10, MAX_TIPS = 5 };
enum { NO_HAND = -1, OUTLINE_TOO_LONG = -2, TOO_FEW_PIXELS = -3 };

typedef struct {
    int16_t x, y;
} Point;

typedef struct {
    const uint8_t *mask;
    int width, height;
    uint8_t *depth; /* rows x columns cells, GRID pixels apart, inside a border one cell wide */
    int columns, rows;
    int deepest;
    int palm_x, palm_y, palm_radius;
} Hand;

TS_INLINE int in_frame(const Hand *hand, int x, int y)
{
    return (unsigned)x < (unsigned)hand->width && (unsigned)y < (unsigned)hand->height;
}

TS_INLINE int on_hand(const Hand *hand, int x, int y)
{
    return in_frame(hand, x, y) && hand->mask[y * hand->width + x];
}

TS_INLINE uint8_t *depth_row(const Hand *hand, int row)
{
    return hand->depth + (row + 1) * (hand->columns + 2) + 1;
}

TS_INLINE int squared(int x, int y) { return (int16_t)x * (int16_t)x + (int16_t)y * (int16_t)y; }

/* Z2. */
TS_INLINE real palm_distance(const Hand *hand, int x, int y)
{
    return real_root(squared(x - hand->palm_x, y - hand->palm_y));
}

/* Fills in `hand`, taking the widest disc for the palm. Returns 0 if there is none. */
int measure_hand(Hand *hand, const uint8_t *mask, int width, int height, uint8_t *depth);

/* Turns cells of 0 and 255 into the chamfer distance to the nearest 0. */
void chamfer(const Hand *hand);

/* Z1. */
real roundness(const Hand *hand, int x, int y, int palm_radius);

#endif
