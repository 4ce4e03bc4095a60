/* DMA: the C6201's four channels. */
#ifndef TS_CSL_DMA_H
#define TS_CSL_DMA_H

#include "csl.h"

#if DMA_SUPPORT

typedef ts_dma_channel *DMA_Handle;
typedef struct {
    Uint32 prictl, secctl, src, dst, xfrcnt;
} DMA_Config;
typedef struct {
    Uint32 addrA, addrB, addrC, addrD, idxA, idxB, cntA, cntB;
} DMA_GlobalConfig;

enum { DMA_CHAANY = -1, DMA_CHA0, DMA_CHA1, DMA_CHA2, DMA_CHA3, DMA_CHA_CNT };
enum { DMA_OPEN_RESET = 1 };
enum { DMA_STATUS_STOPPED, DMA_STATUS_RUNNING, DMA_STATUS_PAUSED, DMA_STATUS_AUTORUNNING };
enum {
    DMA_GBLADDRA = 0x01, DMA_GBLADDRB = 0x02, DMA_GBLADDRC = 0x04, DMA_GBLADDRD = 0x08,
    DMA_GBLIDXA = 0x10, DMA_GBLIDXB = 0x20, DMA_GBLCNTA = 0x40, DMA_GBLCNTB = 0x80
};
/* A kind of global register: the first one's bit in the mask above, and how many follow. */
typedef enum { DMA_GBL_SPLIT = 0x03, DMA_GBL_ADDRRLD = 0x13, DMA_GBL_INDEX = 0x42, DMA_GBL_CNTRLD = 0x62 } DMA_Gbl;

#define TS_DMA_EVENTS(name, shift)                                                                       \
    TS_FIELD(name, shift, 5);                                                                            \
    enum {                                                                                               \
        name##_NONE, name##_TINT0, name##_TINT1, name##_SDINT, name##_EXTINT4, name##_EXTINT5,           \
        name##_EXTINT6, name##_EXTINT7, name##_DMAINT0, name##_DMAINT1, name##_DMAINT2, name##_DMAINT3,  \
        name##_XEVT0, name##_REVT0, name##_XEVT1, name##_REVT1, name##_DSPINT                            \
    }
#define TS_DMA_CONDITION(name, shift)                         \
    TS_FIELD2(DMA_SECCTL_##name##COND, shift, _CLEAR, _SET);  \
    TS_FIELD2(DMA_SECCTL_##name##IE, shift + 1, _DISABLE, _ENABLE)

TS_FIELD4(DMA_PRICTL_DSTRLD, 30, _NONE, _B, _C, _D);
TS_FIELD4(DMA_PRICTL_SRCRLD, 28, _NONE, _B, _C, _D);
TS_FIELD2(DMA_PRICTL_EMOD, 27, _NOHALT, _HALT);
TS_FIELD2(DMA_PRICTL_FS, 26, _DISABLE, _RSYNC);
TS_FIELD2(DMA_PRICTL_TCINT, 25, _DISABLE, _ENABLE);
TS_FIELD2(DMA_PRICTL_PRI, 24, _CPU, _DMA);
TS_DMA_EVENTS(DMA_PRICTL_WSYNC, 19);
TS_DMA_EVENTS(DMA_PRICTL_RSYNC, 14);
TS_FIELD2(DMA_PRICTL_INDEX, 13, _A, _B);
TS_FIELD2(DMA_PRICTL_CNTRLD, 12, _A, _B);
TS_FIELD4(DMA_PRICTL_SPLIT, 10, _DISABLE, _A, _B, _C);
TS_FIELD4(DMA_PRICTL_ESIZE, 8, _32BIT, _16BIT, _8BIT, _RESERVED);
TS_FIELD4(DMA_PRICTL_DSTDIR, 6, _NONE, _INC, _DEC, _IDX);
TS_FIELD4(DMA_PRICTL_SRCDIR, 4, _NONE, _INC, _DEC, _IDX);
TS_FIELD4(DMA_PRICTL_STATUS, 2, _STOPPED, _RUNNING, _PAUSED, _AUTORUNNING);
TS_FIELD4(DMA_PRICTL_START, 0, _STOP, _NORMAL, _PAUSE, _AUTOINIT);
enum { DMA_PRICTL_INDEX_NA = 0, DMA_PRICTL_CNTRLD_NA = 0 };

TS_FIELD(DMA_SECCTL_DMACEN, 16, 3);
enum {
    DMA_SECCTL_DMACEN_LOW, DMA_SECCTL_DMACEN_HIGH, DMA_SECCTL_DMACEN_RSYNCSTAT, DMA_SECCTL_DMACEN_WSYNCSTAT,
    DMA_SECCTL_DMACEN_FRAMECOND, DMA_SECCTL_DMACEN_BLOCKCOND
};
TS_FIELD2(DMA_SECCTL_WSYNCCLR, 15, _NOTHING, _CLEAR);
TS_FIELD2(DMA_SECCTL_WSYNCSTAT, 14, _CLEAR, _SET);
TS_FIELD2(DMA_SECCTL_RSYNCCLR, 13, _NOTHING, _CLEAR);
TS_FIELD2(DMA_SECCTL_RSYNCSTAT, 12, _CLEAR, _SET);
TS_DMA_CONDITION(WDROP, 10);
TS_DMA_CONDITION(RDROP, 8);
TS_DMA_CONDITION(BLOCK, 6);
TS_DMA_CONDITION(LAST, 4);
TS_DMA_CONDITION(FRAME, 2);
TS_DMA_CONDITION(SX, 0);
#define DMA_SECCTL_BLOCKIE_DEFAULT 1

TS_FIELD(DMA_XFRCNT_FRMCNT, 16, 16);
TS_FIELD(DMA_XFRCNT_ELECNT, 0, 16);

enum { DMA_PRICTL_DEFAULT, DMA_SRC_DEFAULT = 0, DMA_DST_DEFAULT = 0, DMA_XFRCNT_DEFAULT = 0, DMA_SECCTL_DEFAULT = 0x80 };

#define DMA_FMK(reg, field, x) TS_FIELD_MAKE(DMA_##reg##_##field, x)
#define DMA_FMKS(reg, field, name) TS_FIELD_MAKE(DMA_##reg##_##field, DMA_##reg##_##field##_##name)
#define DMA_RGETH(handle, reg) ((handle)->reg)
#define DMA_RSETH(handle, reg, x) ((handle)->reg = (Uint32)(x))
#define DMA_FGETH(handle, reg, field) TS_FIELD_GET((handle)->reg, DMA_##reg##_##field)
#define DMA_FSETH(handle, reg, field, x) TS_FIELD_SET((handle)->reg, DMA_##reg##_##field, x)
#define DMA_FSETSH(handle, reg, field, name) \
    TS_FIELD_SET((handle)->reg, DMA_##reg##_##field, DMA_##reg##_##field##_##name)

#define DMA_PRICTL_RMK(dstrld, srcrld, emod, fs, tcint, pri, wsync, rsync, index, cntrld, split, esize, \
        dstdir, srcdir, start) \
    (DMA_FMK(PRICTL, DSTRLD, dstrld) | DMA_FMK(PRICTL, SRCRLD, srcrld) | DMA_FMK(PRICTL, EMOD, emod) | \
     DMA_FMK(PRICTL, FS, fs) | DMA_FMK(PRICTL, TCINT, tcint) | DMA_FMK(PRICTL, PRI, pri) | \
     DMA_FMK(PRICTL, WSYNC, wsync) | DMA_FMK(PRICTL, RSYNC, rsync) | DMA_FMK(PRICTL, INDEX, index) | \
     DMA_FMK(PRICTL, CNTRLD, cntrld) | DMA_FMK(PRICTL, SPLIT, split) | DMA_FMK(PRICTL, ESIZE, esize) | \
     DMA_FMK(PRICTL, DSTDIR, dstdir) | DMA_FMK(PRICTL, SRCDIR, srcdir) | DMA_FMK(PRICTL, START, start))
#define DMA_SECCTL_RMK(dmacen, wsyncclr, wsyncstat, rsyncclr, rsyncstat, wdropie, wdropcond, rdropie, \
        rdropcond, blockie, blockcond, lastie, lastcond, frameie, framecond, sxie, sxcond) \
    (DMA_FMK(SECCTL, DMACEN, dmacen) | DMA_FMK(SECCTL, WSYNCCLR, wsyncclr) | \
     DMA_FMK(SECCTL, WSYNCSTAT, wsyncstat) | DMA_FMK(SECCTL, RSYNCCLR, rsyncclr) | \
     DMA_FMK(SECCTL, RSYNCSTAT, rsyncstat) | DMA_FMK(SECCTL, WDROPIE, wdropie) | \
     DMA_FMK(SECCTL, WDROPCOND, wdropcond) | DMA_FMK(SECCTL, RDROPIE, rdropie) | \
     DMA_FMK(SECCTL, RDROPCOND, rdropcond) | DMA_FMK(SECCTL, BLOCKIE, blockie) | \
     DMA_FMK(SECCTL, BLOCKCOND, blockcond) | DMA_FMK(SECCTL, LASTIE, lastie) | \
     DMA_FMK(SECCTL, LASTCOND, lastcond) | DMA_FMK(SECCTL, FRAMEIE, frameie) | \
     DMA_FMK(SECCTL, FRAMECOND, framecond) | DMA_FMK(SECCTL, SXIE, sxie) | \
     DMA_FMK(SECCTL, SXCOND, sxcond))
#define DMA_XFRCNT_RMK TS_HALVES
#define DMA_GBLCNT_RMK TS_HALVES
#define DMA_GBLIDX_RMK TS_HALVES
#define DMA_SRC_RMK (Uint32)
#define DMA_DST_RMK (Uint32)
#define DMA_GBLADDR_RMK (Uint32)
#define DMA_PRICTL_OF (Uint32)
#define DMA_SECCTL_OF (Uint32)
#define DMA_SRC_OF (Uint32)
#define DMA_DST_OF (Uint32)
#define DMA_XFRCNT_OF (Uint32)
#define DMA_GBLADDR_OF (Uint32)
#define DMA_GBLCNT_OF (Uint32)
#define DMA_GBLIDX_OF (Uint32)
#define DMA_PRICTL_DSTRLD_OF (Uint32)
#define DMA_PRICTL_SRCRLD_OF (Uint32)
#define DMA_PRICTL_INDEX_OF (Uint32)
#define DMA_PRICTL_CNTRLD_OF (Uint32)
#define DMA_XFRCNT_FRMCNT_OF (Uint32)
#define DMA_XFRCNT_ELECNT_OF (Uint32)
#define DMA_GBLCNT_FRMCNT_OF (Uint32)
#define DMA_GBLCNT_ELECNT_OF (Uint32)
#define DMA_GBLIDX_FRMIDX_OF (Uint32)
#define DMA_GBLIDX_ELEIDX_OF (Uint32)

TS_CALLERS_LINE int __ts_dma_number(DMA_Handle dma) { return ((Uint32)dma >> 6 & 1) | ((Uint32)dma >> 1 & 2); }

TS_CALLERS_LINE void DMA_configArgs(DMA_Handle dma, Uint32 prictl, Uint32 secctl, Uint32 src, Uint32 dst, Uint32 xfrcnt)
{
    dma->PRICTL = 0;
    dma->SECCTL = secctl;
    dma->SRC = src;
    dma->DST = dst;
    dma->XFRCNT = xfrcnt;
    dma->PRICTL = prictl;
}

TS_CALLERS_LINE void DMA_config(DMA_Handle dma, const DMA_Config *config)
{
    DMA_configArgs(dma, config->prictl, config->secctl, config->src, config->dst, config->xfrcnt);
}

TS_CALLERS_LINE void DMA_getConfig(DMA_Handle dma, DMA_Config *config)
{
    *config = (DMA_Config){dma->PRICTL, dma->SECCTL, dma->SRC, dma->DST, dma->XFRCNT};
}

/* INV resets every channel. */
TS_CALLERS_LINE void DMA_reset(DMA_Handle dma)
{
    for (int number = 0; number < DMA_CHA_CNT; number++) {
        if (dma == INV || dma == TS_DMA_CHANNEL(number))
            DMA_configArgs(TS_DMA_CHANNEL(number), 0, DMA_SECCTL_DEFAULT, 0, 0, 0);
    }
}

TS_CALLERS_LINE DMA_Handle DMA_open(int channel, Uint32 flags)
{
    ts_copy_wait_all();
    int number = __ts_claim(&__ts_claims.dma_channels, channel, DMA_CHA_CNT);
    if (number < 0) return (DMA_Handle)INV;
    if (flags & DMA_OPEN_RESET) DMA_reset(TS_DMA_CHANNEL(number));
    return TS_DMA_CHANNEL(number);
}

TS_CALLERS_LINE void DMA_close(DMA_Handle dma)
{
    DMA_reset(dma);
    __ts_claims.dma_channels &= ~(1u << __ts_dma_number(dma));
}

TS_CALLERS_LINE void DMA_start(DMA_Handle dma) { DMA_FSETSH(dma, PRICTL, START, NORMAL); }
TS_CALLERS_LINE void DMA_autoStart(DMA_Handle dma) { DMA_FSETSH(dma, PRICTL, START, AUTOINIT); }
TS_CALLERS_LINE void DMA_pause(DMA_Handle dma) { DMA_FSETSH(dma, PRICTL, START, PAUSE); }
TS_CALLERS_LINE void DMA_stop(DMA_Handle dma) { DMA_FSETSH(dma, PRICTL, START, STOP); }
TS_CALLERS_LINE Uint32 DMA_getStatus(DMA_Handle dma) { return DMA_FGETH(dma, PRICTL, STATUS); }
TS_CALLERS_LINE void DMA_restoreStatus(DMA_Handle dma, Uint32 status) { DMA_FSETH(dma, PRICTL, START, status); }
TS_CALLERS_LINE Uint32 DMA_getEventId(DMA_Handle dma) { return 8 + __ts_dma_number(dma); }

TS_CALLERS_LINE void DMA_wait(DMA_Handle dma)
{
    while (DMA_getStatus(dma) & DMA_STATUS_RUNNING) {}
}

#define DMA_GET_CONDITION(dma, condition) TS_FIELD_GET((dma)->SECCTL, condition)
#define DMA_CLEAR_CONDITION(dma, condition) TS_FIELD_SET((dma)->SECCTL, condition, 0)

/* A register's id has its bit's number above the value that selects it in PRICTL. */
TS_CALLERS_LINE Uint32 DMA_getGlobalRegAddr(Uint32 id)
{
    static const unsigned char offsets[] = {0x38, 0x3C, 0x68, 0x6C, 0x30, 0x34, 0x28, 0x2C};
    return 0x01840000 + offsets[id >> 4 & 7];
}

TS_CALLERS_LINE Uint32 DMA_getGlobalReg(Uint32 id) { return TS_REGISTER(DMA_getGlobalRegAddr(id)); }
TS_CALLERS_LINE void DMA_setGlobalReg(Uint32 id, Uint32 value) { TS_REGISTER(DMA_getGlobalRegAddr(id)) = value; }
TS_CALLERS_LINE void DMA_freeGlobalReg(Uint32 id) { __ts_claims.dma_globals &= ~(1u << (id >> 4 & 7)); }
TS_CALLERS_LINE void DMA_globalFree(Uint32 mask) { __ts_claims.dma_globals &= ~mask; }

TS_CALLERS_LINE Uint32 DMA_globalAlloc(Uint32 mask)
{
    ts_copy_wait_all();
    if (__ts_claims.dma_globals & mask) return 0;
    __ts_claims.dma_globals |= mask;
    return mask;
}

TS_CALLERS_LINE Uint32 DMA_allocGlobalReg(DMA_Gbl kind, Uint32 value)
{
    for (Uint32 which = 0; which < (kind & 15); which++) {
        Uint32 bit = (kind >> 4) + which, id = 0x100 | bit << 4 | (which + (kind < DMA_GBL_INDEX));
        if (DMA_globalAlloc(1u << bit)) return DMA_setGlobalReg(id, value), id;
    }
    return 0;
}

TS_CALLERS_LINE void DMA_globalConfig(Uint32 mask, const DMA_GlobalConfig *config)
{
    for (int bit = 0; bit < 8; bit++) {
        if (mask >> bit & 1) DMA_setGlobalReg(bit << 4, ((const Uint32 *)config)[bit]);
    }
}

TS_CALLERS_LINE void DMA_globalGetConfig(Uint32 mask, DMA_GlobalConfig *config)
{
    for (int bit = 0; bit < 8; bit++) {
        if (mask >> bit & 1) ((Uint32 *)config)[bit] = DMA_getGlobalReg(bit << 4);
    }
}

#define DMA_globalConfigArgs(mask, ...) DMA_globalConfig(mask, &(DMA_GlobalConfig){__VA_ARGS__})

#elif EDMA_SUPPORT
#define TS_NO_DMA __attribute__((unavailable("the C6211 has no DMA: use csl_edma.h, csl_dat.h or the board c6201")))
typedef Uint32 DMA_Handle TS_NO_DMA, DMA_Config TS_NO_DMA;
#endif
#endif
