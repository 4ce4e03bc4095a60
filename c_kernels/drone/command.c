/* From poses to commands. The drone starts disabled, and hovers unless a pose is being held. */
#include "drone.h"

enum {
    SWAY_DIVISOR = 20, /* an operator stays within 1/20 of their box's height of where they lately were */
    MIN_SWAY = 3,      /* pixels */
};

/* Anyone may disable the drone. Otherwise people who disagree cancel each other, and the largest leads. */
static const Box *find_operator(const Box *boxes, int count)
{
    const Box *leader = 0;
    int agreed = 1;
    for (const Box *box = boxes; box < boxes + count; box++) {
        if (box->pose == POSE_DISABLE)
            return box;
        if (box->pose == POSE_OTHER)
            continue;
        leader = leader ? leader : box;
        agreed &= box->pose == leader->pose;
    }
    return agreed ? leader : 0;
}

/* A body's column in the scene, in 16ths of a pixel, whatever the camera does. */
static int place_of(const Drone *drone, const Box *box)
{
    float across = 2.0f * box->centre_x / drone->width - 1, down = (2.0f * box->y + box->height) / drone->height - 1;
    return nearest(16 * (box->centre_x - drone->motion[0] - drone->motion[1] * across - drone->motion[2] * down));
}

/* A pose is held by one person standing still: a walker who passes something may look as if they point. */
static void follow_operator(const Drone *drone, Status *status)
{
    const Box *box = find_operator(boxes_of(drone), status->boxes);
    if (!box) {
        status->pose = POSE_OTHER, status->held_frames = 0;
        return;
    }
    int moved = place_of(drone, box) - status->place;
    if (box->pose == status->pose && magnitude(moved) <= 16 * most(box->height / SWAY_DIVISOR, MIN_SWAY)) {
        status->held_frames = least(status->held_frames + 1, drone->hold_frames);
        status->place += moved / drone->hold_frames;
    } else {
        status->pose = box->pose, status->held_frames = 1;
        status->place += moved;
    }
}

void choose_command(const Drone *drone)
{
    Status *status = status_of(drone);
    follow_operator(drone, status);
    int pose = status->pose;
    status->command = POSE_OTHER;
    if (status->held_frames < drone->hold_frames)
        return;
    if (pose == POSE_ENABLE || pose == POSE_DISABLE) {
        if (status->enabled != (pose == POSE_ENABLE))
            status->command = pose;
        status->enabled = pose == POSE_ENABLE;
    } else if (status->enabled)
        status->command = pose;
}
