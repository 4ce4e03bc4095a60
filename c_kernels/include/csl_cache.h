/* CACHE: the C6211's caches and the C6201's program cache. A call for a cache that the board lacks does
 * nothing. Every operation is finished when its call returns. */
#ifndef TS_CSL_CACHE_H
#define TS_CSL_CACHE_H

#include "csl.h"
#if DMA_SUPPORT
#include <c6x.h>
#endif

typedef enum {
    CACHE_0KCACHE, CACHE_16KCACHE, CACHE_32KCACHE, CACHE_48KCACHE, CACHE_64KCACHE = 7,
    CACHE_64KSRAM = 0, CACHE_48KSRAM, CACHE_32KSRAM, CACHE_16KSRAM, CACHE_0KSRAM = 7
} CACHE_L2Mode;
typedef enum { CACHE_PCC_MAPPED, CACHE_PCC_ENABLE = 2, CACHE_PCC_FREEZE, CACHE_PCC_BYPASS } CACHE_Pcc;
typedef enum { CACHE_L2, CACHE_L2ALL, CACHE_L1P, CACHE_L1PALL, CACHE_L1D, CACHE_L1DALL } CACHE_Region;
enum { CACHE_NOWAIT, CACHE_WAIT };
/* Each is the offset of its memory attribute register. */
enum {
    CACHE_CE00 = 0x00, CACHE_CE01 = 0x04, CACHE_CE02 = 0x08, CACHE_CE03 = 0x0C,
    CACHE_CE10 = 0x40, CACHE_CE11 = 0x44, CACHE_CE12 = 0x48, CACHE_CE13 = 0x4C,
    CACHE_CE20 = 0x80, CACHE_CE21 = 0x84, CACHE_CE22 = 0x88, CACHE_CE23 = 0x8C,
    CACHE_CE30 = 0xC0, CACHE_CE31 = 0xC4, CACHE_CE32 = 0xC8, CACHE_CE33 = 0xCC
};
#define CACHE_L2_LINESIZE 128
#define CACHE_L1D_LINESIZE 32
#define CACHE_L1P_LINESIZE 64
#define CACHE_ROUND_TO_LINESIZE(cache, count, size)                                                \
    ((((count) * (size) + CACHE_##cache##_LINESIZE - 1) / CACHE_##cache##_LINESIZE * CACHE_##cache##_LINESIZE + (size) - 1) / (size))

#if EDMA_SUPPORT
#define TS_CACHE_BLOCK(operation, start, size_bytes) __ts_cache_block(operation, start, size_bytes)

/* Sets bits that read as 1 until the cache has done their work. */
TS_CALLERS_LINE void __ts_cache_command(Uint32 address, Uint32 bits)
{
    TS_REGISTER(address) |= bits;
    while (TS_REGISTER(address) & bits) {}
}

TS_CALLERS_LINE CACHE_L2Mode CACHE_getL2Mode(void) { return (CACHE_L2Mode)(TS_CACHE_CCFG & 7); }

TS_CALLERS_LINE CACHE_L2Mode CACHE_setL2Mode(CACHE_L2Mode mode)
{
    CACHE_L2Mode old = CACHE_getL2Mode();
    TS_CACHE_CCFG = (TS_CACHE_CCFG & ~7u) | mode;
    (void)TS_CACHE_CCFG;
    return old;
}

TS_CALLERS_LINE void CACHE_enableCaching(Uint32 block) { TS_REGISTER(0x01848200 + block) = 1; }

TS_CALLERS_LINE Uint32 CACHE_getL2SramSize(void)
{
    Uint32 ways = CACHE_getL2Mode();
    return ways > 3 ? 0 : 0x10000 - ways * 0x4000;
}
#else
#define TS_CACHE_BLOCK(operation, start, size_bytes) ((void)(start), (void)(size_bytes))
TS_CALLERS_LINE void __ts_cache_command(Uint32 address, Uint32 bits) { (void)address, (void)bits; }
TS_CALLERS_LINE CACHE_L2Mode CACHE_getL2Mode(void) { return CACHE_0KCACHE; }
TS_CALLERS_LINE CACHE_L2Mode CACHE_setL2Mode(CACHE_L2Mode mode) { return (void)mode, CACHE_0KCACHE; }
TS_CALLERS_LINE void CACHE_enableCaching(Uint32 block) { (void)block; }
TS_CALLERS_LINE Uint32 CACHE_getL2SramSize(void) { return 0; }
#endif

TS_CALLERS_LINE CACHE_Pcc CACHE_setPccMode(CACHE_Pcc mode)
{
#if DMA_SUPPORT
    Uint32 status = CSR;
    CSR = (status & ~0xE0u) | mode << 5;
    return (CACHE_Pcc)(status >> 5 & 7);
#else
    return (void)mode, CACHE_PCC_MAPPED;
#endif
}

#define TS_CACHE_CALL(name, operation)                               \
    TS_CALLERS_LINE void name(const void *start, Uint32 byteCnt, int wait) \
    {                                                                \
        (void)wait, TS_CACHE_BLOCK(operation, start, byteCnt);       \
    }
TS_CACHE_CALL(CACHE_wbL2, TS_L2_WRITE_BACK)
TS_CACHE_CALL(CACHE_wbInvL2, TS_L2_CLEAN)
TS_CACHE_CALL(CACHE_invL2, TS_L2_CLEAN) /* The C6211 cannot invalidate a block without writing it back. */
TS_CACHE_CALL(CACHE_wbInvL1d, TS_L1D_CLEAN)
TS_CACHE_CALL(CACHE_invL1d, TS_L1D_CLEAN)
TS_CACHE_CALL(CACHE_invL1p, TS_L1P_INVALIDATE)

TS_CALLERS_LINE void CACHE_wbAllL2(int wait) { (void)wait, __ts_cache_command(0x01845000, 1); }
TS_CALLERS_LINE void CACHE_wbInvAllL2(int wait) { (void)wait, __ts_cache_command(0x01845004, 1); }
TS_CALLERS_LINE void CACHE_invAllL1p(void) { __ts_cache_command(0x01840000, 1 << 9); }
TS_CALLERS_LINE void CACHE_wait(void) {}

/* The older calls, which count words. */
TS_CALLERS_LINE void CACHE_clean(CACHE_Region region, const void *start, Uint32 wordCnt)
{
    if (region == CACHE_L2ALL) CACHE_wbInvAllL2(CACHE_WAIT);
    else CACHE_wbInvL2(start, 4 * wordCnt, CACHE_WAIT);
}

TS_CALLERS_LINE void CACHE_flush(CACHE_Region region, const void *start, Uint32 wordCnt)
{
    if (region == CACHE_L2ALL) CACHE_wbAllL2(CACHE_WAIT);
    else if (region == CACHE_L1D) CACHE_wbInvL1d(start, 4 * wordCnt, CACHE_WAIT);
    else CACHE_wbL2(start, 4 * wordCnt, CACHE_WAIT);
}

TS_CALLERS_LINE void CACHE_invalidate(CACHE_Region region, const void *start, Uint32 wordCnt)
{
    if (region == CACHE_L1PALL) CACHE_invAllL1p();
    else if (region == CACHE_L1DALL) __ts_cache_command(0x01840000, 1 << 8);
    else CACHE_invL1p(start, 4 * wordCnt, CACHE_WAIT);
}

#endif
