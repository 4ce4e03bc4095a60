/* As an older TI project would have it. */
#include <c6x.h>
#include <limits.h>
#include <stddef.h>
#include <stdlib.h>

#define TAPS 8
#define ROUND(x) _sadd(x, 0x8000)

#pragma DATA_ALIGN(taps, 64)
#pragma DATA_SECTION(taps, ".coefficients")
far const short taps[TAPS] = {1000, -2000, 3000, 32767, -32768, 3000, -2000, 1000};
near int ticks;
extern cregister volatile unsigned int IER;

struct range { int near, far; };

interrupt void tick(void) { ticks++; }

#pragma CODE_SECTION(filter, ".fast")
#pragma FUNC_CANNOT_INLINE(filter)
void filter(const short *x, short *y, int n)
{
    const short *restrict in = x;
    short *restrict out;
    short i, j;
    out = y;
    _nassert(((int)in & 3) == 0);
#pragma MUST_ITERATE(TAPS / 2, , 4)
    for (i = 0; i < n; i++) {
        int sum = 0;
#pragma UNROLL(2)
        for (j = 0; j < TAPS; j++) sum = _sadd(sum, _smpy(in[i + j], taps[j]));
        out[i] = ROUND(sum) >> 16;
    }
}

long energy(const short *x, int n)
{
    long sum = 0L;
    while (n--) sum += *x * *x, x++;
    return sum;
}

int long_facts(unsigned long x) { return (x << 8 >> 16 >> 16 != 0) + 2 * (LONG_MAX > INT_MAX) + 4 * (int)sizeof(long); }

int depth(int near, int far)
{
    struct range range = {near, far};
    return far * range.far - near * range.near + ((size_t)taps % 64);
}
