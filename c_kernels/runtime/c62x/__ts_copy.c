/* Provides: __ts_copy_row __ts_edma_handlers ts_copy_wait ts_copy_wait_all ts_copy_busy __ts_cache_block __ts_claims __ts_claim */
/* ts_copy.h on the DSPs. A transfer takes one of four slots: a DMA channel, or an EDMA completion code. */
#include <stddef.h>

#include "ts_registers.h"

#define __TS_C6201__ 1 /* for the declarations; a flag tells the chips apart */
#include "ts_copy.h"

enum {
    SLOTS = 4,
    MAX_COUNT = 0xFFFF,
    MAX_GAP_BYTES = 0x7FF8,
    FRAME_ELEMENTS = 1024, /* of a block that is too long for one frame */
    DMA_RUNNING = 3 << 2
};

struct ts_claims __ts_claims;
void (*__ts_edma_handlers[16])(int code);

static struct {
    ts_transfer running[SLOTS]; /* a serial number above the slot's two bits; 0 once seen to have ended */
    ts_transfer indexed[2];     /* the last user of each pair of global count and index registers */
    ts_transfer last;
    unsigned edma;
} __ts_copies;

int __ts_claim(unsigned *bits, int wanted, int count)
{
    for (int bit = wanted < 0 ? 0 : wanted; bit < count; bit++) {
        if (!(bits[bit >> 5] >> (bit & 31) & 1)) {
            bits[bit >> 5] |= 1u << (bit & 31);
            return bit;
        }
        if (wanted >= 0) break;
    }
    return -1;
}

void __ts_cache_block(unsigned operation, const void *start, unsigned size_bytes)
{
    unsigned address = (unsigned)start & ~3u;
    unsigned words = size_bytes ? ((unsigned)start + size_bytes - address + 3) / 4 : 0;
    while (words) {
        unsigned now = words < MAX_COUNT ? words : MAX_COUNT;
        TS_REGISTER(operation) = address;
        TS_REGISTER(operation + 4) = now;
        while (TS_REGISTER(operation + 4)) {}
        address += 4 * now;
        words -= now;
    }
}

/* Completion codes 1 to 4 are those that TI's DAT module reserves. */
static unsigned completion_flag(unsigned slot) { return 2u << slot; }

int ts_copy_busy(ts_transfer transfer)
{
    unsigned slot = transfer % SLOTS;
    if (!transfer || __ts_copies.running[slot] != transfer) return 0;
    return __ts_copies.edma ? !(TS_EDMA_CIPR & completion_flag(slot)) : !!(TS_DMA_CHANNEL(slot)->PRICTL & DMA_RUNNING);
}

void ts_copy_wait(ts_transfer transfer)
{
    unsigned slot = transfer % SLOTS;
    if (!transfer || __ts_copies.running[slot] != transfer) return;
    if (__ts_copies.edma) {
        while (!(TS_EDMA_CIPR & completion_flag(slot))) {}
    } else {
        while (TS_DMA_CHANNEL(slot)->PRICTL & DMA_RUNNING) {}
    }
    __ts_copies.running[slot] = TS_NO_TRANSFER;
}

__attribute__((noinline)) static void wait_for(ts_transfer transfer) { ts_copy_wait(transfer); }

void ts_copy_wait_all(void)
{
#pragma nounroll
    for (unsigned slot = 0; slot < SLOTS; slot++) wait_for(__ts_copies.running[slot]);
}

/* The first free slot, since a lower channel is served first; or else the one that was taken longest ago. */
__attribute__((always_inline)) static inline unsigned take_slot(void)
{
    unsigned slot = 0;
    ts_transfer oldest = ~0u;
#pragma nounroll
    for (unsigned each = 0; each < SLOTS && oldest; each++) {
        if (!(__ts_claims.dma_channels >> each & 1) && __ts_copies.running[each] < oldest) {
            slot = each;
            oldest = __ts_copies.running[each];
        }
    }
    if (oldest == ~0u) __builtin_trap(); /* DMA_open has taken every channel */
    if (oldest) wait_for(oldest);
    __ts_copies.running[slot] = __ts_copies.last = (__ts_copies.last | (SLOTS - 1)) + 1 + slot;
    return slot;
}

typedef struct {
    unsigned to, from;
    unsigned to_gap, from_gap; /* bytes between rows; equal unless one is 0 */
    unsigned elements, rows;
    unsigned shift; /* an element has 1 << shift bytes */
    unsigned flags;
} Block;

__attribute__((always_inline)) static inline void start_dma(const Block *block)
{
    if (block->flags & TS_COPY_IN_ORDER) wait_for(__ts_copies.last);
    unsigned slot = take_slot();
    unsigned from_step = block->flags & TS_COPY_FILL ? 0 : block->from_gap ? 3 : 1;
    unsigned control = 1 | from_step << 4 | (block->to_gap ? 3 : 1) << 6 | (2 - block->shift) << 8;
    if (block->flags & TS_COPY_URGENT) control |= 1 << 24;
    if (block->rows > 1) {
        const unsigned pair_a = TS_GLOBAL_INDEX_A | TS_GLOBAL_COUNT_A, claimed = __ts_claims.dma_globals;
        unsigned pair = claimed & pair_a ? 1 : claimed & pair_a << 1 ? 0 : __ts_copies.indexed[1] < __ts_copies.indexed[0];
        if (claimed & pair_a << pair) __builtin_trap(); /* DMA_globalAlloc has taken both pairs */
        wait_for(__ts_copies.indexed[pair]);
        __ts_copies.indexed[pair] = __ts_copies.last;
        unsigned element_bytes = 1u << block->shift;
        TS_DMA_COUNT_RELOAD(pair) = block->elements;
        TS_DMA_INDEX(pair) = ((block->to_gap | block->from_gap) + element_bytes) << 16 | element_bytes;
        control |= pair << 12 | pair << 13;
    }
    ts_dma_channel *channel = TS_DMA_CHANNEL(slot);
    channel->SRC = block->from;
    channel->DST = block->to;
    channel->XFRCNT = block->rows << 16 | block->elements;
    channel->PRICTL = control;
}

/* One priority queue serves its requests in order. */
__attribute__((always_inline)) static inline void start_qdma(const Block *block)
{
    unsigned slot = take_slot();
    unsigned gap = block->to_gap | block->from_gap;
    unsigned options = (block->flags & TS_COPY_URGENT ? 1u : 2u) << 29 | (2 - block->shift) << 27;
    options |= !(block->flags & TS_COPY_FILL) << 24 | 1 << 21 | 1 << 20 | (slot + 1) << 16 | 1;
    if (block->rows > 1) options |= !!block->from_gap << 26 | (block->to_gap || !gap) << 23;
    TS_EDMA_CIPR = completion_flag(slot);
    TS_QDMA->SRC = block->from;
    TS_QDMA->CNT = (block->rows - 1) << 16 | block->elements;
    TS_QDMA->DST = block->to;
    TS_QDMA->IDX = gap << 16;
    TS_QDMA_SUBMIT->OPT = options;
}

/* The EDMA sees L2's RAM as the CPU does, but external memory without what the caches hold of it. */
static void make_coherent(unsigned operation, const void *start, size_t size_bytes)
{
    if ((int)start < 0) __ts_cache_block(TS_CACHE_CCFG & 7 ? operation : TS_L1D_CLEAN, start, size_bytes);
}

/* The usual case has a function of its own, which needs few registers and so starts sooner. */
ts_transfer __ts_copy_row(void *to, const void *from, size_t size_bytes, unsigned flags)
{
    if (((unsigned)to | (unsigned)from | size_bytes) & 3 || size_bytes / 4 - 1 >= MAX_COUNT)
        return __ts_copy(to, size_bytes, from, size_bytes, size_bytes, 1, flags);
    Block block = {(unsigned)to, (unsigned)from, 0, 0, size_bytes / 4, 1, 2, flags & ~TS_COPY_FILL};
    __ts_copies.edma = flags & TS_COPY_EDMA;
    if (flags & TS_COPY_EDMA) {
        make_coherent(TS_L2_WRITE_BACK, from, size_bytes);
        make_coherent(TS_L2_CLEAN, to, size_bytes);
        start_qdma(&block);
    } else {
        start_dma(&block);
    }
    return __ts_copies.last;
}

__attribute__((noinline))
ts_transfer __ts_copy(void *to, size_t to_pitch, const void *from, size_t from_pitch, size_t row_bytes,
                      size_t rows, unsigned flags)
{
    if (!rows || !row_bytes) return TS_NO_TRANSFER;
    unsigned fill = flags & TS_COPY_FILL;
    __ts_copies.edma = flags & TS_COPY_EDMA;
    if (rows == 1) to_pitch = from_pitch = row_bytes;
    if (__ts_copies.edma) {
        make_coherent(TS_L2_WRITE_BACK, from, fill ? 4 : (rows - 1) * from_pitch + row_bytes);
        make_coherent(TS_L2_CLEAN, to, (rows - 1) * to_pitch + row_bytes);
    }
    unsigned to_gap = to_pitch - row_bytes, from_gap = from_pitch - row_bytes;
    if (rows > 1 && !to_gap && !from_gap) {
        row_bytes *= rows;
        rows = 1;
    }
    unsigned low_bits = (unsigned)to | (unsigned)from | row_bytes | to_gap | from_gap;
    unsigned shift = low_bits & 1 ? 0 : low_bits & 2 ? 1 : 2;
    int whole = (to_gap == from_gap || !to_gap || !from_gap) && (to_gap | from_gap) <= MAX_GAP_BYTES;

    /* Each part follows the one before, so that waiting for the last is waiting for all. */
    for (size_t row = 0, done_bytes = 0; row < rows; flags |= TS_COPY_IN_ORDER) {
        unsigned left = (row_bytes - done_bytes) >> shift;
        Block block = {(unsigned)to + done_bytes, (unsigned)from + (fill ? 0 : done_bytes), 0, 0, left, 1, shift, flags};
        if (left > MAX_COUNT) {
            block.elements = left % FRAME_ELEMENTS ? left % FRAME_ELEMENTS : FRAME_ELEMENTS;
            block.rows = left % FRAME_ELEMENTS ? 1 : left / FRAME_ELEMENTS;
        } else if (whole && !done_bytes) {
            block.rows = rows - row < MAX_COUNT ? rows - row : MAX_COUNT;
            block.to_gap = to_gap;
            block.from_gap = from_gap;
        }
        if (__ts_copies.edma) start_qdma(&block);
        else start_dma(&block);
        if (left > MAX_COUNT && block.rows == 1) {
            done_bytes += block.elements << shift;
            continue;
        }
        size_t rows_done = left > MAX_COUNT ? 1 : block.rows;
        row += rows_done;
        done_bytes = 0;
        to = (char *)to + rows_done * to_pitch;
        from = (const char *)from + rows_done * from_pitch;
    }
    return __ts_copies.last;
}
