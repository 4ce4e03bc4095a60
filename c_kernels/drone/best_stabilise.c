/* Coarse-to-fine stabilisation against a reference: the first frame, and then the learnt background,
 * which has no traffic in it.
 *
 * A template search on the edges at a quarter of the size finds the shift. Gauss-Newton steps on a grid
 * of patches, at a quarter and then at half size, refine it to an affine motion, which covers roll and
 * a rolling shutter. Both minimise squared differences, and discount what moves by itself. */
#include "drone.h"
#include "simd.h"

enum {
    SEARCH = 8,        /* quarter-size pixels each way */
    ERROR_CAP = 8,      /* grey levels: a larger difference is another object, however large */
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

static int pyramid_bytes(int width, int height) { return width * height * 6 / 16 + SLACK; }

int32_t stabiliser_bytes(int32_t width, int32_t height) { return sizeof(State) + 2 * pyramid_bytes(width, height); }

static Pyramid lay_out(uint8_t *memory, int width, int height)
{
    int area = width * height / 16;
    return (Pyramid){{memory, width / 2, height / 2},
                     {memory + 4 * area, width / 4, height / 4},
                     {memory + 5 * area, width / 4, height / 4}};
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
    __builtin_memset(pyramid.edges.pixels, 128, width * pyramid.edges.height);
    for (int index = 2 * width; index < (pyramid.quarter.height - 3) * width; index += 16) {
        const uint8_t *centre = pyramid.quarter.pixels + index;
        Bytes around = mean_up(mean_down(load(centre - 2), load(centre + 2)),
                               mean_down(load(centre - 2 * width), load(centre + 2 * width)));
        store(pyramid.edges.pixels + index, mean_up(load(centre), ~around));
    }
}

/* The capped squared error of the reference's centre at one shift; gives up once past `limit`. */
static int template_error(Picture frame, Picture reference, int range, int right, int down, int limit)
{
    int error = 0, width = frame.width, end = frame.height - range;
    for (int phase = 0; phase < 8 && error < limit; phase++) {
        Words sums = {0};
        for (int y = range + phase; y < end; y += 8) {
            const uint8_t *template = reference.pixels + y * width;
            const uint8_t *shifted = frame.pixels + (y + down) * width + right;
            for (int x = range; x + 16 <= width - range; x += 16) {
                Signed capped = (Signed)lower(difference(load(template + x), load(shifted + x)), splat(ERROR_CAP));
                sums = add_products(sums, capped, capped);
            }
        }
        error += total(sums);
    }
    return error;
}

/* Starts from the last shift, which usually sets a limit that ends the other trials early. */
static void search(Picture frame, Picture reference, int range, int *shift)
{
    int best = template_error(frame, reference, range, shift[0], shift[1], INT32_MAX);
    for (int down = -range; down <= range; down++)
        for (int right = -range; right <= range; right++) {
            int error = template_error(frame, reference, range, right, down, best);
            if (error < best)
                best = error, shift[0] = right, shift[1] = down;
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

/* One step on pictures `shrink` times smaller than the frame. Returns the largest change in pixels. */
static float improve(Picture frame, Picture reference, int shrink, float *motion)
{
    float system[6][7] = {{0}};
    int width = frame.width, height = frame.height;
    int columns = least(PATCH_COLUMNS, width / 12), rows = most(least(PATCH_ROWS, height / 12), 2);
    for (int row = 0; row < rows; row++)
        for (int column = 0; column < columns; column++) {
            int left = 2 + column * (width - PATCH - 4) / (columns - 1);
            int top = 2 + row * (height - PATCH - 4) / (rows - 1);
            float place[3] = {1, (2 * left + PATCH) / (float)width - 1, (2 * top + PATCH) / (float)height - 1};
            int x = nearest(16 * (left - (motion[0] + motion[1] * place[1] + motion[2] * place[2]) / shrink));
            int y = nearest(16 * (top - (motion[3] + motion[4] * place[1] + motion[5] * place[2]) / shrink));
            if (x < 0 || y < 0 || (x >> 4) + PATCH >= width || (y >> 4) + PATCH >= height)
                continue;
            Moments m = compare(frame.pixels + top * width + left, reference.pixels + (y >> 4) * width + (x >> 4),
                                width, x & 15, y & 15);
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

static void refine(Picture frame, Picture reference, int shrink, float *motion)
{
    for (int step = 0; step < STEPS; step++)
        if (improve(frame, reference, shrink, motion) < 0.1f * shrink)
            break;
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
    for (int axis = 0; axis < 2; axis++)
        shift[axis] = clamp(nearest((motion[3 * axis] - state->origin[axis]) / 4), -range, range);
    search(frame.edges, reference.edges, range, shift);
    __builtin_memset(motion, 0, 6 * sizeof *motion);
    motion[0] = 4 * shift[0], motion[3] = 4 * shift[1];
    refine(frame.quarter, reference.quarter, 4, motion);
    refine(frame.half, reference.half, 2, motion);
    motion[0] += state->origin[0], motion[3] += state->origin[1];
}
