/* Cuts each box out for the two networks: is it a person, and in which pose? */
#include "drone.h"
#include <math.h>

enum { PERSON_ROWS = 128, PERSON_COLUMNS = 64, POSE_SIDE = 32, POSE_SAMPLES = 4 };

typedef struct { int first, second, weight; } Tap; /* the weight is the second's, in 256ths */

/* Where pixel `index` of `count` falls in a span of the frame, whose edge pixels repeat outwards. */
static Tap tap(int index, int count, int start, int length, int limit)
{
    int place = clamp(start * 256 + (2 * index + 1) * length * 128 / count - 128, 0, (limit - 1) * 256);
    return (Tap){place >> 8, least((place >> 8) + 1, limit - 1), place & 255};
}

/* Resizes a part of the frame bilinearly to the person network's input. */
void cut_person(const Drone *drone, int left, int top, int width, int height, uint8_t *restrict window)
{
    Tap columns[PERSON_COLUMNS];
    for (int x = 0; x < PERSON_COLUMNS; x++)
        columns[x] = tap(x, PERSON_COLUMNS, left, width, drone->width);
    for (int y = 0; y < PERSON_ROWS; y++) {
        Tap row = tap(y, PERSON_ROWS, top, height, drone->height);
        const uint8_t *upper = drone->frame + row.first * drone->width * 3;
        const uint8_t *under = drone->frame + row.second * drone->width * 3;
        for (const Tap *column = columns; column < columns + PERSON_COLUMNS; column++)
            for (int channel = 0; channel < 3; channel++) {
                int first = column->first * 3 + channel, second = column->second * 3 + channel;
                int high = upper[first] * 256 + (upper[second] - upper[first]) * column->weight;
                int low = under[first] * 256 + (under[second] - under[first]) * column->weight;
                *window++ = (high * 256 + (low - high) * row.weight + 32768) >> 16;
            }
    }
}

/* The box's foreground share in each cell of a square as tall as the box. The square is centred on the
 * body: were it centred on the box, a speck to one side would move the body just as a level arm does. */
void cut_pose(const Drone *drone, int left, int top, int width, int height, int centre_x, uint8_t *restrict window)
{
    enum { POINTS = POSE_SIDE * POSE_SAMPLES };
    int columns[POINTS], weights[POINTS];
    for (int point = 0; point < POINTS; point++) {
        int x = centre_x - height / 2 + (2 * point + 1) * height / (2 * POINTS);
        columns[point] = clamp(x, 0, drone->width - 1);
        weights[point] = x >= most(left, 0) && x < least(left + width, drone->width) ? 15 : 0;
    }
    __builtin_memset(window, 0, POSE_SIDE * POSE_SIDE);
    for (int row = 0; row < POINTS; row++) {
        int y = top + (2 * row + 1) * height / (2 * POINTS);
        if (y < most(top, 0) || y >= least(top + height, drone->height))
            continue;
        const uint8_t *mask = drone->mask + y * drone->width;
        for (int cell = 0; cell < POSE_SIDE; cell++) {
            int sum = 0;
            for (int sample = 0; sample < POSE_SAMPLES; sample++)
                sum += mask[columns[cell * POSE_SAMPLES + sample]] & weights[cell * POSE_SAMPLES + sample];
            window[row / POSE_SAMPLES * POSE_SIDE + cell] += sum;
        }
    }
}

/* Softmax for one class. */
static float probability(const float *scores, int count, int chosen)
{
    float sum = 0;
    for (int index = 0; index < count; index++)
        sum += expf(scores[index] - scores[chosen]);
    return 1 / sum;
}

int32_t person_permille(const Network *network, const uint8_t *window)
{
    float scores[2];
    run_network(network, window, scores);
#ifndef PAPER
    /* In a close call the mirror image gives a second opinion. */
    if (fabsf(scores[1] - scores[0]) < 2) {
        static uint8_t mirrored[PERSON_ROWS][PERSON_COLUMNS][3];
        for (int y = 0; y < PERSON_ROWS; y++)
            for (int x = 0; x < PERSON_COLUMNS; x++, window += 3)
                __builtin_memcpy(mirrored[y][PERSON_COLUMNS - 1 - x], window, 3);
        float second[2];
        run_network(network, &mirrored[0][0][0], second);
        scores[0] = (scores[0] + second[0]) / 2, scores[1] = (scores[1] + second[1]) / 2;
    }
#endif
    return nearest(1000 * probability(scores, 2, 1));
}

/* A pose counts only if it is likelier than all the other classes together. */
int32_t pose_of(const Network *network, const uint8_t *window)
{
    float scores[POSES];
    run_network(network, window, scores);
    for (int pose = POSE_ENABLE; pose < POSES; pose++)
        if (probability(scores, POSES, pose) > 0.5f)
            return pose;
    return POSE_OTHER;
}

void classify_people(const Drone *drone, const Network *network)
{
    static uint8_t window[PERSON_ROWS * PERSON_COLUMNS * 3];
    for (Box *box = boxes_of(drone); box < boxes_of(drone) + status_of(drone)->boxes; box++) {
#ifdef PAPER
        cut_person(drone, box->x, box->y, box->width, box->height, window);
#else
        /* Stretching the box would squeeze a person whose arms are out, so keep the proportions. */
        cut_person(drone, box->centre_x - box->height / 4, box->y, box->height / 2, box->height, window);
#endif
        box->person_permille = person_permille(network, window);
    }
}

void classify_poses(const Drone *drone, const Network *network)
{
    uint8_t window[POSE_SIDE * POSE_SIDE];
    for (Box *box = boxes_of(drone); box < boxes_of(drone) + status_of(drone)->boxes; box++)
        if (box->person_permille > 500) {
            cut_pose(drone, box->x, box->y, box->width, box->height, box->centre_x, window);
            box->pose = pose_of(network, window);
        }
}
