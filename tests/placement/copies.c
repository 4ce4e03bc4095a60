#include <csl.h>
#include <csl_cache.h>
#include <csl_dat.h>
#include <csl_dma.h>
#include <csl_edma.h>
#include <csl_irq.h>
#include <csl_timer.h>
#include <ts_copy.h>

void copy_2d(Uint8 *to, int to_at, int to_pitch, Uint8 *from, int from_at, int from_pitch, int row_bytes, int rows)
{
    ts_copy_wait(ts_copy_2d(to + to_at, to_pitch, from + from_at, from_pitch, row_bytes, rows));
}

void copy_row(Uint8 *to, int to_at, Uint8 *from, int size_bytes) { ts_copy_wait(ts_copy(to + to_at, from, size_bytes)); }

/* More copies than there are channels, and more 2D ones than there are index registers. */
void many(Uint8 *to, const Uint8 *from)
{
    for (int column = 0; column < 64; column += 8) ts_copy_2d(to + column, 64, from + 56 - column, 64, 8, 64);
    ts_copy_wait_all();
}

/* The CPU's own writes are sent, and its earlier reads of the target are forgotten. */
int through_the_caches(int *to, int *from)
{
    int old = to[3];
    from[3] = 40;
    ts_copy_wait(ts_copy(to, from, 1024));
    return old + to[3];
}

int too_early(int *to, const int *from)
{
    ts_transfer transfer = ts_copy(to, from, 4096); /* starts */
    int last = ((volatile int *)to)[1023];          /* reads */
    ts_copy_wait(transfer);
    return last;
}

/* Waiting for the last is enough, since DAT keeps its order. */
int dat(Uint8 *image, Uint8 *tile)
{
    static Uint32 sevens = 0x07070707;
    CSL_init();
    if (!DAT_open(DAT_CHAANY, DAT_PRI_HIGH, DAT_OPEN_2D)) return -1;
    DAT_wait(DAT_XFRID_WAITNONE);
    DAT_copy2d(DAT_2D1D, image + 16 + 2, tile, 6, 4, 16);
    DAT_fill(image, 16, &sevens);
    DAT_copy2d(DAT_1D2D, tile, image + 8 * 16, 6, 4, 16);
    Uint32 id = DAT_copy(tile, image + 15 * 16 + 1, 5);
    DAT_wait(id);
    int busy = DAT_busy(id);
    CACHE_wbInvL2(image, 256, CACHE_WAIT);
    DAT_close();
    return busy;
}

#if DMA_SUPPORT
/* Transposes 4 frames of 3 halfwords, as in SPRU577 2.5.6. */
int transpose(Int16 *to, const Int16 *from)
{
    DMA_Handle dma = DMA_open(DMA_CHA1, DMA_OPEN_RESET);
    if (DMA_open(DMA_CHA1, 0) != INV) return -1;
    Uint32 index = DMA_allocGlobalReg(DMA_GBL_INDEX, DMA_GBLIDX_RMK(-14, 8));
    Uint32 reload = DMA_allocGlobalReg(DMA_GBL_CNTRLD, 3);
    DMA_GlobalConfig globals;
    DMA_globalGetConfig(DMA_GBLCNTA, &globals);
    if (globals.cntA != 3) return -2;
    IRQ_resetAll();
    DMA_Config config = {
        DMA_PRICTL_RMK(DMA_PRICTL_DSTRLD_NONE, DMA_PRICTL_SRCRLD_NONE, DMA_PRICTL_EMOD_NOHALT, DMA_PRICTL_FS_DISABLE,
                       DMA_PRICTL_TCINT_ENABLE, DMA_PRICTL_PRI_DMA, DMA_PRICTL_WSYNC_NONE, DMA_PRICTL_RSYNC_NONE,
                       index, reload, DMA_PRICTL_SPLIT_DISABLE, DMA_PRICTL_ESIZE_16BIT, DMA_PRICTL_DSTDIR_IDX,
                       DMA_PRICTL_SRCDIR_INC, DMA_PRICTL_START_STOP),
        DMA_SECCTL_DEFAULT, DMA_SRC_OF(from), DMA_DST_OF(to), DMA_XFRCNT_RMK(4, 3)};
    DMA_config(dma, &config);
    DMA_start(dma);
    DMA_wait(dma);
    int done = DMA_GET_CONDITION(dma, DMA_SECCTL_BLOCKCOND);
    while (!IRQ_test(DMA_getEventId(dma))) {}
    DMA_close(dma);
    return done;
}
#elif EDMA_SUPPORT
static int completed;
static void on_completion(int code) { completed |= 1 << code; }

/* A column at a time: each linked set follows when the one before chains back to the channel. */
int transpose(Int16 *to, const Int16 *from)
{
    EDMA_resetAll();
    EDMA_Handle sets[] = {EDMA_open(EDMA_CHA_TCC8, EDMA_OPEN_RESET), 0, 0, EDMA_hNull}, too_many[EDMA_TABLE_CNT + 1];
    if (EDMA_allocTableEx(EDMA_TABLE_CNT + 1, too_many) || !EDMA_allocTableEx(2, sets + 1)) return -1;
    int code = EDMA_intAlloc(-1);
    EDMA_intHook(code, on_completion);
    EDMA_intEnable(code);
    for (int column = 0; column < 3; column++) {
        Uint32 options = EDMA_OPT_RMK(EDMA_OPT_PRI_LOW, EDMA_OPT_ESIZE_16BIT, EDMA_OPT_2DS_NO, EDMA_OPT_SUM_IDX,
                                      EDMA_OPT_2DD_NO, EDMA_OPT_DUM_INC, EDMA_OPT_TCINT_YES, EDMA_OPT_TCC_OF(code),
                                      EDMA_OPT_LINK_YES, EDMA_OPT_FS_YES);
        EDMA_configArgs(sets[column], options, EDMA_SRC_OF(from + column), EDMA_CNT_RMK(0, 4),
                        EDMA_DST_OF(to + 4 * column), EDMA_IDX_RMK(0, 6), 0);
        EDMA_link(sets[column], sets[column + 1]);
        if (column < 2) EDMA_chain(sets[column], sets[0], EDMA_TCC_SET, EDMA_ATCC_CLEAR);
    }
    EDMA_enableChaining(sets[0]);
    EDMA_enableChannel(sets[0]);
    EDMA_setChannel(sets[0]);
    while (!completed) EDMA_intDispatcher();
    EDMA_close(sets[0]);
    EDMA_freeTableEx(2, sets + 1);
    return completed == 1 << code && !EDMA_intTest(code);
}
#endif

#if TIMER_SUPPORT
unsigned ticks(int rounds)
{
    TIMER_resetAll();
    TIMER_Handle timer = TIMER_open(TIMER_DEV1, TIMER_OPEN_RESET);
    TIMER_configArgs(timer, TIMER_FMKS(CTL, CLKSRC, CPUOVR4), 0xFFFFFFFF, 0);
    TIMER_start(timer);
    for (volatile int round = 0; round < rounds; round++) {}
    TIMER_pause(timer);
    return TIMER_getCount(timer);
}
#endif
