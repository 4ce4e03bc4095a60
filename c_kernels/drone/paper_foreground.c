/* The paper's modified ViBe. */
#include "drone.h"
#include <math.h>
#include <string.h>

#ifndef CHANNELS
#define CHANNELS 1 /* grey; with 3 a sample differs if any of its colours does */
#endif

enum { SAMPLES = LEARNING_FRAMES, THRESHOLD = 20, FOREGROUND_VOTES = 10 };

typedef struct {
    float samples[SAMPLES][CHANNELS];
    int32_t oldest;
} History;

int32_t background_bytes(int32_t width, int32_t height) { return width * height * sizeof(History); }

static int count_different(const History *history, const float *value)
{
    int count = 0;
    for (int sample = 0; sample < SAMPLES; sample++) {
        int differs = 0;
        for (int channel = 0; channel < CHANNELS; channel++)
            differs |= fabsf(history->samples[sample][channel] - value[channel]) > THRESHOLD;
        count += differs;
    }
    return count;
}

void find_foreground(const Drone *drone)
{
    int width = drone->width, height = drone->height, right = drone->motion[0], down = drone->motion[3];
    int learning = status_of(drone)->frames++ < SAMPLES;
    History *history = (History *)drone->background;
    memset(drone->mask, 0, width * height);
    for (int y = down; y < height + down; y++)
        for (int x = right; x < width + right; x++, history++) {
            int in_view = x >= 0 && x < width && y >= 0 && y < height;
            if (!in_view && !learning)
                continue;
            const uint8_t *rgb = drone->frame + 3 * (clamp(y, 0, height - 1) * width + clamp(x, 0, width - 1));
            float value[CHANNELS];
            for (int channel = 0; channel < CHANNELS; channel++)
                value[channel] = CHANNELS == 1 ? grey_level(rgb) : rgb[channel];
            if (learning || count_different(history, value) < FOREGROUND_VOTES) {
                memcpy(history->samples[history->oldest], value, sizeof value);
                history->oldest = (history->oldest + 1) % SAMPLES;
            } else
                drone->mask[y * width + x] = 255;
        }
}
