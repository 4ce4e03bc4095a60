/* Coarse-to-fine stabilisation against a reference: the first frame, and then the learnt background,
 * which has no traffic in it.
 *
 * A template search on the edges at a quarter of the size finds the shift. Gauss-Newton steps on the
 * squared differences of a grid of patches, at a quarter and then at half size, refine it to an affine
 * motion, which covers roll and a rolling shutter. Both discount what moves by itself. */
#include "drone.h"
#include "simd.h"

enum {
    SEARCH = 8,        /* quarter-size pixels each way */
    EDGE_CAP = 6,      /* no edge counts for more, so a bold object cannot outvote a faint scene */
    PATCH = 16,
    PATCH_COLUMNS = 10,
    PATCH_ROWS = 8,
    STEPS = 4,         /* at each size, at most */
    REFERENCE_FRAMES = 16, /* between copies of the background */
    SLACK = 32,        /* bytes that a vector may overrun a picture by */
};

typedef struct { uint8_t *pixels; int width, height; } Picture;

typedef struct { Picture half, quarter, edges; } Pyramid;

typedef struct {
    int32_t origin[2]; /* the reference's own shift */
    uint8_t pyramids[]; /* the frame's, then the reference's */
} State;

/* The edges have zeros round them, for the search to slide over. */
static int edge_pitch(int width) { return (width / 4 + SEARCH + 15) & ~15; }

static int pyramid_bytes(int width, int height)
{
    return width * height * 5 / 16 + edge_pitch(width) * (height / 4 + 2 * SEARCH) + SLACK;
}

int32_t stabiliser_bytes(int32_t width, int32_t height) { return sizeof(State) + 2 * pyramid_bytes(width, height); }

static Pyramid lay_out(uint8_t *memory, int width, int height)
{
    int area = width * height / 16;
    return (Pyramid){{memory, width / 2, height / 2},
                     {memory + 4 * area, width / 4, height / 4},
                     {memory + 5 * area + SEARCH * edge_pitch(width), edge_pitch(width), height / 4}};
}

/* Halves a picture each way. It has 1 or 3 channels, and `pitch` bytes a row. */
INLINE void halve(const uint8_t *from, int pitch, int channels, Picture to)
{
    for (int y = 0; y < to.height; y++)
        for (int x = 0; x < to.width; x += 16) {
            int start = least(x, to.width - 16);
            Bytes sides[2];
            for (int side = 0; side < 2; side++) {
                const uint8_t *upper = from + 2 * y * pitch + (2 * start + 16 * side) * channels;
                const uint8_t *under = upper + pitch;
                __builtin_prefetch(upper + 2 * pitch), __builtin_prefetch(under + 2 * pitch);
                sides[side] = channels == 1 ? mean_up(load(upper), load(under))
                                            : mean_up(brightness(load_rgb(upper)), brightness(load_rgb(under)));
            }
            store(to.pixels + y * to.width + start, mean_down(evens(sides[0], sides[1]), odds(sides[0], sides[1])));
        }
}

/* Fills in the rest from the half-size picture. Edges are blind to exposure and to flat surfaces. */
static void complete(Pyramid pyramid)
{
    int width = pyramid.quarter.width;
    halve(pyramid.half.pixels, pyramid.half.width, 1, pyramid.quarter);
    for (int y = 2; y < pyramid.quarter.height - 2; y++)
        for (int x = 2; x < width - 2; x += 16) {
            int start = least(x, width - 18);
            const uint8_t *centre = pyramid.quarter.pixels + y * width + start;
            Bytes around = mean_up(mean_down(load(centre - 2), load(centre + 2)),
                                   mean_down(load(centre - 2 * width), load(centre + 2 * width)));
            Signed edge = (Signed)(mean_up(load(centre), ~around) ^ 128), cap = (Signed)splat(EDGE_CAP);
            store(pyramid.edges.pixels + y * pyramid.edges.width + start, (Bytes)lower(higher(edge, -cap), cap));
        }
}

/* Correlates every other row of the edges at four shifts, from `right` on. Squared differences would
 * add the frame's own energy, and so favour any shift that pushes a large object out of the template. */
static Words agreement(Picture frame, Picture reference, int right, int down)
{
    Words sums[4] = {0};
    for (int y = 2; y < frame.height - 2; y += 2) {
        const uint8_t *template = reference.pixels + y * frame.width;
        const uint8_t *shifted = frame.pixels + (y + down) * frame.width + right;
#pragma clang loop unroll(disable)
        for (int x = 0; x < frame.width; x += 16)
            for (int lane = 0; lane < 4; lane++)
                sums[lane] = add_products(sums[lane], (Signed)load(template + x), (Signed)load(shifted + x + lane));
    }
    return totals(sums[0], sums[1], sums[2], sums[3]);
}

/* Keeps the last shift unless another is better. */
static void search(Picture frame, Picture reference, int range, int *shift)
{
    int best = agreement(frame, reference, shift[0], shift[1])[0];
    for (int down = -range; down <= range; down++)
        for (int right = -range; right <= range; right += 4) {
            Words scores = agreement(frame, reference, right, down);
            for (int lane = 0; lane < 4 && right + lane <= range; lane++)
                if (scores[lane] > best)
                    best = scores[lane], shift[0] = right + lane, shift[1] = down;
        }
}

/* Means over a patch, each about its own mean, of the gradients (x, y) and the error (e). */
typedef struct { float xx, xy, yy, xe, ye, ee; } Moments;

INLINE Bytes blend(Bytes a, Bytes b, uint8_t sixteenths)
{
    return narrow((widen(a) * widen(splat(16 - sixteenths)) + widen(b) * widen(splat(sixteenths)) + 8) >> 4);
}

/* `reference` is sampled `right` and `down` sixteenths of a pixel further on. */
static Moments compare(const uint8_t *frame, const uint8_t *reference, int width, int right, int down)
{
    Words xx = {0}, xy = {0}, yy = {0}, xe = {0}, ye = {0}, ee = {0}, x = {0}, y = {0}, e = {0};
    Signed one = (Signed)splat(1), limit = (Signed)splat(-127);
    Bytes upper = blend(load(reference), load(reference + 1), right);
    for (int row = 0; row < PATCH; row++, frame += width) {
        reference += width;
        Bytes under = blend(load(reference), load(reference + 1), right);
        Signed expected = (Signed)(blend(upper, under, down) ^ 128);
        Signed error = higher(subtract_saturating(expected, (Signed)(load(frame) ^ 128)), limit);
        Signed across = higher(half_difference(load(frame + 1), load(frame - 1)), limit);
        Signed along = higher(half_difference(load(frame + width), load(frame - width)), limit);
        xx = add_products(xx, across, across), xy = add_products(xy, across, along);
        yy = add_products(yy, along, along), ee = add_products(ee, error, error);
        xe = add_products(xe, across, error), ye = add_products(ye, along, error);
        x = add_products(x, across, one), y = add_products(y, along, one), e = add_products(e, error, one);
        upper = under;
    }
    const float share = 1.0f / (PATCH * PATCH);
    Words first = totals(xx, xy, yy, ee), second = totals(xe, ye, x, y);
    float mean_x = second[2] * share, mean_y = second[3] * share, mean_e = total(e) * share;
    return (Moments){first[0] * share - mean_x * mean_x,  first[1] * share - mean_x * mean_y,
                     first[2] * share - mean_y * mean_y,  second[0] * share - mean_x * mean_e,
                     second[1] * share - mean_y * mean_e, first[3] * share - mean_e * mean_e};
}

/* Gauss-Jordan on a positive definite system; leaves the solution in the last column. */
static void solve(float system[6][7])
{
    for (int pivot = 0; pivot < 6; pivot++) {
        float inverse = 1 / system[pivot][pivot];
        for (int column = pivot; column < 7; column++)
            system[pivot][column] *= inverse;
        for (int row = 0; row < 6; row++)
            for (int column = 6; row != pivot && column >= pivot; column--)
                system[row][column] -= system[row][pivot] * system[pivot][column];
    }
}

/* The frame and the reference, `shrink` times smaller than they were, under a grid of patches. */
typedef struct { Picture frame, reference; int shrink, columns, rows; } Grid;

static Grid grid_over(Picture frame, Picture reference, int shrink)
{
    return (Grid){frame, reference, shrink, least(PATCH_COLUMNS, frame.width / 12),
                  most(least(PATCH_ROWS, frame.height / 12), 2)};
}

/* Gives the patch's place in the motion's terms, and its moments unless the motion takes it out of view. */
static int match_patch(const Grid *grid, int column, int row, const float *motion, float *place, Moments *moments)
{
    int width = grid->frame.width, height = grid->frame.height;
    int left = 2 + column * (width - PATCH - 4) / (grid->columns - 1);
    int top = 2 + row * (height - PATCH - 4) / (grid->rows - 1);
    place[0] = 1, place[1] = (2 * left + PATCH) / (float)width - 1, place[2] = (2 * top + PATCH) / (float)height - 1;
    int x = nearest(16 * (left - (motion[0] + motion[1] * place[1] + motion[2] * place[2]) / grid->shrink));
    int y = nearest(16 * (top - (motion[3] + motion[4] * place[1] + motion[5] * place[2]) / grid->shrink));
    if (x < 0 || y < 0 || (x >> 4) + PATCH >= width || (y >> 4) + PATCH >= height)
        return 0;
    *moments = compare(grid->frame.pixels + top * width + left, grid->reference.pixels + (y >> 4) * width + (x >> 4),
                       width, x & 15, y & 15);
    return 1;
}

/* One step. Returns the largest change in pixels. */
static float improve(const Grid *grid, float *motion)
{
    float system[6][7] = {{0}}, place[3];
    int shrink = grid->shrink;
    Moments m;
    for (int row = 0; row < grid->rows; row++)
        for (int column = 0; column < grid->columns; column++) {
            if (!match_patch(grid, column, row, motion, place, &m))
                continue;
            /* Trust a patch by its noise, and hardly at all if a small shift cannot explain its error. */
            float excess = m.ee / (4 + 0.25f * (m.xx + m.yy)), weight = 1 / ((4 + m.ee) * (1 + excess * excess));
            for (int i = 0; i < 3; i++) {
                for (int j = 0; j < 3; j++) {
                    float both = weight * place[i] * place[j];
                    system[i][j] += both * m.xx, system[3 + i][3 + j] += both * m.yy;
                    system[i][3 + j] += both * m.xy, system[3 + i][j] += both * m.xy;
                }
                system[i][6] += weight * place[i] * m.xe * shrink;
                system[3 + i][6] += weight * place[i] * m.ye * shrink;
            }
        }
    /* A scene without texture keeps the template's shift and no more. */
    for (int term = 0; term < 6; term++) {
        const float prior = 0.05f;
        system[term][term] += prior;
        system[term][6] -= term % 3 ? prior * motion[term] : 0;
    }
    solve(system);
    float largest = 0;
    for (int term = 0; term < 6; term++) {
        float change = __builtin_fmaxf(__builtin_fminf(system[term][6], shrink), -shrink);
        motion[term] += change;
        largest = __builtin_fmaxf(largest, __builtin_fabsf(change));
    }
    return largest;
}

static void refine(const Grid *grid, float *motion)
{
    for (int step = 0; step < STEPS; step++)
        if (improve(grid, motion) < 0.1f * grid->shrink)
            break;
}

/* Whether patches across most of the picture's width fit `motion` plainly better than `last`. In a bare
 * scene the best match follows noise, or the one thing that has edges, which may be the operator. */
static int camera_moved(const Grid *grid, const float *last, const float *motion)
{
    int balance = 0, columns = 0;
    for (int column = 0; column < grid->columns; column++) {
        int votes = 0;
        for (int row = 0; row < grid->rows; row++) {
            float place[3];
            Moments before, after;
            if (match_patch(grid, column, row, last, place, &before) &&
                match_patch(grid, column, row, motion, place, &after))
                votes += (before.ee > 1.3f * after.ee + 1) - (after.ee > 1.3f * before.ee + 1);
        }
        balance += votes, columns += votes > 0;
    }
    return balance > 0 && 2 * columns > grid->columns;
}

void stabilise(const Drone *drone)
{
    State *state = (State *)drone->stabiliser;
    int width = drone->width, height = drone->height, frames = status_of(drone)->frames;
    Pyramid frame = lay_out(state->pyramids, width, height);
    Pyramid reference = lay_out(state->pyramids + pyramid_bytes(width, height), width, height);
    float *motion = drone->motion;

    Pyramid taken = frames ? frame : reference;
    halve(drone->frame, 3 * width, 3, taken.half);
    complete(taken);
    if (frames == 0) {
        *state = (State){0};
        __builtin_memset(motion, 0, 6 * sizeof *motion);
        return;
    }
    View view = background_view(drone);
    if ((frames >= LEARNING_FRAMES && frames % REFERENCE_FRAMES == 0) || view.origin[0] != state->origin[0] ||
        view.origin[1] != state->origin[1]) {
        halve(view.pixels, view.pitch, 1, reference.half);
        complete(reference);
        *state = (State){{view.origin[0], view.origin[1]}};
    }

    int range = least(SEARCH, least(width, height) / 4 / 5), shift[2];
    float last[6];
    __builtin_memcpy(last, motion, sizeof last);
    for (int axis = 0; axis < 2; axis++) {
        last[3 * axis] -= state->origin[axis];
        shift[axis] = clamp(nearest(last[3 * axis] / 4), -range, range);
    }
    search(frame.edges, reference.edges, range, shift);
    float found[6] = {4 * shift[0], 0, 0, 4 * shift[1]};
    Grid coarse = grid_over(frame.quarter, reference.quarter, 4), fine = grid_over(frame.half, reference.half, 2);
    refine(&coarse, found);
    refine(&fine, found);
    if (camera_moved(&fine, last, found)) {
        found[0] += state->origin[0], found[3] += state->origin[1];
        __builtin_memcpy(motion, found, sizeof found);
    }
}
