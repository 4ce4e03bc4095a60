/* Kernels of different kinds for test_c62x_simulator.py. Each works on 4096 words, `rounds` times over. */
#include <c6x.h>
#include <math.h>
#include <stdio.h>
#include <ts_copy.h>

#define WORDS 4096
#define KERNEL(name, type) \
    static __attribute__((noinline)) void name##_once(const type *restrict x, type *restrict y); \
    void name(void *x, void *y, int rounds) { while (rounds--) name##_once(x, y); } \
    static void name##_once(const type *restrict x, type *restrict y)

KERNEL(fir, short) {
    _nassert((int)x % 4 == 0);
    for (int i = 0; i < 64; i++) {
        int sum = 0;
        for (int j = 0; j < 2048; j++) sum += x[2 * i + j] * x[4096 + j];
        y[i] = sum >> 15;
    }
}

KERNEL(sobel, unsigned char) {
    for (int i = 0; i < 4 * WORDS - 258; i++) {
        int across = x[i + 256] + 2 * x[i + 257] + x[i + 258] - x[i] - 2 * x[i + 1] - x[i + 2];
        int down = x[i + 2] + 2 * x[i + 130] + x[i + 258] - x[i] - 2 * x[i + 128] - x[i + 256];
        int sum = _abs(across) + _abs(down);
        y[i] = sum > 255 ? 255 : sum;
    }
}

KERNEL(mix, short) {
    for (int i = 0; i < WORDS; i++) y[i] = _sadd(_smpy(x[i], 12345), _smpy(x[i + WORDS], 23456)) >> 16;
}

KERNEL(hadamard, short) {
    for (int i = 0; i < 2 * WORDS; i += 16) {
        int v[16];
#pragma clang loop unroll(full)
        for (int j = 0; j < 16; j++) v[j] = x[i + j] * (j + 77);
#pragma clang loop unroll(full)
        for (int step = 0; step < 32; step++) {
            int span = 1 << step / 8, j = step % 8 / span * 2 * span + step % span, sum = v[j] + v[j + span];
            v[j + span] = v[j] - v[j + span], v[j] = sum;
        }
#pragma clang loop unroll(full)
        for (int j = 0; j < 16; j++) y[i + j] = v[j] >> 8;
    }
}

KERNEL(sort, int) {
    for (int i = 0; i < WORDS; i++) y[i] = x[i];
    for (int gap = WORDS / 2; gap; gap /= 2)
        for (int i = gap; i < WORDS; i++) {
            int value = y[i], j = i;
            for (; j >= gap && y[j - gap] > value; j -= gap) y[j] = y[j - gap];
            y[j] = value;
        }
}

KERNEL(bytecode, unsigned) {
    for (unsigned i = 0, a = 1, b = 2; i < WORDS; y[i++] = a)
        switch (x[i] >> 8 & 7) {
        case 0: a += b; break;
        case 1: a /= x[i] | 1; break;
        case 2: b ^= a << 3; break;
        case 3: a = y[b % WORDS]; break;
        case 4: if (a > b) b = a; break;
        case 5: a *= b; break;
        case 6: b %= 1000; break;
        default: a = x[i];
        }
}

KERNEL(floats, int) {
    for (int i = 0; i < 256; i++) y[i] = 1000 * sinf(x[i] * 1e-8f) * expf(x[i] * -1e-9f);
}

KERNEL(text, int) {
    for (int i = 0; i < 64; i++) snprintf((char *)(y + 16 * i), 64, "%d %g %x", x[i], x[i] * 0.37, x[i]);
}

KERNEL(double_buffering, unsigned char) {
    enum { TILE = 2048, TILES = 4 * WORDS / TILE };
    static unsigned char in[2][TILE], out[2][TILE];
    ts_transfer fetch = ts_copy(in[0], x, TILE), sent[2] = {TS_NO_TRANSFER, TS_NO_TRANSFER};
    for (int tile = 0; tile < TILES; tile++) {
        const unsigned char *restrict from = in[tile & 1];
        unsigned char *restrict to = out[tile & 1];
        ts_copy_wait(fetch);
        if (tile + 1 < TILES) fetch = ts_copy(in[~tile & 1], x + (tile + 1) * TILE, TILE);
        ts_copy_wait(sent[tile & 1]);
        for (int i = 0; i < TILE - 1; i++) to[i] = (from[i] + from[i + 1]) >> 1;
        sent[tile & 1] = ts_copy(y + tile * TILE, to, TILE);
    }
    ts_copy_wait_all();
}
