/* Our solver. The reference is host/workloads/fingertips/outline.py. */
#include "hand.h"

enum { MAX_PROPOSALS = 8, WINDOW = 2, WINDOW_SIDE = 2 * WINDOW + 1 };
#define FINGER REAL(0.7)
#define BUMP REAL(0.3)
#define ROUND_ENOUGH REAL(0.25)

/* Anticlockwise on the screen, from the east. */
static const Point NEIGHBOURS[8] = {{1, 0}, {1, -1}, {0, -1}, {-1, -1}, {-1, 0}, {-1, 1}, {0, 1}, {1, 1}};

/* Follows the border from a pixel with background to its west. Returns the length, and twice the area. */
static int follow(const Hand *hand, int x, int y, Point *outline, int capacity, int32_t *area)
{
    int length = 0, way = 4, first_way = -1;
    *area = 0;
    for (;;) {
        int turns = 0;
        do
            way = (way + 1) & 7;
        while (!on_hand(hand, x + NEIGHBOURS[way].x, y + NEIGHBOURS[way].y) && ++turns < 8);
        if (turns == 8 || (way == first_way && x == outline[0].x && y == outline[0].y))
            return length;
        if (length == capacity)
            return OUTLINE_TOO_LONG;
        first_way = length ? first_way : way;
        outline[length++] = (Point){(int16_t)x, (int16_t)y};
        *area += (int16_t)y * NEIGHBOURS[way].x - (int16_t)x * NEIGHBOURS[way].y;
        x += NEIGHBOURS[way].x;
        y += NEIGHBOURS[way].y;
        way ^= 4;
    }
}

/* Walks west from the palm, past any holes, to the border that encloses it. */
static int trace_hand(const Hand *hand, Point *outline, int capacity)
{
    for (int x = hand->palm_x, y = hand->palm_y; x >= 0; x--) {
        if (!on_hand(hand, x, y) || on_hand(hand, x - 1, y))
            continue;
        int32_t area;
        int length = follow(hand, x, y, outline, capacity, &area);
        if (length < 0 || area > hand->palm_radius * hand->palm_radius)
            return length;
    }
    return NO_HAND;
}

TS_INLINE int wrap(int index, int length) { return index + (index < 0 ? length : index >= length ? -length : 0); }

/* Raises each score to the height over base of the triangle with the points `span` steps to either side. */
static void add_protrusion(const Point *outline, real *restrict score, int length, int span, int radius)
{
    int floor = radius * radius / 16;
    for (int i = 0; i < length; i++) {
        Point before = outline[wrap(i - span, length)], after = outline[wrap(i + span, length)];
        int16_t base_x = after.x - before.x, base_y = after.y - before.y;
        int32_t area = base_x * (int16_t)(outline[i].y - before.y) - base_y * (int16_t)(outline[i].x - before.x);
        int32_t base = squared(base_x, base_y) + floor;
        if (4 * area < base) /* below BUMP, so not worth a division */
            continue;
        real ratio = real_ratio(area, base);
        score[i] = ratio > score[i] ? ratio : score[i];
    }
}

/* Writes the mean of the roundest pixels behind the apex, and returns their best Z1. */
static real find_centre(const Hand *hand, Point apex, int base_x, int base_y, int radius, real *tip)
{
    real length = real_root(squared(base_x - apex.x, base_y - apex.y));
    length = length < REAL(1) ? REAL(1) : length;
    real axis_x = real_ratio(real_of(base_x - apex.x), length), axis_y = real_ratio(real_of(base_y - apex.y), length);
    real best = REAL(2);
    int start_x = 0, start_y = 0;
    for (int step = 1; step <= radius / 2; step++) {
        real cost = real_ratio(step, 5 * radius);
        if (cost >= best)
            break;
        int x = apex.x + real_round(axis_x * step), y = apex.y + real_round(axis_y * step);
        cost += roundness(hand, x, y, radius);
        if (cost < best) {
            best = cost;
            start_x = x - WINDOW;
            start_y = y - WINDOW;
        }
    }
    real z1[WINDOW_SIDE][WINDOW_SIDE];
    best = REAL(1);
    for (int y = 0; y < WINDOW_SIDE; y++)
        for (int x = 0; x < WINDOW_SIDE; x++) {
            z1[y][x] = roundness(hand, start_x + x, start_y + y, radius);
            best = z1[y][x] < best ? z1[y][x] : best;
        }
    int sum_x = 0, sum_y = 0, count = 0;
    for (int y = 0; y < WINDOW_SIDE; y++)
        for (int x = 0; x < WINDOW_SIDE; x++)
            if (4 * z1[y][x] <= 5 * best) {
                sum_x += start_x + x;
                sum_y += start_y + y;
                count++;
            }
    tip[0] = real_ratio(sum_x, count);
    tip[1] = real_ratio(sum_y, count);
    return best;
}

/* A forearm can be wider than the palm, but it widens by less than one part in six. */
static void move_palm_near(Hand *hand, int x, int y)
{
    int best = INT32_MIN, half = hand->deepest / 2;
    for (int row = 0; row < hand->rows; row++) {
        const uint8_t *cells = depth_row(hand, row);
        int down = __builtin_abs(row - y / GRID);
        for (int column = 0; column < hand->columns; column++) {
            if (cells[column] <= half)
                continue;
            int across = __builtin_abs(column - x / GRID);
            int merit = 6 * cells[column] - STEP * (across > down ? across + down * 3 / 8 : down + across * 3 / 8);
            if (merit > best) {
                best = merit;
                hand->palm_x = column * GRID;
                hand->palm_y = row * GRID;
                hand->palm_radius = cells[column] * GRID / STEP;
            }
        }
    }
}

/* Finds `wanted` tips, or every extended finger if it is 0. Returns how many, or a negative cause.
 * tips: MAX_TIPS pairs of x and y. palm: x, y and radius. Work space: depth, as in Hand; `capacity` pairs in
 * points; `capacity` scores. */
int fingertips_outline(const uint8_t *mask, int width, int height, int wanted, real *tips, int32_t *palm,
                       uint8_t *depth, int16_t *points, real *score, int capacity)
{
    Hand hand;
    Point *outline = (Point *)points;
    if (!measure_hand(&hand, mask, width, height, depth))
        return NO_HAND;
    int length = trace_hand(&hand, outline, capacity);
    if (length < 0)
        return length;
    int radius = hand.palm_radius, near = radius * 5 / 8, far = radius * 9 / 8, found = 0;
    for (int i = 0; i < length; i++)
        score[i] = 0;
    add_protrusion(outline, score, length, near, radius);
    add_protrusion(outline, score, length, far, radius);
    for (int proposal = 0; proposal < MAX_PROPOSALS && found < (wanted ? wanted : MAX_TIPS); proposal++) {
        int apex = 0, on_frame = 0;
        real best = 0;
        for (int i = 0; i < length; i++)
            if (score[i] > best)
                best = score[apex = i];
        if (best < (wanted ? BUMP : FINGER))
            break;
        for (int i = apex - far; i <= apex + far; i++) {
            Point point = outline[wrap(i, length)];
            score[wrap(i, length)] = 0;
            on_frame += !point.x || !point.y || point.x == width - 1 || point.y == height - 1;
        }
        if (on_frame > near) /* the frame cuts an arm off with sharp corners */
            continue;
        Point before = outline[wrap(apex - near, length)], after = outline[wrap(apex + near, length)];
        real *tip = tips + 2 * found;
        int base_x = (before.x + after.x) / 2, base_y = (before.y + after.y) / 2;
        if (find_centre(&hand, outline[apex], base_x, base_y, radius, tip) > ROUND_ENOUGH)
            continue;
        int x = real_floor(tip[0]), y = real_floor(tip[1]);
        if (!found)
            move_palm_near(&hand, x, y);
        real z2 = palm_distance(&hand, x, y), unit = real_of(hand.palm_radius);
        found += z2 > (wanted ? unit : unit * 3 / 2) && z2 < unit * 5;
    }
    palm[0] = hand.palm_x;
    palm[1] = hand.palm_y;
    palm[2] = hand.palm_radius;
    return found;
}
