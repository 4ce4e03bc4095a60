/* IRQ: routes events to the CPU's interrupts, and enables them. The vector table is the program's own. */
#ifndef TS_CSL_IRQ_H
#define TS_CSL_IRQ_H

#include "csl.h"

#if TS_CSL_ON_DSP
#include <c6x.h>

enum {
    IRQ_EVT_DSPINT, IRQ_EVT_TINT0, IRQ_EVT_TINT1, IRQ_EVT_SDINT, IRQ_EVT_EXTINT4, IRQ_EVT_EXTINT5,
    IRQ_EVT_EXTINT6, IRQ_EVT_EXTINT7, IRQ_EVT_DMAINT0, IRQ_EVT_DMAINT1, IRQ_EVT_DMAINT2, IRQ_EVT_DMAINT3,
    IRQ_EVT_XINT0, IRQ_EVT_RINT0, IRQ_EVT_XINT1, IRQ_EVT_RINT1, IRQ_EVT_EDMAINT = 8
};

/* MUXL selects the events of interrupts 4 to 9, and MUXH those of 10 to 15, three to a half (SPRU646A). */
#define TS_IRQ_SELECTOR(number) TS_REGISTER((number) < 10 ? 0x019C0004 : 0x019C0000)
#define TS_IRQ_SHIFT(number) ((0x1A15100A0500ull >> 8 * ((number) - ((number) < 10 ? 4 : 10))) & 31)

/* The interrupts that an event leads to. */
static inline Uint32 __ts_irq_mask(Uint32 event)
{
    Uint32 mask = 0;
    for (int number = 4; number < 16; number++)
        mask |= ((TS_IRQ_SELECTOR(number) >> TS_IRQ_SHIFT(number) & 31) == event) << number;
    return mask;
}

TS_CALLERS_LINE void IRQ_map(Uint32 event, int number)
{
    Uint32 shift = TS_IRQ_SHIFT(number);
    TS_IRQ_SELECTOR(number) = (TS_IRQ_SELECTOR(number) & ~(31u << shift)) | event << shift;
}

TS_CALLERS_LINE void IRQ_enable(Uint32 event) { IER |= __ts_irq_mask(event); }
TS_CALLERS_LINE void IRQ_set(Uint32 event) { ISR = __ts_irq_mask(event); }
TS_CALLERS_LINE void IRQ_clear(Uint32 event) { ICR = __ts_irq_mask(event); }
TS_CALLERS_LINE Uint32 IRQ_test(Uint32 event) { return !!(IFR & __ts_irq_mask(event)); }
TS_CALLERS_LINE void IRQ_restore(Uint32 event, Uint32 enabled) { IER |= enabled ? __ts_irq_mask(event) : 0; }
TS_CALLERS_LINE void IRQ_nmiEnable(void) { IER |= 2; }
TS_CALLERS_LINE void IRQ_globalEnable(void) { CSR |= 1; }
TS_CALLERS_LINE void IRQ_globalRestore(Uint32 enabled) { CSR = (CSR & ~1u) | (enabled & 1); }

TS_CALLERS_LINE Uint32 IRQ_disable(Uint32 event)
{
    Uint32 mask = __ts_irq_mask(event), enabled = IER;
    IER = enabled & ~mask;
    return !!(enabled & mask);
}

TS_CALLERS_LINE void IRQ_reset(Uint32 event)
{
    IRQ_disable(event);
    IRQ_clear(event);
}

TS_CALLERS_LINE Uint32 IRQ_globalDisable(void)
{
    Uint32 status = CSR;
    CSR = status & ~1u;
    return status & 1;
}

TS_CALLERS_LINE void IRQ_resetAll(void)
{
    IRQ_globalDisable();
    IER = 0;
    ICR = 0xFFF0;
}

TS_CALLERS_LINE void *IRQ_setVecs(void *table)
{
    void *old = (void *)(ISTP & ~0x3FFu);
    ISTP = (Uint32)table;
    return old;
}

#endif
#endif
