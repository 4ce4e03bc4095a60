/* Copies that run beside the CPU: by DMA on the C6201, by QDMA on the C6211, and at once elsewhere.
 *
 *     ts_transfer next = ts_copy(tile[1], frame + size, size);
 *     work(tile[0]);
 *     ts_copy_wait(next);
 *
 * Until a copy is waited for, leave its target alone and do not write its source. Up to four run at a
 * time, in any order; a fifth first waits for the oldest. Source and target must not overlap. Addresses,
 * sizes and pitches that are multiples of 4 move a word at a time, which is fastest.
 */
#ifndef TS_COPY_H
#define TS_COPY_H

#include <stddef.h>

typedef unsigned ts_transfer;

/* A transfer that has already ended, for the first round of a loop. */
#define TS_NO_TRANSFER 0u

/* Time and faults are charged to the caller's line. */
#define TS_CALLERS_LINE static inline __attribute__((always_inline, nodebug))

enum { TS_COPY_EDMA = 1, TS_COPY_FILL = 2, TS_COPY_URGENT = 4, TS_COPY_IN_ORDER = 8 };

#if defined __TS_C6201__ || defined __TS_C6211__

ts_transfer __ts_copy(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t row_bytes,
                      size_t rows, unsigned flags);
ts_transfer __ts_copy_row(void *to, const void *from, size_t size_bytes, unsigned flags);
void ts_copy_wait(ts_transfer transfer);
void ts_copy_wait_all(void);
int ts_copy_busy(ts_transfer transfer);

#else

TS_CALLERS_LINE ts_transfer __ts_copy(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                size_t row_bytes, size_t rows, unsigned flags)
{
    for (size_t row = 0; row < rows; row++) {
        char *target = (char *)to + row * to_pitch;
        if (flags & TS_COPY_FILL) __builtin_memset(target, *(const char *)from, row_bytes);
        else __builtin_memcpy(target, (const char *)from + row * from_pitch, row_bytes);
    }
    return TS_NO_TRANSFER;
}

TS_CALLERS_LINE ts_transfer __ts_copy_row(void *to, const void *from, size_t size_bytes, unsigned flags)
{
    return __ts_copy(to, size_bytes, from, size_bytes, size_bytes, 1, flags);
}

TS_CALLERS_LINE void ts_copy_wait(ts_transfer transfer) { (void)transfer; }
TS_CALLERS_LINE void ts_copy_wait_all(void) {}
TS_CALLERS_LINE int ts_copy_busy(ts_transfer transfer) { return (void)transfer, 0; }

#endif

#ifdef __TS_C6211__
#define TS_COPY_CHIP TS_COPY_EDMA
#else
#define TS_COPY_CHIP 0
#endif

/* A pitch is the bytes from the start of one row to the start of the next. One transfer does it all if the
 * pitches are equal or one equals `row_bytes`, and the gap between rows is under 32 KiB. Otherwise the rows
 * go one by one, and the call returns when the last has started. */
TS_CALLERS_LINE ts_transfer ts_copy_2d(void *to, size_t to_pitch, const void *from, size_t from_pitch,
                                 size_t row_bytes, size_t rows)
{
    return __ts_copy(to, to_pitch, from, from_pitch, row_bytes, rows, TS_COPY_CHIP);
}

TS_CALLERS_LINE ts_transfer ts_copy(void *to, const void *from, size_t size_bytes)
{
    return __ts_copy_row(to, from, size_bytes, TS_COPY_CHIP);
}

#endif
