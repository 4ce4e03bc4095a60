/* Masks hold 0 and 1, in frames of at most MAX_SIDE pixels a side whose width is a multiple of 4. */
#ifndef WALKER_H
#define WALKER_H

#include <ts_real.h>

enum { MAX_SIDE = 640 };

typedef struct {
    int32_t left, right, top, bottom; /* right and bottom are exclusive */
    int32_t centre;                   /* the upper body's mean column, in 128ths of a pixel */
} Box;

typedef uint32_t __attribute__((may_alias)) word;

/* The same bytes where they are quick to read, until the next call: on the C6201, which has no cache, a copy
 * on chip if they fit. */
const void *nearby(const void *data, int size_bytes);

/* The mask is not empty. */
Box locate(const uint8_t *mask, int width, int height);

TS_INLINE int walks_left(Box first, Box last) { return first.centre - last.centre > 32 * (first.bottom - first.top); }

#endif
