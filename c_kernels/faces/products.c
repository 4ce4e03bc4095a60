/* The inner products: the kernel matrix, the projection and the distances all come down to these. */
#include "faces.h"

#ifdef FIXED_POINT
/* A projection's partial sums may wrap on the way to a total that fits. */
typedef uint32_t partial;
#else
typedef float partial;
#endif

sum faces_inner(const value *a, const value *b, int length)
{
    partial total = 0;
    a = ALIGNED(a), b = ALIGNED(b);
    PROMISE(length >= 4 && length % 4 == 0);
    for (int k = 0; k < length; k++)
        total += a[k] * b[k];
    return (sum)total;
}

#ifndef DOUBLE_BUFFER

void faces_products(const value *a, int rows, const value *b, int count, int length, sum *sums)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < count; j++)
            sums[i * PADDED(count) + j] = faces_inner(a + i * length, b + j * length, length);
}

#else

#include <ts_copy.h>

/* The C6211's DMA reads SDRAM, and so misses what the CPU has just left in the caches. */
#ifdef __TS_C6211__
#include <csl_cache.h>
#define WRITE_BACK(values, count) CACHE_wbL2((void *)(values), (count) * sizeof(value), CACHE_WAIT)
#else
#define WRITE_BACK(values, count) ((void)0)
#endif

_Alignas(16) value a_tiles[2][BATCH * CHUNK], b_tiles[2][BATCH * CHUNK];

/* Adds the product of each row of a and each row of b to `sums`, whose rows lie `pitch` apart. */
#ifdef LINEAR_ASSEMBLY
void faces_add_products(const value *a, int rows, const value *b, int count, int length, partial *sums, int pitch);
#elif defined UNROLLED
/* Two rows of a meet two of b, so that each value loaded is used twice. An odd row pairs with whatever the
 * tile last held, and that sum lands in the padding. */
static void faces_add_products(const value *a, int rows, const value *b, int count, int length, partial *sums,
                               int pitch)
{
    PROMISE(length >= 4 && length % 4 == 0);
    for (int i = 0; i < rows; i += 2)
        for (int j = 0; j < count; j += 2) {
            const value *a0 = ALIGNED(a + i * length), *a1 = ALIGNED(a0 + length);
            const value *b0 = ALIGNED(b + j * length), *b1 = ALIGNED(b0 + length);
            partial *upper = sums + i * pitch + j, *lower = upper + pitch;
            partial s00 = upper[0], s01 = upper[1], s10 = lower[0], s11 = lower[1];
            for (int k = 0; k < length; k++) {
                s00 += a0[k] * b0[k];
                s01 += a0[k] * b1[k];
                s10 += a1[k] * b0[k];
                s11 += a1[k] * b1[k];
            }
            upper[0] = s00, upper[1] = s01, lower[0] = s10, lower[1] = s11;
        }
}
#else
static void faces_add_products(const value *a, int rows, const value *b, int count, int length, partial *sums,
                               int pitch)
{
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < count; j++)
            sums[i * pitch + j] += faces_inner(a + i * length, b + j * length, length);
}
#endif

/* Starts the copy of `rows` pieces of `chunk` values, which lie `length` apart. */
static ts_transfer fetch(value *tile, const value *from, int rows, int chunk, int length)
{
    if (chunk == length)
        return ts_copy(tile, from, rows * length * sizeof(value));
    return ts_copy_2d(tile, chunk * sizeof(value), from, length * sizeof(value), chunk * sizeof(value), rows);
}

void faces_products(const value *a, int rows, const value *b, int count, int length, sum *sums)
{
    int pitch = PADDED(count), chunk = LESSER(length, CHUNK);
    int step = BATCH * CHUNK / chunk & ~1; /* rows of b in a tile */
    int a_side = 0, b_side = 0;
    WRITE_BACK(a, rows * length);
    ts_transfer a_coming = fetch(a_tiles[0], a, rows, chunk, length);
    ts_transfer b_coming = fetch(b_tiles[0], b, LESSER(count, step), chunk, length);

    for (int k = 0; k < BATCH * pitch; k++)
        sums[k] = 0;
    for (int start = 0; start < length; start += CHUNK, a_side ^= 1) {
        int next_chunk = LESSER(length - start - CHUNK, CHUNK);
        ts_copy_wait(a_coming);
        for (int j = 0; j < count; j += step, b_side ^= 1) {
            ts_copy_wait(b_coming);
            if (j + step < count) {
                const value *from = b + (j + step) * length + start;
                b_coming = fetch(b_tiles[!b_side], from, LESSER(count - j - step, step), chunk, length);
            } else if (next_chunk > 0) {
                a_coming = fetch(a_tiles[!a_side], a + start + CHUNK, rows, next_chunk, length);
                b_coming = fetch(b_tiles[!b_side], b + start + CHUNK, LESSER(count, step), next_chunk, length);
            }
            faces_add_products(a_tiles[a_side], rows, b_tiles[b_side], LESSER(count - j, step), chunk,
                               (partial *)sums + j, pitch);
        }
        chunk = next_chunk;
    }
}

#endif
