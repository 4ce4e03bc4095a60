/* The paper's stabilisation: slide the first frame's centre over the new frame, by squared differences. */
#include "drone.h"

#ifndef SEARCH
#define SEARCH 20 /* pixels each way */
#endif
/* The template is all that stays in view. A smaller one follows whatever moves through the centre. */
#ifndef TEMPLATE_WIDTH
#define TEMPLATE_WIDTH (width - 2 * SEARCH)
#endif
#ifndef TEMPLATE_HEIGHT
#define TEMPLATE_HEIGHT (height - 2 * SEARCH)
#endif

enum { OFFSETS = 2 * SEARCH + 1 };

int32_t stabiliser_bytes(int32_t width, int32_t height) { return 2 * width * height * sizeof(float); }

static void convert_to_grey(const Drone *drone, float *grey)
{
    for (int index = 0; index < drone->width * drone->height; index++)
        grey[index] = grey_level(drone->frame + 3 * index);
}

void stabilise(const Drone *drone)
{
    int width = drone->width, height = drone->height;
    float *reference = (float *)drone->stabiliser, *grey = reference + width * height;
    if (status_of(drone)->frames == 0) {
        convert_to_grey(drone, reference);
        return;
    }
    convert_to_grey(drone, grey);

    int corner = (height - TEMPLATE_HEIGHT) / 2 * width + (width - TEMPLATE_WIDTH) / 2;
    float errors[OFFSETS][OFFSETS] = {{0}};
    for (int y = 0; y < TEMPLATE_HEIGHT; y++)
        for (int down = 0; down < OFFSETS; down++) {
            const float *template = reference + corner + y * width;
            const float *shifted = grey + corner + (y + down - SEARCH) * width - SEARCH;
            float row_errors[OFFSETS] = {0}; /* summed by row, or a float would run out of digits */
            for (int x = 0; x < TEMPLATE_WIDTH; x++)
                for (int right = 0; right < OFFSETS; right++) {
                    float error = template[x] - shifted[x + right];
                    row_errors[right] += error * error;
                }
            for (int right = 0; right < OFFSETS; right++)
                errors[down][right] += row_errors[right];
        }

    /* Slow traffic can tip the balance by a few per cent, so a shift must beat no shift by a tenth. */
    errors[SEARCH][SEARCH] *= 0.9f;
    int best_down = SEARCH, best_right = SEARCH;
    for (int down = 0; down < OFFSETS; down++)
        for (int right = 0; right < OFFSETS; right++)
            if (errors[down][right] < errors[best_down][best_right])
                best_down = down, best_right = right;
    drone->motion[0] = best_right - SEARCH;
    drone->motion[3] = best_down - SEARCH;
}
