/* The reference is host/workloads/fingertips/objectives.py. */
#include "hand.h"

#include <string.h>

enum { RAYS = 16, HALF_TURN = RAYS / 2 + 1 };

/* Q2.14, a quarter turn longer than a circle so that it holds the cosines too. */
static const int16_t SINES[RAYS + RAYS / 4] = {
    0, 6270, 11585, 15137, 16384, 15137, 11585, 6270, 0, -6270,
    -11585, -15137, -16384, -15137, -11585, -6270, 0, 6270, 11585, 15137,
};

TS_INLINE int least(int a, int b) { return a < b ? a : b; }

TS_INLINE void sweep(uint8_t *restrict row, const uint8_t *restrict done, int count, int way)
{
    int behind = row[-way];
    for (int i = 0; i < count; i++, row += way, done += way) {
        int across = least(least(done[-1], done[1]) + DIAGONAL, done[0] + STEP);
        behind = least(least(*row, across), behind + STEP);
        *row = (uint8_t)behind;
    }
}

void chamfer(const Hand *hand)
{
    int last = hand->columns - 1;
    for (int row = 0; row < hand->rows; row++)
        sweep(depth_row(hand, row), depth_row(hand, row - 1), hand->columns, 1);
    for (int row = hand->rows - 1; row >= 0; row--)
        sweep(depth_row(hand, row) + last, depth_row(hand, row + 1) + last, hand->columns, -1);
}

int measure_hand(Hand *hand, const uint8_t *mask, int width, int height, uint8_t *depth)
{
    int columns = (width + GRID - 1) / GRID, rows = (height + GRID - 1) / GRID;
    *hand = (Hand){mask, width, height, depth, columns, rows, 0, 0, 0, 0};
    memset(depth, 0, (size_t)((rows + 2) * (columns + 2)));
    for (int row = 0; row < rows; row++) {
        uint8_t *restrict cells = depth_row(hand, row);
        const uint8_t *pixels = mask + row * GRID * width;
        for (int column = 0; column < columns; column++)
            cells[column] = pixels[column * GRID] ? 255 : 0;
    }
    chamfer(hand);
    for (int row = 0; row < rows; row++) {
        const uint8_t *cells = depth_row(hand, row);
        uint8_t deepest = 0;
        for (int column = 0; column < columns; column++)
            deepest = cells[column] > deepest ? cells[column] : deepest;
        if (deepest <= hand->deepest)
            continue;
        int column = 0;
        while (cells[column] != deepest)
            column++;
        hand->deepest = deepest;
        hand->palm_x = column * GRID;
        hand->palm_y = row * GRID;
    }
    hand->palm_radius = hand->deepest * GRID / STEP;
    return hand->palm_radius >= MIN_PALM_RADIUS;
}

static int ray_length(const Hand *hand, int x, int y, int ray, int reach)
{
    int32_t fine_x = (x << 14) + (1 << 13), fine_y = (y << 14) + (1 << 13);
    int length = 1;
    for (; length < reach; length++) {
        fine_x += SINES[ray + RAYS / 4];
        fine_y += SINES[ray];
        if (!on_hand(hand, fine_x >> 14, fine_y >> 14))
            break;
    }
    return length;
}

real roundness(const Hand *hand, int x, int y, int palm_radius)
{
    if (!on_hand(hand, x, y))
        return REAL(1);
    int reach = palm_radius * 5 / 8;
    int16_t lengths[2 * RAYS];
    for (int ray = 0; ray < RAYS; ray++)
        lengths[ray] = lengths[ray + RAYS] = (int16_t)ray_length(hand, x, y, ray, reach);
    /* Fractions are compared by cross-multiplying, which leaves one division. */
    int16_t best_deviation = HALF_TURN, best_total = 1;
    int ended = 0;
    for (int last = 0; last < RAYS + HALF_TURN - 1; last++) {
        ended = lengths[last] < reach ? ended + 1 : 0;
        if (ended < HALF_TURN)
            continue;
        const int16_t *arc = lengths + last - (HALF_TURN - 1);
        int total = 0, deviation = HALF_TURN * HALF_TURN / 2;
        for (int ray = 0; ray < HALF_TURN; ray++)
            total += arc[ray];
        for (int ray = 0; ray < HALF_TURN; ray++)
            deviation += __builtin_abs(HALF_TURN * arc[ray] - total);
        if ((int16_t)deviation * best_total < best_deviation * (int16_t)total) {
            best_deviation = (int16_t)deviation;
            best_total = (int16_t)total;
        }
    }
    return real_ratio(best_deviation, HALF_TURN * best_total);
}
