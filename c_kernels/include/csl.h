/* Our own version of the calls that projects use from TI's Chip Support Library (SPRU401I): DAT, and the
 * basics of DMA, EDMA, CACHE, TIMER and IRQ. DAT and CACHE work on every board. */
#ifndef TS_CSL_H
#define TS_CSL_H

#include "csl_stdinc.h"
#include "ts_copy.h"

#if defined __TS_C6201__ || defined __TS_C6211__
#define TS_CSL_ON_DSP 1
#include "ts_registers.h"
#else
#define TS_CSL_ON_DSP 0
#endif

#define DAT_SUPPORT 1
#define CACHE_SUPPORT 1
#define TIMER_SUPPORT TS_CSL_ON_DSP
#ifdef __TS_C6211__
#define DMA_SUPPORT 0
#define EDMA_SUPPORT 1
#else
#define DMA_SUPPORT TS_CSL_ON_DSP
#define EDMA_SUPPORT 0
#endif

TS_CALLERS_LINE void CSL_init(void) {}

/* A register field: where it is, and its named values in order from 0. */
#define TS_FIELD(name, shift, bits) \
    enum { name##_SHIFT = shift, name##_BITS = bits, name##_DEFAULT = 0 }
#define TS_FIELD2(name, shift, zero, one) \
    TS_FIELD(name, shift, 1);             \
    enum { name##zero, name##one }
#define TS_FIELD4(name, shift, zero, one, two, three) \
    TS_FIELD(name, shift, 2);                         \
    enum { name##zero, name##one, name##two, name##three }

#define TS_FIELD_MASK(name) (0xFFFFFFFFu >> (32 - name##_BITS) << name##_SHIFT)
#define TS_FIELD_MAKE(name, value) ((Uint32)(value) << name##_SHIFT & TS_FIELD_MASK(name))
#define TS_FIELD_GET(word, name) (((word) & TS_FIELD_MASK(name)) >> name##_SHIFT)
#define TS_FIELD_SET(word, name, value) ((word) = ((word) & ~TS_FIELD_MASK(name)) | TS_FIELD_MAKE(name, value))
#define TS_HALVES(high, low) ((Uint32)(high) << 16 | ((Uint32)(low) & 0xFFFF))

#endif
