/* DAT: copies by DMA or QDMA. As with TI's, they are done in the order they were started. */
#ifndef TS_CSL_DAT_H
#define TS_CSL_DAT_H

#include "csl.h"

enum { DAT_CHAANY = -1, DAT_CHA0, DAT_CHA1, DAT_CHA2, DAT_CHA3 };
enum { DAT_PRI_LOW, DAT_PRI_HIGH };
enum { DAT_1D2D = 1, DAT_2D1D, DAT_2D2D };
#define DAT_OPEN_2D 1u
#define DAT_XFRID_WAITALL 0xFFFFFFFFu
#define DAT_XFRID_WAITNONE 0xFFFFFFFEu

#if TS_CSL_ON_DSP
#define TS_DAT_FLAGS (TS_COPY_CHIP | TS_COPY_IN_ORDER | __ts_claims.dat_flags)

TS_CALLERS_LINE void DAT_setPriority(int priority) { __ts_claims.dat_flags = priority ? TS_COPY_URGENT : 0; }

/* The channel is whichever is free when a copy starts. */
TS_CALLERS_LINE Uint32 DAT_open(int channel, int priority, Uint32 flags)
{
    (void)channel, (void)flags;
    if (__ts_claims.dat) return 0;
    DAT_setPriority(priority);
    return __ts_claims.dat = 1;
}

TS_CALLERS_LINE void DAT_close(void)
{
    ts_copy_wait_all();
    __ts_claims.dat = 0;
}
#else
#define TS_DAT_FLAGS 0
TS_CALLERS_LINE void DAT_setPriority(int priority) { (void)priority; }
TS_CALLERS_LINE Uint32 DAT_open(int channel, int priority, Uint32 flags) { return (void)channel, (void)priority, (void)flags, 1; }
TS_CALLERS_LINE void DAT_close(void) {}
#endif

TS_CALLERS_LINE Uint32 DAT_copy(const void *src, void *dst, Uint16 byteCnt)
{
    return __ts_copy_row(dst, src, byteCnt, TS_DAT_FLAGS);
}

TS_CALLERS_LINE Uint32 DAT_copy2d(Uint32 type, const void *src, void *dst, Uint16 lineLen, Uint16 lineCnt,
                            Uint16 linePitch)
{
    return __ts_copy(dst, type == DAT_2D1D ? lineLen : linePitch, src, type == DAT_1D2D ? lineLen : linePitch,
                     lineLen, lineCnt, TS_DAT_FLAGS);
}

/* All four bytes of *fillValue must be the same, and it must last until the fill ends. */
TS_CALLERS_LINE Uint32 DAT_fill(void *dst, Uint16 byteCnt, const Uint32 *fillValue)
{
    return __ts_copy(dst, byteCnt, fillValue, byteCnt, byteCnt, 1, TS_DAT_FLAGS | TS_COPY_FILL);
}

TS_CALLERS_LINE Uint32 DAT_busy(Uint32 id) { return ts_copy_busy(id); }

TS_CALLERS_LINE void DAT_wait(Uint32 id)
{
    if (id == DAT_XFRID_WAITALL) ts_copy_wait_all();
    else ts_copy_wait(id);
}

#endif
