/* From poses to commands. The drone starts disabled, and hovers unless a pose is being held. */
#include "drone.h"

enum { HOLD_FRAMES = 5 };

/* Anyone may disable the drone. Otherwise people who disagree cancel each other. */
static int shown_pose(const Box *boxes, int count)
{
    unsigned shown = 0;
    for (int index = 0; index < count; index++)
        shown |= 1u << boxes[index].pose;
    shown &= ~(1u << POSE_OTHER);
    if (shown & 1u << POSE_DISABLE)
        return POSE_DISABLE;
    return __builtin_popcount(shown) == 1 ? __builtin_ctz(shown) : POSE_OTHER;
}

void choose_command(const Drone *drone)
{
    Status *status = status_of(drone);
    int pose = shown_pose(boxes_of(drone), status->boxes);
    status->held_frames = pose == status->pose ? least(status->held_frames + 1, HOLD_FRAMES) : 1;
    status->pose = pose;
    status->command = POSE_OTHER;
    if (status->held_frames < HOLD_FRAMES || pose == POSE_OTHER)
        return;
    if (pose == POSE_ENABLE || pose == POSE_DISABLE) {
        if (status->enabled != (pose == POSE_ENABLE))
            status->command = pose;
        status->enabled = pose == POSE_ENABLE;
    } else if (status->enabled)
        status->command = pose;
}
