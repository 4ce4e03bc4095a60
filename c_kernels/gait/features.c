/* The paper's features and network. The references are host/workloads/gait/features.py and network.py. */
#include "walker.h"

#include <string.h>

enum { BANDS = 12, JOINTS = 4, PER_FRAME = 2 * BANDS + 2 * JOINTS, SIZE = 2 * PER_FRAME + 2 };
enum { MARGIN = 3, HIDDEN = 24 };

static const uint8_t JOINT_BANDS[JOINTS] = {1, 3, 8, 11};

/* The walker facing right, inside a margin of zeros. Bit 0 of a pixel is the figure. */
typedef struct {
    uint8_t *pixels;
    int width, height; /* with the margins; rows are whole words */
} Figure;

enum { BODY = 1, MARKED = 2, EDGE = 4, GRADIENT_SHIFT = 4 };

#ifdef FIXED_POINT
TS_INLINE real sigmoid(real x) { return ts_sigmoid(x) * 2; }

/* For y of 0 or more. A cubic within 0.0015 rad. */
static real angle(int x, int y)
{
    int across = x < 0 ? -x : x;
    if (!across)
        return 0;
    real z = across < y ? real_ratio(across, y) : real_ratio(y, across);
    real turn = real_mul(z, REAL(0.785398) + real_mul(REAL(1) - z, REAL(0.2447) + real_mul(z, REAL(0.0663))));
    turn = across < y ? turn : REAL(1.570796) - turn;
    return x < 0 ? -turn : turn;
}
#else
TS_INLINE real sigmoid(real x) { return 1 / (1 + expf(-x)); }
TS_INLINE real angle(int x, int y) { return atan2f((float)x, (float)y); }
#endif

/* Returns the figure's area. */
static int crop(const uint8_t *mask, int width, Box box, int mirrored, Figure *figure)
{
    int columns = box.right - box.left, way = mirrored ? -1 : 1, area = 0;
    figure->width = (columns + 2 * MARGIN + 3) & ~3;
    figure->height = box.bottom - box.top + 2 * MARGIN;
    memset(figure->pixels, 0, (size_t)(figure->width * figure->height));
    for (int y = box.top; y < box.bottom; y++) {
        const uint8_t *in = mask + y * width + (mirrored ? box.right - 1 : box.left);
        uint8_t *restrict out = figure->pixels + (y - box.top + MARGIN) * figure->width + MARGIN;
        for (int x = 0; x < columns; x++, in += way)
            area += out[x] = *in;
    }
    return area;
}

TS_INLINE int sobel(const uint8_t *p, int along, int across)
{
    return (p[along - across] & BODY) + 2 * (p[along] & BODY) + (p[along + across] & BODY) -
           (p[-along - across] & BODY) - 2 * (p[-along] & BODY) - (p[-along + across] & BODY);
}

/* Canny: on two tones every gradient is strong, which leaves Sobel and the suppression of non-maxima.
 * Sets EDGE, and writes the centroid in quarters of a pixel. */
static void mark_contour(const Figure *figure, int *centroid_x, int *centroid_y)
{
    int pitch = figure->width, count = 0, sum_x = 0, sum_y = 0;
    for (uint8_t *p = figure->pixels + pitch + 1; p < figure->pixels + (figure->height - 1) * pitch - 1; p++)
        *p |= (__builtin_abs(sobel(p, 1, pitch)) + __builtin_abs(sobel(p, pitch, 1))) << GRADIENT_SHIFT;
    for (int y = 1; y < figure->height - 1; y++)
        for (int x = 1; x < pitch - 1; x++) {
            uint8_t *p = figure->pixels + y * pitch + x;
            int size = *p >> GRADIENT_SHIFT;
            if (!size)
                continue;
            int dx = sobel(p, 1, pitch), dy = sobel(p, pitch, 1), run = __builtin_abs(dx), rise = size - run;
            int straight = 12 * rise < 5 * run ? 1 : 12 * run < 5 * rise ? pitch : 0; /* tan 22.5 degrees */
            int step = straight ? straight : (dx ^ dy) < 0 ? pitch - 1 : pitch + 1;
            if (size > p[-step] >> GRADIENT_SHIFT && size + (straight != 0) > p[step] >> GRADIENT_SHIFT) {
                *p |= EDGE;
                count++;
                sum_x += x;
                sum_y += y;
            }
        }
    *centroid_x = 4 * sum_x / count;
    *centroid_y = 4 * sum_y / count;
}

/* Bit k is BODY k eighths of a turn clockwise from north. */
TS_INLINE int neighbours(const uint8_t *p, int pitch)
{
    return (p[-pitch] & BODY) | (p[1 - pitch] & BODY) << 1 | (p[1] & BODY) << 2 | (p[pitch + 1] & BODY) << 3 |
           (p[pitch] & BODY) << 4 | (p[pitch - 1] & BODY) << 5 | (p[-1] & BODY) << 6 | (p[-pitch - 1] & BODY) << 7;
}

/* Zhang and Suen's thinning of BODY. Bit k of removable[neighbours] is the rule for sub-step k. */
static void thin(const Figure *figure, const uint8_t *removable)
{
    int pitch = figure->width;
    word *first = (word *)(figure->pixels + MARGIN * pitch);
    word *end = (word *)(figure->pixels + (figure->height - MARGIN) * pitch);
    const word bodies = BODY * 0x01010101u;
    for (int step = 0, idle = 0; idle < 2; step ^= 1) {
        idle++;
        for (word *four = first; four < end; four++) {
            if (!(*four & bodies))
                continue;
            for (uint8_t *p = (uint8_t *)four; p < (uint8_t *)(four + 1); p++)
                if (*p & BODY && removable[neighbours(p, pitch)] >> step & 1) {
                    *p |= MARKED;
                    idle = 0;
                }
        }
        for (word *four = first; four < end; four++)
            *four &= ~(*four >> 1 & bodies);
    }
}

/* The hindmost and foremost column with `bit` in a band, then its middle row, in quarters of a pixel from the
 * centroid. Returns 0 if the band is empty. */
static int band_ends(const Figure *figure, int band, int bit, int centroid_x, int centroid_y, int *ends)
{
    int size = figure->height - 2 * MARGIN, hindmost = figure->width, foremost = -1;
    for (int y = band * size / BANDS, end = (band + 1) * size / BANDS; y < end; y++) {
        const uint8_t *row = figure->pixels + (y + MARGIN) * figure->width;
        for (int x = 0; x < hindmost; x++)
            if (row[x] & bit)
                hindmost = x;
        for (int x = figure->width - 1; x > foremost; x--)
            if (row[x] & bit)
                foremost = x;
    }
    ends[0] = 4 * hindmost - centroid_x;
    ends[1] = 4 * foremost - centroid_x;
    ends[2] = 4 * (MARGIN + (2 * band + 1) * size / (2 * BANDS)) - centroid_y;
    return foremost >= 0;
}

/* Writes PER_FRAME features and returns the stride. */
static real frame_features(const Figure *figure, const uint8_t *removable, real *out)
{
    int quarters = 4 * (figure->height - 2 * MARGIN), x, y, ends[3], found = 0;
    mark_contour(figure, &x, &y);
    thin(figure, removable);
    for (int band = 0; band < BANDS; band++) {
        found = band_ends(figure, band, EDGE, x, y, ends);
        for (int side = 0; side < 2; side++)
            *out++ = found ? real_root(ends[side] * ends[side] + ends[2] * ends[2]) / quarters : 0;
    }
    for (int joint = 0; joint < JOINTS; joint++) {
        found = band_ends(figure, JOINT_BANDS[joint], BODY, x, y, ends);
        for (int side = 0; side < 2; side++)
            *out++ = found ? angle(ends[side], __builtin_abs(ends[2])) : 0;
    }
    return found ? real_ratio(ends[1] - ends[0], quarters) : 0;
}

static real period_frames(int32_t *areas, int frames, int step_frames)
{
    int size = frames - 2, reach = step_frames / 2, peaks = 0, first = 0, last = 0;
    for (int i = 0; i < size; i++)
        areas[i] += 2 * areas[i + 1] + areas[i + 2];
    for (int i = 1; i < size - 1; i++) {
        int highest = 1;
        for (int j = i < reach ? 0 : i - reach; j <= i + reach && j < size; j++)
            highest &= areas[j] + (j < i) <= areas[i];
        if (highest) {
            first = peaks++ ? first : i;
            last = i;
        }
    }
    return peaks > 1 ? real_ratio(2 * (last - first), peaks - 1) : real_of(2 * step_frames);
}

/* SIZE features of one pass. Work space: a word a frame in `areas`, PER_FRAME reals a frame in `rows`, and
 * a frame with its margins in `canvas`. */
void gait_features(const uint8_t *masks, int frames, int width, int height, int step_frames,
                   const uint8_t *removable, real *features, int32_t *areas, real *rows, uint8_t *canvas)
{
    Figure figure = {canvas, 0, 0};
    int mirrored = walks_left(locate(masks, width, height), locate(masks + (frames - 1) * width * height, width, height));
    real longest = 0;
    for (int frame = 0; frame < frames; frame++) {
        const uint8_t *mask = nearby(masks + frame * width * height, width * height);
        areas[frame] = crop(mask, width, locate(mask, width, height), mirrored, &figure);
        real stride = frame_features(&figure, removable, rows + frame * PER_FRAME);
        longest = stride > longest ? stride : longest;
    }
    for (int i = 0; i < PER_FRAME; i++) {
        real sum = 0, deviation = 0;
        for (int frame = 0; frame < frames; frame++)
            sum += rows[frame * PER_FRAME + i];
        features[i] = sum / frames;
        for (int frame = 0; frame < frames; frame++)
            deviation += real_abs(rows[frame * PER_FRAME + i] - features[i]);
        features[PER_FRAME + i] = deviation / frames;
    }
    features[SIZE - 2] = longest;
    features[SIZE - 1] = period_frames(areas, frames, step_frames);
}

/* `weights` has a row for each input, then one of thresholds. */
static void layer(const real *in, int inputs, const real *weights, real *restrict out, int outputs)
{
    for (int j = 0; j < outputs; j++)
        out[j] = weights[inputs * outputs + j];
    for (int i = 0; i < inputs; i++)
        for (int j = 0; j < outputs; j++)
            out[j] += real_mul(in[i], *weights++);
}

/* The network's outputs before their sigmoids. */
void gait_network(const real *features, const real *mean, const real *gain, const real *hidden,
                  const real *output, int people, real *logits)
{
    real inputs[SIZE], activity[HIDDEN];
    for (int i = 0; i < SIZE; i++)
        inputs[i] = real_mul(features[i] - mean[i], gain[i]);
    layer(inputs, SIZE, hidden, activity, HIDDEN);
    for (int j = 0; j < HIDDEN; j++)
        activity[j] = sigmoid(activity[j]);
    layer(activity, HIDDEN, output, logits, people);
}
