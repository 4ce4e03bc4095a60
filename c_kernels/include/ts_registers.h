/* The C6201's DMA (SPRU577), the C6211's EDMA (SPRU234) and caches (SPRU609A), and who has claimed what. */
#ifndef TS_REGISTERS_H
#define TS_REGISTERS_H

#define TS_REGISTER(address) (*(volatile unsigned *)(address))

/* The registers of channels 0 and 2 alternate, and so do those of 1 and 3. */
typedef volatile struct {
    unsigned PRICTL, : 32, SECCTL, : 32, SRC, : 32, DST, : 32, XFRCNT;
} ts_dma_channel;

#define TS_DMA_CHANNEL(number) ((ts_dma_channel *)(0x01840000 + ((number) & 1) * 0x40 + ((number) & 2) * 2))
#define TS_DMA_COUNT_RELOAD(which) TS_REGISTER(0x01840028 + 4 * (which))
#define TS_DMA_INDEX(which) TS_REGISTER(0x01840030 + 4 * (which))

typedef volatile struct {
    unsigned OPT, SRC, CNT, DST, IDX, RLD;
} ts_edma_parameters;

#define TS_QDMA ((ts_edma_parameters *)0x02000000)
/* The same registers, where a write also submits the transfer. */
#define TS_QDMA_SUBMIT ((ts_edma_parameters *)0x02000020)
#define TS_EDMA_CIPR TS_REGISTER(0x01A0FFE4)
#define TS_CACHE_CCFG TS_REGISTER(0x01840000)

/* Base address registers; each has its word count in the next word. */
enum {
    TS_L2_WRITE_BACK = 0x01844000,
    TS_L2_CLEAN = 0x01844010,
    TS_L1P_INVALIDATE = 0x01844020,
    TS_L1D_CLEAN = 0x01844030
};

/* A block operation of any size, to its end. To clean is to write back and invalidate. */
void __ts_cache_block(unsigned operation, const void *start, unsigned size_bytes);

/* A bit for each thing that is open or allocated. The copy functions keep off them. */
extern struct ts_claims {
    unsigned dma_channels, dma_globals, edma_channels, edma_codes, edma_tables[3], timers, dat, dat_flags;
} __ts_claims;

/* What EDMA_intHook has set, by completion code. */
extern void (*__ts_edma_handlers[16])(int code);

/* Claims bit `wanted` of `count`, or any if it is negative. Returns the bit's number, or -1. */
int __ts_claim(unsigned *bits, int wanted, int count);

/* The bits of `dma_globals`. */
enum {
    TS_GLOBAL_ADDRESS_A = 1,
    TS_GLOBAL_INDEX_A = 1 << 4,
    TS_GLOBAL_COUNT_A = 1 << 6
};

#endif
