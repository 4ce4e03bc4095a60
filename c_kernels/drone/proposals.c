/* Boxes that may hold a person: foreground share by block, clustering, suppression, enlargement. */
#include "drone.h"

#ifdef PAPER
#define BLOCK_COLUMNS(width) 8
#define BLOCK_ROWS(height) 6
#else
/* The paper's blocks are 80 pixels wide, so two people a stride apart share a box. */
#define BLOCK_COLUMNS(width) ((width) / TILE)
#define BLOCK_ROWS(height) ((height) / TILE)
#endif

enum {
    SHARE_DIVISOR = 64, /* a block is active when more than 1/64 of it is foreground */
    MIN_HEIGHT = 32,    /* a quarter of the classifier's window */
    MAX_CLUSTERS = 64,
};

void count_tiles(const uint8_t *mask, int width, int height, uint8_t *counts)
{
    for (int y = 0; y < height; y += TILE)
        for (int x = 0; x < width; x += TILE) {
            uint32_t sums = 0; /* four counters of a byte each */
            __builtin_prefetch(mask + (y + TILE) * width + x * TILE);
            for (int row = 0; row < TILE; row++) {
                uint32_t halves[2];
                __builtin_memcpy(halves, mask + (y + row) * width + x, TILE);
                sums += (halves[0] & 0x01010101) + (halves[1] & 0x01010101);
            }
            *counts++ = sums * 0x01010101 >> 24;
        }
}

int take_cluster(uint8_t *active, int columns, int rows, int seed, uint16_t *members)
{
    int count = 1;
    members[0] = seed;
    active[seed] = 0;
    for (int next = 0; next < count; next++) {
        int column = members[next] % columns, row = members[next] / columns;
        for (int y = most(row - 1, 0); y <= least(row + 1, rows - 1); y++)
            for (int x = most(column - 1, 0); x <= least(column + 1, columns - 1); x++)
                if (active[y * columns + x]) {
                    active[y * columns + x] = 0;
                    members[count++] = y * columns + x;
                }
    }
    return count;
}

typedef struct { int left, top, right, bottom; } Span; /* right and bottom lie just outside */

static Span tiles_of_block(const Drone *drone, int block)
{
    int columns = BLOCK_COLUMNS(drone->width), rows = BLOCK_ROWS(drone->height);
    int across = drone->width / TILE, down = drone->height / TILE, x = block % columns, y = block / columns;
    return (Span){x * across / columns, y * down / rows, (x + 1) * across / columns, (y + 1) * down / rows};
}

static int is_active(const Drone *drone, const uint8_t *counts, int block)
{
#ifdef PAPER
    Span tiles = tiles_of_block(drone, block);
    int pixels = 0;
    for (int y = tiles.top; y < tiles.bottom; y++)
        for (int x = tiles.left; x < tiles.right; x++)
            pixels += counts[y * (drone->width / TILE) + x];
    return pixels * SHARE_DIVISOR > (tiles.right - tiles.left) * (tiles.bottom - tiles.top) * TILE * TILE;
#else
    return counts[block] * SHARE_DIVISOR > TILE * TILE;
#endif
}

/* Widens a span to hold the foreground of the tile whose first pixel is (left, top). */
static Span include_tile(const Drone *drone, Span s, int left, int top)
{
    if (left >= s.left && top >= s.top && left + TILE <= s.right && top + TILE <= s.bottom)
        return s;
    for (int y = top; y < top + TILE; y++) {
        uint64_t row;
        __builtin_memcpy(&row, drone->mask + y * drone->width + left, TILE);
        if (row)
            s = (Span){least(s.left, left + __builtin_ctzll(row) / 8), least(s.top, y),
                       most(s.right, left + TILE - __builtin_clzll(row) / 8), most(s.bottom, y + 1)};
    }
    return s;
}

/* The tight box round the foreground of these blocks. */
static Box measure(const Drone *drone, const uint8_t *counts, const uint16_t *blocks, int count)
{
    Span s = {drone->width, drone->height, 0, 0};
    int pixels = 0, moment = 0;
    while (count--) {
        Span tiles = tiles_of_block(drone, blocks[count]);
        for (int y = tiles.top; y < tiles.bottom; y++)
            for (int x = tiles.left; x < tiles.right; x++) {
                int found = counts[y * (drone->width / TILE) + x];
                if (found)
                    s = include_tile(drone, s, x * TILE, y * TILE);
                pixels += found;
                moment += found * (x * TILE + TILE / 2);
            }
    }
    return (Box){s.left, s.top, s.right - s.left, s.bottom - s.top, pixels, moment / pixels, 0, POSE_OTHER};
}

static int mostly_overlap(const Box *a, const Box *b)
{
    int width = most(least(a->x + a->width, b->x + b->width) - most(a->x, b->x), 0);
    int height = most(least(a->y + a->height, b->y + b->height) - most(a->y, b->y), 0);
    return 2 * width * height > least(a->width * a->height, b->width * b->height);
}

void propose_boxes(const Drone *drone)
{
    static uint8_t counts[MAX_TILES], active[MAX_TILES];
    static uint16_t members[MAX_TILES];
    int columns = BLOCK_COLUMNS(drone->width), rows = BLOCK_ROWS(drone->height);
    count_tiles(drone->mask, drone->width, drone->height, counts);
    for (int block = 0; block < columns * rows; block++)
        active[block] = is_active(drone, counts, block);

    Box found[MAX_CLUSTERS + 1]; /* largest first; the last place takes the one that drops out */
    int count = 0;
    for (int block = 0; block < columns * rows; block++) {
        if (!active[block])
            continue;
        Box box = measure(drone, counts, members, take_cluster(active, columns, rows, block, members));
        if (box.height < MIN_HEIGHT)
            continue;
        int place = count;
        for (; place && found[place - 1].pixels < box.pixels; place--)
            found[place] = found[place - 1];
        found[place] = box;
        count = least(count + 1, MAX_CLUSTERS);
    }

    Box *kept = boxes_of(drone);
    int kept_count = 0;
    for (int index = 0; index < count && kept_count < MAX_BOXES; index++) {
        int suppressed = 0;
        for (int other = 0; other < kept_count; other++)
            suppressed |= mostly_overlap(&found[index], &kept[other]);
        if (!suppressed)
            kept[kept_count++] = found[index];
    }
    for (Box *box = kept; box < kept + kept_count; box++) {
        int wider = (box->width + 5) / 10, taller = (box->height + 5) / 10; /* 1.2 times in all */
        box->x -= wider, box->width += 2 * wider;
        box->y -= taller, box->height += 2 * taller;
    }
    status_of(drone)->boxes = kept_count;
}
