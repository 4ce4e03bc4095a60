/* TIMER: the two timers of either DSP. With the internal clock they count every fourth CPU cycle. */
#ifndef TS_CSL_TIMER_H
#define TS_CSL_TIMER_H

#include "csl.h"

#if TIMER_SUPPORT

typedef volatile struct {
    Uint32 CTL, PRD, CNT;
} *TIMER_Handle;
typedef struct {
    Uint32 ctl, prd, cnt;
} TIMER_Config;

enum { TIMER_DEVANY = -1, TIMER_DEV0, TIMER_DEV1, TIMER_DEVICE_CNT };
enum { TIMER_OPEN_RESET = 1 };

TS_FIELD(TIMER_CTL_TSTAT, 11, 1);
TS_FIELD2(TIMER_CTL_INVINP, 10, _NO, _YES);
TS_FIELD2(TIMER_CTL_CLKSRC, 9, _EXTERNAL, _CPUOVR4);
TS_FIELD2(TIMER_CTL_CP, 8, _PULSE, _CLOCK);
TS_FIELD2(TIMER_CTL_HLD, 7, _YES, _NO);
TS_FIELD2(TIMER_CTL_GO, 6, _NO, _YES);
TS_FIELD2(TIMER_CTL_PWID, 4, _ONE, _TWO);
TS_FIELD2(TIMER_CTL_DATOUT, 2, _0, _1);
TS_FIELD2(TIMER_CTL_INVOUT, 1, _NO, _YES);
TS_FIELD2(TIMER_CTL_FUNC, 0, _GPIO, _TOUT);
TS_FIELD(TIMER_PRD_PRD, 0, 32);
TS_FIELD(TIMER_CNT_CNT, 0, 32);
enum { TIMER_CTL_DEFAULT, TIMER_PRD_DEFAULT = 0, TIMER_CNT_DEFAULT = 0 };

#define TIMER_FMK(reg, field, x) TS_FIELD_MAKE(TIMER_##reg##_##field, x)
#define TIMER_FMKS(reg, field, name) TS_FIELD_MAKE(TIMER_##reg##_##field, TIMER_##reg##_##field##_##name)
#define TIMER_RGETH(handle, reg) ((handle)->reg)
#define TIMER_RSETH(handle, reg, x) ((handle)->reg = (Uint32)(x))
#define TIMER_FGETH(handle, reg, field) TS_FIELD_GET((handle)->reg, TIMER_##reg##_##field)
#define TIMER_FSETH(handle, reg, field, x) TS_FIELD_SET((handle)->reg, TIMER_##reg##_##field, x)
#define TIMER_FSETSH(handle, reg, field, name) \
    TS_FIELD_SET((handle)->reg, TIMER_##reg##_##field, TIMER_##reg##_##field##_##name)

#define TIMER_CTL_RMK(invinp, clksrc, cp, hld, go, pwid, datout, invout, func) \
    (TIMER_FMK(CTL, INVINP, invinp) | TIMER_FMK(CTL, CLKSRC, clksrc) | TIMER_FMK(CTL, CP, cp) | \
     TIMER_FMK(CTL, HLD, hld) | TIMER_FMK(CTL, GO, go) | TIMER_FMK(CTL, PWID, pwid) | \
     TIMER_FMK(CTL, DATOUT, datout) | TIMER_FMK(CTL, INVOUT, invout) | TIMER_FMK(CTL, FUNC, func))
#define TIMER_PRD_RMK (Uint32)
#define TIMER_CNT_RMK (Uint32)
#define TIMER_CTL_OF (Uint32)
#define TIMER_PRD_OF (Uint32)
#define TIMER_CNT_OF (Uint32)
#define TIMER_PRD_PRD_OF (Uint32)
#define TIMER_CNT_CNT_OF (Uint32)

#define TS_TIMER(number) ((TIMER_Handle)(0x01940000 + 0x40000 * (number)))
#define TS_TIMER_NUMBER(timer) ((Uint32)(timer) >> 19 & 1)

TS_CALLERS_LINE void TIMER_configArgs(TIMER_Handle timer, Uint32 ctl, Uint32 prd, Uint32 cnt)
{
    timer->CTL = 0;
    timer->PRD = prd;
    timer->CNT = cnt;
    timer->CTL = ctl;
}

TS_CALLERS_LINE void TIMER_config(TIMER_Handle timer, const TIMER_Config *config)
{
    TIMER_configArgs(timer, config->ctl, config->prd, config->cnt);
}

TS_CALLERS_LINE void TIMER_getConfig(TIMER_Handle timer, TIMER_Config *config)
{
    *config = (TIMER_Config){timer->CTL, timer->PRD, timer->CNT};
}

TS_CALLERS_LINE void TIMER_reset(TIMER_Handle timer) { TIMER_configArgs(timer, 0, 0, 0); }

TS_CALLERS_LINE void TIMER_resetAll(void)
{
    for (int number = 0; number < TIMER_DEVICE_CNT; number++) TIMER_reset(TS_TIMER(number));
}

TS_CALLERS_LINE TIMER_Handle TIMER_open(int device, Uint32 flags)
{
    int number = __ts_claim(&__ts_claims.timers, device, TIMER_DEVICE_CNT);
    if (number < 0) return (TIMER_Handle)INV;
    TIMER_Handle timer = TS_TIMER(number);
    if (flags & TIMER_OPEN_RESET) TIMER_reset(timer);
    return timer;
}

TS_CALLERS_LINE void TIMER_close(TIMER_Handle timer)
{
    TIMER_reset(timer);
    __ts_claims.timers &= ~(1u << TS_TIMER_NUMBER(timer));
}

TS_CALLERS_LINE void TIMER_start(TIMER_Handle timer) { timer->CTL |= TIMER_FMKS(CTL, HLD, NO) | TIMER_FMKS(CTL, GO, YES); }
TS_CALLERS_LINE void TIMER_pause(TIMER_Handle timer) { timer->CTL &= ~(TS_FIELD_MASK(TIMER_CTL_HLD) | TS_FIELD_MASK(TIMER_CTL_GO)); }
TS_CALLERS_LINE void TIMER_resume(TIMER_Handle timer) { TIMER_FSETSH(timer, CTL, HLD, NO); }
TS_CALLERS_LINE Uint32 TIMER_getCount(TIMER_Handle timer) { return timer->CNT; }
TS_CALLERS_LINE void TIMER_setCount(TIMER_Handle timer, Uint32 count) { timer->CNT = count; }
TS_CALLERS_LINE Uint32 TIMER_getPeriod(TIMER_Handle timer) { return timer->PRD; }
TS_CALLERS_LINE void TIMER_setPeriod(TIMER_Handle timer, Uint32 period) { timer->PRD = period; }
TS_CALLERS_LINE int TIMER_getTstat(TIMER_Handle timer) { return TIMER_FGETH(timer, CTL, TSTAT); }
TS_CALLERS_LINE Uint32 TIMER_getEventId(TIMER_Handle timer) { return 1 + TS_TIMER_NUMBER(timer); }

#endif
#endif
