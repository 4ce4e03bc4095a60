/* Masks hold 0 and 1, in frames of at most MAX_SIDE pixels a side whose width is a multiple of 4. */
#ifndef WALKER_H
#define WALKER_H

#include <ts_real.h>

enum { MAX_SIDE = 640 };

typedef struct {
    int32_t left, right, top, bottom; /* right and bottom are exclusive */
    int32_t centre;                   /* the upper body's mean column, in 128ths of a pixel */
} Box;

/* Finds the walker in each of the masks, none of them empty. Returns whether they walk to the left. */
int locate_all(const uint8_t *masks, int frames, int width, int height, Box *boxes);

#endif
