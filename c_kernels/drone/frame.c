#include "drone.h"

void process_frame(const Drone *drone, const Network *person, const Network *pose)
{
    stabilise(drone);
    find_foreground(drone);
    propose_boxes(drone);
    classify_people(drone, person);
    classify_poses(drone, pose);
    choose_command(drone);
}
