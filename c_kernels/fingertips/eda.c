/* The published solver. The reference is host/workloads/fingertips/eda.py; only the random numbers differ. */
#include "hand.h"

enum { MAX_POPULATION = 64, LLOYD_ROUNDS = 8, FINE = 4 /* fraction bits of a centre */ };
#define FAR REAL(1000)

typedef struct {
    int32_t pixels, population, generations;
    int32_t max_spread, min_spread; /* sixteenths of a pixel */
    int32_t whole_hand;
    uint32_t seed;
} Settings;

typedef struct {
    Point *pixels;
    real cost[2];
    int rank;
    real room; /* the crowding distance */
} Individual;

TS_INLINE uint32_t next_random(uint32_t *state)
{
    *state ^= *state << 13;
    *state ^= *state >> 17;
    return *state ^= *state << 5;
}

TS_INLINE int random_below(uint32_t *state, int limit) { return (int)(ts_mulu16(next_random(state), limit) >> 16); }

/* Near normal: the sum of four bytes deviates by 147.8, and 443 is 2^16 over that. Both in sixteenths. */
TS_INLINE int random_normal(uint32_t *state, int16_t spread)
{
    uint32_t bits = next_random(state);
    int16_t sum = (int16_t)((bits & 255) + (bits >> 8 & 255) + (bits >> 16 & 255) + (bits >> 24) - 510);
    return ts_mul32x16(sum * spread, 443);
}

/* Writes Z1 and Z2 at each pixel that may be chosen, and a Z2 of 0 elsewhere. Returns how many may be. */
static int map_objectives(Hand *hand, int whole_hand, real *costs)
{
    int half = hand->deepest / 2, allowed = 0;
    for (int i = 0; i < (hand->rows + 2) * (hand->columns + 2); i++)
        hand->depth[i] = hand->depth[i] < half ? 255 : 0;
    chamfer(hand);
    for (int y = 0; y < hand->height; y++) {
        const uint8_t *to_palm = depth_row(hand, y / GRID);
        for (int x = 0; x < hand->width; x++, costs += 2) {
            costs[1] = 0;
            if (on_hand(hand, x, y) && (whole_hand || to_palm[x / GRID] > half + half / 2)) {
                costs[0] = roundness(hand, x, y, hand->palm_radius);
                costs[1] = palm_distance(hand, x, y) / 64; /* so that an individual's sum fits Q16.16 */
                allowed++;
            }
        }
    }
    return allowed;
}

/* Draws distinct allowed pixels around the centres, or anywhere if `count` is 0, and evaluates them. */
static void sample(Individual *child, int pixels, const Hand *hand, real *costs, const Point *centres, int count,
                   int spread, uint32_t *state)
{
    child->cost[0] = child->cost[1] = 0;
    for (int found = 0, draws = 0; found < pixels;) {
        int x, y;
        if (count && spread < 4096) {
            Point centre = centres[random_below(state, count)];
            x = ts_round_shift(centre.x + random_normal(state, (int16_t)spread), FINE);
            y = ts_round_shift(centre.y + random_normal(state, (int16_t)spread), FINE);
            if (++draws == 16 * pixels) { /* the centres' surroundings hold too few pixels */
                spread += spread / 2 + 1;
                draws = 0;
            }
        } else {
            x = random_below(state, hand->width);
            y = random_below(state, hand->height);
        }
        if (!in_frame(hand, x, y))
            continue;
        real *cost = costs + 2 * (y * hand->width + x);
        if (cost[1] <= 0)
            continue;
        cost[1] = -cost[1]; /* marks the pixel as taken */
        child->cost[0] += cost[0];
        child->cost[1] += cost[1];
        child->pixels[found++] = (Point){(int16_t)x, (int16_t)y};
    }
    for (int i = 0; i < pixels; i++) {
        real *z2 = costs + 2 * (child->pixels[i].y * hand->width + child->pixels[i].x) + 1;
        *z2 = -*z2;
    }
}

static int by_cost(const Individual *a, const Individual *b)
{
    return a->cost[0] < b->cost[0] || (a->cost[0] == b->cost[0] && a->cost[1] < b->cost[1]);
}

static int by_rank(const Individual *a, const Individual *b)
{
    return a->rank < b->rank || (a->rank == b->rank && a->room > b->room);
}

/* Stable, and quick on a few dozen. */
TS_INLINE void sort(Individual **all, int size, int (*before)(const Individual *, const Individual *))
{
    for (int i = 1; i < size; i++) {
        Individual *moved = all[i];
        int j = i;
        for (; j && before(moved, all[j - 1]); j--)
            all[j] = all[j - 1];
        all[j] = moved;
    }
}

/* Non-dominated sorting. With two objectives, in order of the first, each individual joins the first front
 * whose latest member it beats on the second. */
static void rank(Individual **all, int size)
{
    real latest[2 * MAX_POPULATION];
    int fronts = 0;
    sort(all, size, by_cost);
    for (int i = 0; i < size; i++) {
        int front = 0;
        while (front < fronts && latest[front] <= all[i]->cost[1])
            front++;
        fronts += front == fronts;
        latest[front] = all[i]->cost[1];
        all[i]->rank = front;
        all[i]->room = FAR;
    }
    sort(all, size, by_rank);
    for (int first = 0, last = 0; first < size; first = ++last) {
        while (last + 1 < size && all[last + 1]->rank == all[first]->rank)
            last++;
        for (int i = first + 1; i < last; i++)
            all[i]->room = real_ratio(all[i + 1]->cost[0] - all[i - 1]->cost[0], all[last]->cost[0] - all[first]->cost[0]) +
                           real_ratio(all[i - 1]->cost[1] - all[i + 1]->cost[1], all[first]->cost[1] - all[last]->cost[1]);
    }
    sort(all, size, by_rank);
}

TS_INLINE int nearest(Point pixel, const Point *centres, int count, int32_t *distance)
{
    int best = 0;
    *distance = INT32_MAX;
    for (int k = 0; k < count; k++) {
        int32_t to_centre = squared((pixel.x << FINE) - centres[k].x, (pixel.y << FINE) - centres[k].y);
        if (to_centre < *distance) {
            *distance = to_centre;
            best = k;
        }
    }
    return best;
}

/* K-means on the pixels of the first front, from farthest-first seeds. */
static void cluster(Individual *const *all, const Settings *settings, Point *centres, int count)
{
    int members = 1;
    int32_t distance;
    while (members < settings->population && !all[members]->rank)
        members++;
    for (int k = 0; k < count; k++) {
        int32_t farthest = -1;
        for (int i = 0; i < members; i++)
            for (const Point *pixel = all[i]->pixels; pixel < all[i]->pixels + settings->pixels; pixel++) {
                nearest(*pixel, centres, k, &distance);
                if (distance > farthest) {
                    farthest = distance;
                    centres[k] = (Point){(int16_t)(pixel->x << FINE), (int16_t)(pixel->y << FINE)};
                }
            }
    }
    for (int round = 0, moved = 1; round < LLOYD_ROUNDS && moved; round++) {
        int32_t sum_x[MAX_TIPS] = {0}, sum_y[MAX_TIPS] = {0}, size[MAX_TIPS] = {0};
        for (int i = 0; i < members; i++)
            for (const Point *pixel = all[i]->pixels; pixel < all[i]->pixels + settings->pixels; pixel++) {
                int k = nearest(*pixel, centres, count, &distance);
                sum_x[k] += pixel->x << FINE;
                sum_y[k] += pixel->y << FINE;
                size[k]++;
            }
        moved = 0;
        for (int k = 0; k < count; k++)
            if (size[k]) {
                Point mean = {(int16_t)(sum_x[k] / size[k]), (int16_t)(sum_y[k] / size[k])};
                moved |= mean.x != centres[k].x || mean.y != centres[k].y;
                centres[k] = mean;
            }
    }
}

/* Finds `count` tips. Returns that count, or a negative cause. tips, palm and depth are as for
 * fingertips_outline. Work space: two costs a pixel; 2 x population x pixels pairs in points. */
int fingertips_eda(const uint8_t *mask, int width, int height, int count, real *tips, int32_t *palm,
                   uint8_t *depth, int16_t *points, real *costs, const Settings *settings)
{
    Hand hand;
    Individual individuals[2 * MAX_POPULATION], *all[2 * MAX_POPULATION];
    Point centres[MAX_TIPS];
    int size = settings->population, pixels = settings->pixels;
    uint32_t state = (settings->seed * 2654435761u + 0x9e3779b9u) | 1;
    if (!measure_hand(&hand, mask, width, height, depth))
        return NO_HAND;
    if (map_objectives(&hand, settings->whole_hand, costs) < 2 * pixels)
        return TOO_FEW_PIXELS;
    for (int i = 0; i < 2 * size; i++) {
        all[i] = individuals + i;
        all[i]->pixels = (Point *)points + i * pixels;
    }
    for (int i = 0; i < size; i++)
        sample(all[i], pixels, &hand, costs, centres, 0, 0, &state);
    rank(all, size);
    int fall = settings->max_spread - settings->min_spread, steps = settings->generations - 1;
    for (int generation = 0; generation < settings->generations; generation++) {
        int spread = settings->max_spread - (steps ? fall * generation / steps : 0);
        cluster(all, settings, centres, count);
        for (int i = size; i < 2 * size; i++)
            sample(all[i], pixels, &hand, costs, centres, count, spread, &state);
        rank(all, 2 * size);
    }
    cluster(all, settings, centres, count);
    for (int k = 0; k < count; k++) {
        tips[2 * k] = real_of(centres[k].x) / (1 << FINE);
        tips[2 * k + 1] = real_of(centres[k].y) / (1 << FINE);
    }
    palm[0] = hand.palm_x;
    palm[1] = hand.palm_y;
    palm[2] = hand.palm_radius;
    return count;
}
