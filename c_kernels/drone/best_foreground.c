/* Foreground against a background that shakes, and that may have been learnt with people in it.
 *
 * In place of 30 samples, each pixel of the background keeps its median colour and its noise. A pixel
 * of the frame differs by how far it lies outside the range of that pixel and its four neighbours, so
 * what stabilisation leaves over costs nothing. Still regions whose outline is in the background and
 * not in the frame are ghosts, and are learnt again. */
#include "drone.h"
#include "simd.h"
#include <string.h>

enum {
    THRESHOLD = 18,     /* grey levels beyond a pixel's noise */
    CLOSING = 3,        /* gaps of twice this many pixels are filled */
    MARGIN = 48,        /* of background kept round the view */
    MAX_DRIFT = 8,      /* pixels before the background is moved to keep the view in its middle */
    BORDER = 16,        /* of zeros round a working picture */
    SETTLED = 20,       /* votes after which a background pixel yields only as a ghost */
    STILL_FRAMES = 6,   /* beyond this, age counts every eighth frame */
    OLD_AGE = STILL_FRAMES + 3,
    OUTLINE_STEP = 6,   /* pixels across an outline over which its contrast is measured */
    LOST_FRAMES = 8,    /* this long with most of the view in the foreground means another scene */
};

/* The background's planes, interleaved by row. */
enum {
    LUMA, RED, BLUE, /* brightness and two colour differences */
    NOISE,
    VOTES,           /* for this colour; 0 where nothing is known */
    COVER, AGE,      /* the brightness of the foreground here, and how long it has been the same */
    PLANES
};

typedef struct {
    int32_t origin[2]; /* the shift at which the view is in the middle of the background */
    float drift[2];    /* the shift from there, smoothed */
    int32_t lost_frames;
    uint8_t memory[];
} State;

typedef struct {
    const uint8_t *frame;
    uint8_t *mask;
    int width, height, frames;
    uint8_t *background;
    int plane, row;     /* bytes between the background's planes, and between its rows */
    int32_t motion[6];  /* in 65536ths of a pixel: at the top left corner, then for each step right and down */
    uint8_t gain;       /* in 128ths: undoes the camera's change of exposure */
    uint8_t still_age;  /* from which foreground counts as still on this frame */
    uint8_t *excess, *clear, *spare; /* working pictures */
    int pitch;
} Scene;

typedef struct { Bytes luma, red, blue; } Colours;

static int model_bytes(int width, int height) { return (width + 2 * MARGIN) * (height + 2 * MARGIN) * PLANES; }
static int picture_bytes(int width, int height) { return (width + BORDER) * (height + 2 * BORDER); }

int32_t background_bytes(int32_t width, int32_t height)
{
    return sizeof(State) + model_bytes(width, height) + 4 * picture_bytes(width, height);
}

View background_view(const Drone *drone)
{
    const State *state = (const State *)drone->background;
    int row = (drone->width + 2 * MARGIN) * PLANES;
    return (View){state->memory + MARGIN * row + MARGIN, row, {state->origin[0], state->origin[1]}};
}

/* The background behind pixel (x, y). The 16 pixels of a vector move as one. */
INLINE uint8_t *behind(const Scene *s, int x, int y)
{
    int middle = (x & ~15) + 8;
    int right = (s->motion[0] + s->motion[1] * middle + s->motion[2] * y) >> 16;
    int down = (s->motion[3] + s->motion[4] * middle + s->motion[5] * y) >> 16;
    right = clamp(right, 1 - MARGIN, MARGIN - 1), down = clamp(down, 1 - MARGIN, MARGIN - 1);
    return s->background + (y + MARGIN - down) * s->row + x + MARGIN - right;
}

/* The board's prefetcher stops at each page and follows few streams. Called for each vector of a row,
 * this asks for the first `planes` planes of another row of the background, and a row of the frame. */
INLINE void fetch_ahead(const Scene *s, const uint8_t *known, int planes, int x, int frame_y)
{
    __builtin_prefetch(known + (planes + 1) * x), __builtin_prefetch(known + (planes + 1) * x + 64);
    __builtin_prefetch(s->frame + (frame_y * s->width + x) * 3);
}

INLINE Colours colours_at(const Scene *s, int x, int y)
{
    Rgb pixel = load_rgb(s->frame + (y * s->width + x) * 3);
    return (Colours){scale(brightness(pixel), s->gain), (Bytes)half_difference(pixel.red, pixel.green) ^ 128,
                     (Bytes)half_difference(pixel.blue, pixel.green) ^ 128};
}

/* Moves the background under a view that has drifted, and forgets what comes in at the edges. */
static void scroll(const Scene *s, int right, int down)
{
    int rows = s->height + 2 * MARGIN, kept = s->plane - magnitude(right);
    for (int step = 0; step < rows; step++) {
        int y = down > 0 ? rows - 1 - step : step, from = y - down;
        for (int plane = 0; plane < PLANES; plane++) {
            uint8_t *to = s->background + y * s->row + plane * s->plane;
            if (from < 0 || from >= rows || kept <= 0) {
                memset(to, 0, s->plane);
                continue;
            }
            memmove(to + most(right, 0), to - down * s->row + most(-right, 0), kept);
            memset(right > 0 ? to : to + kept, 0, magnitude(right));
        }
    }
}

/* Scrolls the background if the view has drifted, and sets the scene's motion relative to it. */
static void follow(Scene *s, State *state, const float *motion)
{
    for (int axis = 0; axis < 2; axis++)
        state->drift[axis] += (motion[3 * axis] - state->origin[axis] - state->drift[axis]) / 12;
    int right = nearest(state->drift[0]), down = nearest(state->drift[1]);
    if (s->frames >= LEARNING_FRAMES && most(magnitude(right), magnitude(down)) > MAX_DRIFT) {
        scroll(s, right, down);
        state->origin[0] += right, state->origin[1] += down;
        state->drift[0] -= right, state->drift[1] -= down;
    }
    for (int axis = 0; axis < 2; axis++, motion += 3) {
        s->motion[3 * axis] = nearest(65536 * (motion[0] - state->origin[axis] - motion[1] - motion[2] + 0.5f));
        s->motion[3 * axis + 1] = nearest(2 * 65536 * motion[1] / s->width);
        s->motion[3 * axis + 2] = nearest(2 * 65536 * motion[2] / s->height);
    }
}

/* The median ratio of the background to the frame, on a sparse grid of mid-grey pixels. */
static uint8_t exposure_gain(const Scene *s)
{
    uint16_t counts[256] = {0};
    int count = 0, gain = 0;
    for (int y = 8; y < s->height; y += 24)
        for (int x = 8; x < s->width; x += 16) {
            const uint8_t *rgb = s->frame + (y * s->width + x) * 3, *known = behind(s, x, y);
            int luma = (rgb[0] + 2 * rgb[1] + rgb[2] + 2) / 4;
            if (known[VOTES * s->plane] && luma > 32 && luma < 240)
                counts[least((*known * 128 + luma / 2) / luma, 255)]++, count++;
        }
    if (count < 16)
        return 128;
    for (int below = counts[0]; 2 * below < count;)
        below += counts[++gain];
    /* Falling short of the ratio lets the background creep to the new exposure. */
    return most(gain - clamp(gain - 128, -1, 1), 64);
}

typedef struct { Bytes low, high; } Range;

INLINE Range range_near(const uint8_t *known, int row)
{
    Bytes centre = load(known), left = load(known - 1), right = load(known + 1);
    Bytes up = load(known - row), down = load(known + row);
    return (Range){lower(lower(lower(left, right), lower(up, down)), centre),
                   higher(higher(higher(left, right), higher(up, down)), centre)};
}

INLINE Bytes outside(Bytes value, Range range)
{
    return subtract_saturating(value, range.high) | subtract_saturating(range.low, value);
}

/* How far each pixel is from the background, beyond its usual noise. */
static void measure_excess(const Scene *scene)
{
    const Scene s = *scene; /* a copy that the byte stores cannot alias */
    for (int y = 0; y < s.height; y++) {
        const uint8_t *ahead = behind(&s, 0, y) + 3 * s.row;
        for (int x = 0; x < s.width; x += 16) {
            const uint8_t *known = behind(&s, x, y);
            fetch_ahead(&s, ahead, VOTES + 1, x, y + 2);
            Colours now = colours_at(&s, x, y);
            Range luma = range_near(known, s.row);
            luma.low -= luma.low >> 3; /* a light shadow is not an object */
            Bytes colour = add_saturating(outside(now.red, range_near(known + RED * s.plane, s.row)),
                                          outside(now.blue, range_near(known + BLUE * s.plane, s.row)));
            Bytes distance = add_saturating(outside(now.luma, luma), add_saturating(colour, colour));
            Bytes excess = subtract_saturating(distance, load(known + NOISE * s.plane));
            excess &= ~is_zero(load(known + VOTES * s.plane));
            store(s.excess + y * s.pitch + x, excess);
        }
    }
}

/* Weights of 1, 2, 2, 2 and 1. */
INLINE Bytes blur(Bytes a, Bytes b, Bytes c, Bytes d, Bytes e)
{
    return mean_up(mean_down(b, d), mean_down(c, mean_up(a, e)));
}

/* Thresholds the smoothed excess. No pixel counts for more than two, so that an outline stays where it is. */
static void smooth(const Scene *scene)
{
    const Scene s = *scene;
    const Bytes cap = splat(2 * THRESHOLD);
    for (int y = 0; y < s.height; y++)
        for (int index = y * s.pitch; index < y * s.pitch + s.width; index += 16) {
            const uint8_t *at = s.excess + index;
            store(s.spare + index, blur(lower(load(at - 2), cap), lower(load(at - 1), cap), lower(load(at), cap),
                                        lower(load(at + 1), cap), lower(load(at + 2), cap)));
        }
    for (int y = 0; y < s.height; y++)
        for (int index = y * s.pitch; index < y * s.pitch + s.width; index += 16) {
            const uint8_t *at = s.spare + index;
            Bytes mean = blur(load(at - 2 * s.pitch), load(at - s.pitch), load(at), load(at + s.pitch),
                              load(at + 2 * s.pitch));
            store(s.clear + index, above(mean, splat(THRESHOLD - 2)));
        }
}

/* Whether anything is set within `reach` steps. */
INLINE Bytes any_near(const uint8_t *at, int step, int reach)
{
    Bytes found = load(at);
    for (int offset = 1; offset <= reach; offset++)
        found |= load(at - offset * step) | load(at + offset * step);
    return found;
}

INLINE void spread(const Scene *s, const uint8_t *from, uint8_t *to, int step, uint8_t flip)
{
    for (int y = 0; y < s->height; y++)
        for (int index = y * s->pitch; index < y * s->pitch + s->width; index += 16)
            store(to + index, any_near(from + index, step, CLOSING) ^ flip);
}

/* Closes the gaps in what `smooth` found, and leaves `clear` set away from the foreground. */
static void draw_mask(const Scene *scene)
{
    const Scene s = *scene;
    spread(&s, s.clear, s.spare, 1, 0);
    spread(&s, s.spare, s.clear, s.pitch, 255);
    spread(&s, s.clear, s.spare, 1, 0);
    for (int y = 0; y < s.height; y++)
        for (int x = 0; x < s.width; x += 16) {
            const uint8_t *at = s.spare + y * s.pitch + x, *excess = s.excess + y * s.pitch + x;
            Bytes mask = ~any_near(at, s.pitch, CLOSING);
            if (any(mask)) {
                /* Blur draws a halo round a strong object, so its rim must have most of the nearby contrast. */
                Bytes rim = any_near(at - 1, s.pitch, CLOSING + 1) | any_near(at + 1, s.pitch, CLOSING + 1), peak = {0};
                for (int down = -2; down <= 2; down += 2)
                    for (int right = -2; right <= 2; right += 2)
                        peak = higher(peak, load(excess + down * s.pitch + right));
                mask &= ~rim | above(load(excess), higher(scale(peak, 5 * 128 / 8), splat(THRESHOLD)));
            }
            store(s.mask + y * s.width + x, mask);
        }
}

/* Where `creeping`, a step of one level towards the frame, which settles on the median. Where `fresh`, a copy. */
INLINE void update_colours(const Scene *s, uint8_t *known, Colours now, Bytes creeping, Bytes fresh)
{
    const Bytes planes[] = {now.luma, now.red, now.blue};
    for (int plane = LUMA; plane <= BLUE; plane++, known += s->plane) {
        Bytes value = load(known);
        value += (above(value, planes[plane]) - above(planes[plane], value)) & creeping;
        store(known, choose(fresh, planes[plane], value));
    }
}

/* Updates the background, and marks in `still` the foreground that has stopped changing. */
static void learn(const Scene *scene, uint8_t *still)
{
    const Scene s = *scene;
    const Bytes one = splat(1), slow_tick = splat(s.frames % 8 == 0);
    /* Once learnt, what is far from any foreground is updated on every other frame. */
    int period = s.frames < LEARNING_FRAMES ? 1 : 2;
    /* Noise rises by up to 4 and falls by 1 in four updates, so about one frame in 16 exceeds it. */
    const Bytes quietening = splat(s.frames / period % 4 == 0);
    /* From the bottom up, since those rows are still in the cache. */
    for (int y = s.height - 1; y >= 0; y--) {
        const uint8_t *ahead = behind(&s, 0, y) - period * s.row;
        int due = (y + s.frames) % period == 0;
        for (int x = 0; x < s.width; x += 16) {
            Bytes clear = load(s.clear + y * s.pitch + x);
            if (due)
                fetch_ahead(&s, ahead, PLANES, x, y - period);
            else if (!any(~clear)) {
                store(still + y * s.width + x, splat(0));
                continue;
            }
            uint8_t *known = behind(&s, x, y);
            Colours now = colours_at(&s, x, y);
            Bytes excess = load(s.excess + y * s.pitch + x);
            Bytes mask = load(s.mask + y * s.width + x), votes = load(known + VOTES * s.plane);

            Bytes age = load(known + AGE * s.plane), cover = load(known + COVER * s.plane);
            Bytes same = mask & above(splat(2 * THRESHOLD), difference(now.luma, cover));
            age = add_saturating(age, choose(above(age, splat(STILL_FRAMES)), slow_tick, one)) & same;
            store(known + AGE * s.plane, age);
            store(known + COVER * s.plane, choose(same, cover, now.luma));
            store(still + y * s.width + x, above(age, splat(s.still_age - 1)));

            /* A majority vote, until one colour is well ahead. What stays for a minute is background. */
            Bytes unsettled = above(splat(SETTLED), votes), differs = above(excess, splat(THRESHOLD));
            votes = choose(differs, subtract_saturating(votes, one & unsettled), votes + (one & unsettled));
            Bytes fresh = is_zero(votes) | is_zero(load(known + VOTES * s.plane)) | is_zero(~age);
            store(known + VOTES * s.plane, choose(fresh, one, votes));

            update_colours(&s, known, now, clear | (unsettled & ~differs), fresh);

            Bytes noise = load(known + NOISE * s.plane);
            Bytes rise = choose(clear, lower(excess, splat(4)), slow_tick & mask & ~same);
            store(known + NOISE * s.plane, subtract_saturating(add_saturating(noise, rise), quietening & clear));
        }
    }
}

/* Positive if the step from `inner` to `outer` is sharper in the background than in the frame. */
static int outline_vote(const Scene *s, int inner_x, int inner_y, int outer_x, int outer_y)
{
    const uint8_t *a = s->frame + (inner_y * s->width + inner_x) * 3;
    const uint8_t *b = s->frame + (outer_y * s->width + outer_x) * 3;
    int red = a[0] - b[0], green = a[1] - b[1], blue = a[2] - b[2];
    int seen = magnitude(red + 2 * green + blue) / 4 + magnitude(red - green) + magnitude(blue - green);
    a = behind(s, inner_x, inner_y), b = behind(s, outer_x, outer_y);
    int known = magnitude(*a - *b) + 2 * magnitude(a[RED * s->plane] - b[RED * s->plane]) +
                2 * magnitude(a[BLUE * s->plane] - b[BLUE * s->plane]);
    return (known > seen + THRESHOLD / 2) - (seen > known);
}

/* Polls the outline of a still region at four points a tile. */
static int is_ghost(const Scene *s, const uint8_t *still, const uint16_t *tiles, int count)
{
    static const int8_t ways[4][2] = {{1, 0}, {-1, 0}, {0, 1}, {0, -1}};
    int balance = 0, votes = 0, moving = 0, across = s->width / TILE;
    for (int index = 0; index < count; index++)
        for (int point = 0; point < 4; point++) {
            int x = tiles[index] % across * TILE + point % 2 * 4 + 1;
            int y = tiles[index] / across * TILE + point / 2 * 4 + 1;
            for (int way = 0; way < 4 && still[y * s->width + x]; way++) {
                int outer_x = x + OUTLINE_STEP * ways[way][0], outer_y = y + OUTLINE_STEP * ways[way][1];
                if (outer_x < 0 || outer_x >= s->width || outer_y < 0 || outer_y >= s->height)
                    continue;
                if (s->mask[outer_y * s->width + outer_x]) {
                    moving += !still[outer_y * s->width + outer_x];
                    continue;
                }
                balance += outline_vote(s, x, y, outer_x, outer_y);
                votes++;
            }
        }
    if (votes * votes < 4 * count) /* too little outline for its size: the inside of something larger */
        return 0;
    /* Part of a slow object can pass for still, so a young region needs a clearer majority. */
    return s->still_age == OLD_AGE ? 6 * balance > votes + moving : votes >= 8 && 2 * balance > votes + moving;
}

/* Gives a tile's foreground to the background, with the fringe that lies in emptier tiles. */
static void forget(const Scene *s, int left, int top)
{
    int x = clamp(left - TILE / 2, 0, s->width - 16);
    for (int y = most(top - TILE / 2, 0); y < least(top + 3 * TILE / 2, s->height); y++) {
        uint8_t *mask = s->mask + y * s->width + x;
        update_colours(s, behind(s, x, y), colours_at(s, x, y), splat(0), load(mask));
        store(mask, splat(0));
    }
}

static void remove_ghosts(const Scene *s, const uint8_t *still)
{
    static uint8_t active[MAX_TILES];
    static uint16_t tiles[MAX_TILES];
    int across = s->width / TILE, down = s->height / TILE;
    count_tiles(still, s->width, s->height, active);
    for (int tile = 0; tile < across * down; tile++)
        active[tile] = active[tile] >= TILE * TILE / 5;
    for (int seed = 0; seed < across * down; seed++) {
        if (!active[seed])
            continue;
        int count = take_cluster(active, across, down, seed, tiles);
        if (is_ghost(s, still, tiles, count))
            while (count--)
                forget(s, tiles[count] % across * TILE, tiles[count] / across * TILE);
    }
}

static int is_mostly_foreground(const Scene *s)
{
    int balance = 0;
    for (int y = 8; y < s->height; y += 16)
        for (int x = 8; x < s->width; x += 16)
            balance += s->mask[y * s->width + x] ? 1 : -1;
    return balance > 0;
}

void find_foreground(const Drone *drone)
{
    State *state = (State *)drone->background;
    Status *status = status_of(drone);
    int width = drone->width, height = drone->height, plane = width + 2 * MARGIN, pitch = width + BORDER;
    uint8_t *pictures = state->memory + model_bytes(width, height) + BORDER * pitch;
    int size = picture_bytes(width, height);
    Scene s = {drone->frame, drone->mask, width, height, status->frames, state->memory, plane, plane * PLANES,
               .excess = pictures, .clear = pictures + size, .spare = pictures + 2 * size, .pitch = pitch};
    uint8_t *still = pictures + 3 * size;

    follow(&s, state, drone->motion);
    s.gain = exposure_gain(&s);
    /* Taking turns keeps an old ghost apart from the slow person who left it. */
    s.still_age = s.frames % 2 ? OLD_AGE : STILL_FRAMES;
    measure_excess(&s);
    smooth(&s);
    draw_mask(&s);
    learn(&s, still);
    remove_ghosts(&s, still);

    state->lost_frames = is_mostly_foreground(&s) ? state->lost_frames + 1 : 0;
    if (state->lost_frames == LOST_FRAMES) {
        memset(state, 0, sizeof *state + model_bytes(width, height));
        status->frames = 0;
    } else
        status->frames++;
    if (status->frames <= LEARNING_FRAMES)
        memset(drone->mask, 0, width * height);
}
