/* Drone control by body pose: six stages, called in this order on each frame.
 *
 * The paper's build is paper_*.c and ours is best_*.c; the other files serve both.
 * host/workloads/drone/pipeline.py mirrors these records. */
#ifndef DRONE_H
#define DRONE_H

#include <stdint.h>

enum {
    MAX_WIDTH = 1024,
    MAX_HEIGHT = 1024,
    LEARNING_FRAMES = 30,
    MAX_BOXES = 8,
    TILE = 8,
    MAX_TILES = MAX_WIDTH / TILE * MAX_HEIGHT / TILE,
};

enum { POSE_OTHER, POSE_ENABLE, POSE_DISABLE, POSE_RIGHT, POSE_LEFT, POSES };

typedef struct {
    int32_t frames;  /* seen since the background was last started afresh */
    int32_t boxes;
    int32_t pose, held_frames; /* what the operator shows, and for how long */
    int32_t place;             /* the operator's column in the scene, smoothed, in 16ths of a pixel */
    int32_t enabled;
    int32_t command; /* the pose to obey on this frame; POSE_OTHER is to hover */
} Status;

typedef struct {
    int32_t x, y, width, height; /* may reach past the frame */
    int32_t pixels, centre_x;    /* of its foreground */
    int32_t person_permille, pose;
} Box;

typedef struct {
    int32_t rows, columns, inputs; /* of the layer's input, stored in that order */
    int32_t kernel_rows, kernel_columns, outputs, stride, padding, pool;
} Layer;

typedef struct {
    const uint8_t *mean;
    const int32_t *layers; /* of Layer */
    int32_t layer_count;
#ifdef PAPER
    const float *weights, *biases;
    float *scratch;
#else
    const int8_t *weights;
    const int32_t *biases, *multipliers;
    float score_scale;
    int8_t *scratch;
#endif
    int32_t scratch_count; /* elements in each third of the scratch */
} Network;

typedef struct {
    int32_t width, height; /* multiples of 16 */
    int32_t hold_frames;   /* for which a pose is shown before it is obeyed */
    const uint8_t *frame;  /* RGB */
    uint8_t *stabiliser, *background; /* zero at first; sized by stabiliser_bytes and background_bytes */
    /* How far the scene has moved, in pixels: at the centre, then the change from there to the right
     * edge and to the bottom edge; first for x, then for y. */
    float *motion;
    uint8_t *mask;   /* 0 or 255, aligned with the frame */
    int32_t *status; /* a Status */
    int32_t *boxes;  /* MAX_BOXES of Box */
} Drone;

int32_t stabiliser_bytes(int32_t width, int32_t height);
int32_t background_bytes(int32_t width, int32_t height);

void stabilise(const Drone *drone);
void find_foreground(const Drone *drone);
void propose_boxes(const Drone *drone);
void classify_people(const Drone *drone, const Network *network);
void classify_poses(const Drone *drone, const Network *network);
void choose_command(const Drone *drone);
void process_frame(const Drone *drone, const Network *person, const Network *pose); /* all six */

/* The brightness of the best build's background, as a frame shifted by `origin` would show it. */
typedef struct { const uint8_t *pixels; int pitch, origin[2]; } View;
View background_view(const Drone *drone);

/* Writes each class's score before softmax. */
void run_network(const Network *network, const uint8_t *picture, float *scores);

/* Counts the set pixels of each TILE x TILE tile. */
void count_tiles(const uint8_t *mask, int width, int height, uint8_t *counts);

/* Lists the active cells that touch cell `seed`, directly or not, and clears them. Returns how many. */
int take_cluster(uint8_t *active, int columns, int rows, int seed, uint16_t *members);

static inline Status *status_of(const Drone *drone) { return (Status *)drone->status; }
static inline Box *boxes_of(const Drone *drone) { return (Box *)drone->boxes; }

static inline int least(int a, int b) { return a < b ? a : b; }
static inline int most(int a, int b) { return a > b ? a : b; }
static inline int clamp(int value, int low, int high) { return least(most(value, low), high); }
static inline int magnitude(int value) { return value < 0 ? -value : value; }
static inline int nearest(float value) { return (int)(value < 0 ? value - 0.5f : value + 0.5f); }

static inline float grey_level(const uint8_t *rgb) { return 0.299f * rgb[0] + 0.587f * rgb[1] + 0.114f * rgb[2]; }

static inline int output_side(const Layer *layer, int side, int kernel)
{
    return (side + 2 * layer->padding - kernel) / layer->stride + 1;
}

#endif
