/* EDMA: the C6211's sixteen channels, their parameter RAM, and QDMA. */
#ifndef TS_CSL_EDMA_H
#define TS_CSL_EDMA_H

#include "csl.h"

#if EDMA_SUPPORT

/* The address of a parameter set. */
typedef Uint32 EDMA_Handle;
typedef struct {
    Uint32 opt, src, cnt, dst, idx, rld;
} EDMA_Config;

enum {
    EDMA_CHA_ANY = -1, EDMA_CHA_DSPINT, EDMA_CHA_TINT0, EDMA_CHA_TINT1, EDMA_CHA_SDINT, EDMA_CHA_EXTINT4,
    EDMA_CHA_EXTINT5, EDMA_CHA_EXTINT6, EDMA_CHA_EXTINT7, EDMA_CHA_TCC8, EDMA_CHA_TCC9, EDMA_CHA_TCC10,
    EDMA_CHA_TCC11, EDMA_CHA_XEVT0, EDMA_CHA_REVT0, EDMA_CHA_XEVT1, EDMA_CHA_REVT1, EDMA_CHA_CNT
};
enum { EDMA_OPEN_RESET = 1, EDMA_OPEN_ENABLE, EDMA_TCC_CLEAR = 0, EDMA_TCC_SET, EDMA_ATCC_CLEAR = 0, EDMA_ATCC_SET };
enum { EDMA_ALLOC_ANY = -1, EDMA_TABLE_CNT = 68 };

#define TS_EDMA_SET(number) (0x01A00000u + 24 * (number))
#define TS_EDMA_BIT(handle) (1u << ((handle) - TS_EDMA_SET(0)) / 24)
#define EDMA_HINV 0xFFFFFFFFu
/* A set of zeros, which ends a chain of links. Tables follow it. */
#define EDMA_hNull TS_EDMA_SET(EDMA_CHA_CNT)

#define TS_EDMA_PQSR TS_REGISTER(0x01A0FFE0)
#define TS_EDMA_CIER TS_REGISTER(0x01A0FFE8)
#define TS_EDMA_CCER TS_REGISTER(0x01A0FFEC)
#define TS_EDMA_ER TS_REGISTER(0x01A0FFF0)
#define TS_EDMA_EER TS_REGISTER(0x01A0FFF4)
#define TS_EDMA_ECR TS_REGISTER(0x01A0FFF8)
#define TS_EDMA_ESR TS_REGISTER(0x01A0FFFC)
#define EDMA_RGET(reg) TS_EDMA_##reg
#define EDMA_RSET(reg, x) (TS_EDMA_##reg = (Uint32)(x))

TS_FIELD(EDMA_OPT_PRI, 29, 3);
enum { EDMA_OPT_PRI_HIGH = 1, EDMA_OPT_PRI_LOW };
TS_FIELD4(EDMA_OPT_ESIZE, 27, _32BIT, _16BIT, _8BIT, _RESERVED);
TS_FIELD2(EDMA_OPT_2DS, 26, _NO, _YES);
TS_FIELD4(EDMA_OPT_SUM, 24, _NONE, _INC, _DEC, _IDX);
TS_FIELD2(EDMA_OPT_2DD, 23, _NO, _YES);
TS_FIELD4(EDMA_OPT_DUM, 21, _NONE, _INC, _DEC, _IDX);
TS_FIELD2(EDMA_OPT_TCINT, 20, _NO, _YES);
TS_FIELD(EDMA_OPT_TCC, 16, 4);
TS_FIELD2(EDMA_OPT_LINK, 1, _NO, _YES);
TS_FIELD2(EDMA_OPT_FS, 0, _NO, _YES);
TS_FIELD(EDMA_CNT_FRMCNT, 16, 16);
TS_FIELD(EDMA_CNT_ELECNT, 0, 16);
TS_FIELD(EDMA_IDX_FRMIDX, 16, 16);
TS_FIELD(EDMA_IDX_ELEIDX, 0, 16);
TS_FIELD(EDMA_RLD_ELERLD, 16, 16);
TS_FIELD(EDMA_RLD_LINK, 0, 16);
TS_FIELD(EDMA_SRC_SRC, 0, 32);
TS_FIELD(EDMA_DST_DST, 0, 32);
enum { EDMA_OPT_DEFAULT, EDMA_SRC_DEFAULT = 0, EDMA_CNT_DEFAULT = 0, EDMA_DST_DEFAULT = 0, EDMA_IDX_DEFAULT = 0, EDMA_RLD_DEFAULT = 0 };

#define TS_EDMA(handle) ((ts_edma_parameters *)(handle))
#define EDMA_FMK(reg, field, x) TS_FIELD_MAKE(EDMA_##reg##_##field, x)
#define EDMA_FMKS(reg, field, name) TS_FIELD_MAKE(EDMA_##reg##_##field, EDMA_##reg##_##field##_##name)
#define EDMA_RGETH(handle, reg) (TS_EDMA(handle)->reg)
#define EDMA_RSETH(handle, reg, x) (TS_EDMA(handle)->reg = (Uint32)(x))
#define EDMA_FGETH(handle, reg, field) TS_FIELD_GET(TS_EDMA(handle)->reg, EDMA_##reg##_##field)
#define EDMA_FSETH(handle, reg, field, x) TS_FIELD_SET(TS_EDMA(handle)->reg, EDMA_##reg##_##field, x)
#define EDMA_FSETSH(handle, reg, field, name) \
    TS_FIELD_SET(TS_EDMA(handle)->reg, EDMA_##reg##_##field, EDMA_##reg##_##field##_##name)

#define EDMA_OPT_RMK(pri, esize, ds2, sum, dd2, dum, tcint, tcc, link, fs) \
    (EDMA_FMK(OPT, PRI, pri) | EDMA_FMK(OPT, ESIZE, esize) | EDMA_FMK(OPT, 2DS, ds2) | \
     EDMA_FMK(OPT, SUM, sum) | EDMA_FMK(OPT, 2DD, dd2) | EDMA_FMK(OPT, DUM, dum) | \
     EDMA_FMK(OPT, TCINT, tcint) | EDMA_FMK(OPT, TCC, tcc) | EDMA_FMK(OPT, LINK, link) | \
     EDMA_FMK(OPT, FS, fs))
#define EDMA_CNT_RMK TS_HALVES
#define EDMA_IDX_RMK TS_HALVES
#define EDMA_RLD_RMK TS_HALVES
#define EDMA_SRC_RMK (Uint32)
#define EDMA_DST_RMK (Uint32)
#define EDMA_OPT_OF (Uint32)
#define EDMA_SRC_OF (Uint32)
#define EDMA_CNT_OF (Uint32)
#define EDMA_DST_OF (Uint32)
#define EDMA_IDX_OF (Uint32)
#define EDMA_RLD_OF (Uint32)
#define EDMA_OPT_TCC_OF (Uint32)
#define EDMA_SRC_SRC_OF (Uint32)
#define EDMA_DST_DST_OF (Uint32)
#define EDMA_CNT_FRMCNT_OF (Uint32)
#define EDMA_CNT_ELECNT_OF (Uint32)
#define EDMA_IDX_FRMIDX_OF (Uint32)
#define EDMA_IDX_ELEIDX_OF (Uint32)
#define EDMA_RLD_ELERLD_OF (Uint32)
#define EDMA_RLD_LINK_OF (Uint32)

TS_CALLERS_LINE void EDMA_configArgs(EDMA_Handle edma, Uint32 opt, Uint32 src, Uint32 cnt, Uint32 dst, Uint32 idx,
                               Uint32 rld)
{
    ts_edma_parameters *set = TS_EDMA(edma);
    set->SRC = src;
    set->CNT = cnt;
    set->DST = dst;
    set->IDX = idx;
    set->RLD = rld;
    set->OPT = opt;
}

TS_CALLERS_LINE void EDMA_config(EDMA_Handle edma, const EDMA_Config *config)
{
    EDMA_configArgs(edma, config->opt, config->src, config->cnt, config->dst, config->idx, config->rld);
}

TS_CALLERS_LINE void EDMA_getConfig(EDMA_Handle edma, EDMA_Config *config)
{
    ts_edma_parameters *set = TS_EDMA(edma);
    *config = (EDMA_Config){set->OPT, set->SRC, set->CNT, set->DST, set->IDX, set->RLD};
}

TS_CALLERS_LINE void EDMA_qdmaConfigArgs(Uint32 opt, Uint32 src, Uint32 cnt, Uint32 dst, Uint32 idx)
{
    TS_QDMA->SRC = src;
    TS_QDMA->CNT = cnt;
    TS_QDMA->DST = dst;
    TS_QDMA->IDX = idx;
    TS_QDMA_SUBMIT->OPT = opt;
}

TS_CALLERS_LINE void EDMA_qdmaConfig(const EDMA_Config *config)
{
    EDMA_qdmaConfigArgs(config->opt, config->src, config->cnt, config->dst, config->idx);
}

TS_CALLERS_LINE void EDMA_enableChannel(EDMA_Handle edma) { TS_EDMA_EER |= TS_EDMA_BIT(edma); }
TS_CALLERS_LINE void EDMA_disableChannel(EDMA_Handle edma) { TS_EDMA_EER &= ~TS_EDMA_BIT(edma); }
TS_CALLERS_LINE void EDMA_setChannel(EDMA_Handle edma) { TS_EDMA_ESR = TS_EDMA_BIT(edma); }
TS_CALLERS_LINE void EDMA_clearChannel(EDMA_Handle edma) { TS_EDMA_ECR = TS_EDMA_BIT(edma); }
TS_CALLERS_LINE Uint32 EDMA_getChannel(EDMA_Handle edma) { return !!(TS_EDMA_ER & TS_EDMA_BIT(edma)); }
TS_CALLERS_LINE void EDMA_enableChaining(EDMA_Handle edma) { TS_EDMA_CCER |= TS_EDMA_BIT(edma); }
TS_CALLERS_LINE void EDMA_disableChaining(EDMA_Handle edma) { TS_EDMA_CCER &= ~TS_EDMA_BIT(edma); }
TS_CALLERS_LINE Uint32 EDMA_getPriQStatus(void) { return TS_EDMA_PQSR; }
TS_CALLERS_LINE Uint32 EDMA_getTableAddress(EDMA_Handle edma) { return edma; }
TS_CALLERS_LINE void EDMA_link(EDMA_Handle parent, EDMA_Handle child) { EDMA_FSETH(parent, RLD, LINK, child); }

TS_CALLERS_LINE void EDMA_chain(EDMA_Handle parent, EDMA_Handle next, int set_code, int set_alternate_code)
{
    (void)set_alternate_code;
    if (!set_code) return;
    EDMA_FSETH(parent, OPT, TCC, (next - TS_EDMA_SET(0)) / 24);
    EDMA_FSETSH(parent, OPT, TCINT, YES);
}

TS_CALLERS_LINE void EDMA_reset(EDMA_Handle edma)
{
    EDMA_disableChannel(edma);
    EDMA_clearChannel(edma);
    EDMA_configArgs(edma, 0, 0, 0, 0, 0, 0);
}

TS_CALLERS_LINE EDMA_Handle EDMA_open(int channel, Uint32 flags)
{
    int number = __ts_claim(&__ts_claims.edma_channels, channel, EDMA_CHA_CNT);
    if (number < 0) return EDMA_HINV;
    if (flags & EDMA_OPEN_RESET) EDMA_reset(TS_EDMA_SET(number));
    if (flags & EDMA_OPEN_ENABLE) EDMA_enableChannel(TS_EDMA_SET(number));
    return TS_EDMA_SET(number);
}

TS_CALLERS_LINE void EDMA_close(EDMA_Handle edma)
{
    EDMA_reset(edma);
    __ts_claims.edma_channels &= ~TS_EDMA_BIT(edma);
}

TS_CALLERS_LINE void EDMA_clearPram(Uint32 value)
{
    for (Uint32 address = TS_EDMA_SET(0); address < TS_EDMA_SET(0) + 2048; address += 4) TS_REGISTER(address) = value;
}

TS_CALLERS_LINE EDMA_Handle EDMA_allocTable(int table)
{
    int number = __ts_claim(__ts_claims.edma_tables, table, EDMA_TABLE_CNT);
    return number < 0 ? EDMA_HINV : EDMA_hNull + 24 * (number + 1);
}

TS_CALLERS_LINE void EDMA_freeTable(EDMA_Handle table)
{
    Uint32 number = (table - EDMA_hNull) / 24 - 1;
    __ts_claims.edma_tables[number >> 5] &= ~(1u << (number & 31));
}

/* All of them, or none. */
TS_CALLERS_LINE int EDMA_allocTableEx(int count, EDMA_Handle *tables)
{
    for (int done = 0; done < count; done++) {
        if ((tables[done] = EDMA_allocTable(EDMA_ALLOC_ANY)) != EDMA_HINV) continue;
        while (done) EDMA_freeTable(tables[--done]);
        return 0;
    }
    return count;
}

TS_CALLERS_LINE void EDMA_freeTableEx(int count, const EDMA_Handle *tables)
{
    while (count > 0) EDMA_freeTable(tables[--count]);
}

TS_CALLERS_LINE void EDMA_resetAll(void)
{
    TS_EDMA_CIER = 0;
    TS_EDMA_CIPR = 0xFFFF;
    for (int channel = 0; channel < EDMA_CHA_CNT; channel++) EDMA_reset(TS_EDMA_SET(channel));
}

/* Codes 1 to 4 belong to DAT and ts_copy, and are given out only when they are asked for by number. */
TS_CALLERS_LINE int EDMA_intAlloc(int code)
{
    Uint32 reserved = code < 0 ? 0x1E : 0, taken = __ts_claims.edma_codes | reserved;
    code = __ts_claim(&taken, code, 16);
    if (code >= 0) __ts_claims.edma_codes |= 1u << code;
    return code;
}

TS_CALLERS_LINE void EDMA_intFree(int code) { __ts_claims.edma_codes &= ~(1u << code); }
TS_CALLERS_LINE void EDMA_intEnable(Uint32 code) { TS_EDMA_CIER |= 1u << code; }
TS_CALLERS_LINE void EDMA_intDisable(Uint32 code) { TS_EDMA_CIER &= ~(1u << code); }
TS_CALLERS_LINE void EDMA_intClear(Uint32 code) { TS_EDMA_CIPR = 1u << code; }
TS_CALLERS_LINE Uint32 EDMA_intTest(Uint32 code) { return TS_EDMA_CIPR >> code & 1; }

typedef void (*EDMA_IntHandler)(int code);

TS_CALLERS_LINE EDMA_IntHandler EDMA_intHook(int code, EDMA_IntHandler handler)
{
    EDMA_IntHandler old = __ts_edma_handlers[code];
    __ts_edma_handlers[code] = handler;
    return old;
}

/* Clears each completion code that is pending and enabled, and calls its handler. */
static inline void EDMA_intDispatcher(void)
{
    for (int code = 0; code < 16; code++) {
        if (!((TS_EDMA_CIPR & TS_EDMA_CIER) >> code & 1)) continue;
        EDMA_intClear(code);
        if (__ts_edma_handlers[code]) __ts_edma_handlers[code](code);
    }
}

#elif DMA_SUPPORT
#define TS_NO_EDMA __attribute__((unavailable("the C6201 has no EDMA: use csl_dma.h, csl_dat.h or the board c6211")))
typedef Uint32 EDMA_Handle TS_NO_EDMA, EDMA_Config TS_NO_EDMA;
#endif
#endif
