/* What the routines ask of their callers, in a form that GCC takes too. A broken promise is undefined behaviour. */
#ifndef PROMISES_H
#define PROMISES_H

#include <stdint.h>

#define ALIGNED(pointer) (pointer = __builtin_assume_aligned(pointer, 8))
#define PROMISE(condition) do { if (!(condition)) __builtin_unreachable(); } while (0)
/* The count is at least `least`, and a multiple of `step`. */
#define COUNT(n, least, step) do { PROMISE((n) >= (least)); PROMISE((n) % (step) == 0); } while (0)

#endif
