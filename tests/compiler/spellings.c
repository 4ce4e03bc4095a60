/* Routines of c_kernels/routines as other people would write them. ROUTINE_as_X takes the arguments of ROUTINE. */
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>

#define ALIGNED(p) _nassert((uintptr_t)(p) % 8 == 0)
#define ASSUME(c) if (!(c)) __builtin_unreachable()

int dot_product_as_walk(const short *restrict x, const short *restrict y, int n)
{
    int sum = 0;
    _nassert(((int)(intptr_t)x & 3) == 0);
    _nassert(((int)(intptr_t)y & 3) == 0);
#pragma MUST_ITERATE(8, , 4)
    while (n--) sum += *x++ * *y++;
    return sum;
}

int dot_product_as_end_pointer(const short *x, const short *y, size_t n)
{
    const short *p = __builtin_assume_aligned(x, 8), *q = __builtin_assume_aligned(y, 8), *end = p + n;
    int sum = 0;
    if (n < 16 || (n & 7)) __builtin_unreachable();
    while (p < end) sum += *p++ * *q++;
    return sum;
}

int dot_product_as_short_counter(const short x[], const short y[], short n)
{
    int sum = 0;
    short i;
    ALIGNED(x), ALIGNED(y);
    _nassert(n >= 8 && n % 8 == 0);
    for (i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

int dot_product_as_short_counter_int_bound(const short *x, const short *y, int n)
{
    int sum = 0;
    ALIGNED(x), ALIGNED(y);
#pragma MUST_ITERATE(8, , 8)
    for (short i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

int dot_product_as_unsigned_short(const short *x, const short *y, unsigned short n)
{
    int sum = 0;
    ALIGNED(x), ALIGNED(y);
    ASSUME(n >= 8 && n % 4 == 0);
    for (unsigned short i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

int dot_product_as_downward(const short *x, const short *y, int n)
{
    int sum = 0;
    ALIGNED(x), ALIGNED(y);
    ASSUME(n >= 8 && n % 8 == 0);
    for (int i = n - 1; i >= 0; i--) sum += x[i] * y[i];
    return sum;
}

int dot_product_as_downward_pragma(const short *x, const short *y, unsigned n)
{
    int sum = 0;
    ALIGNED(x), ALIGNED(y);
#pragma MUST_ITERATE(8, , 8)
    for (unsigned i = n; i > 0; i--) sum += x[i - 1] * y[i - 1];
    return sum;
}

int dot_product_as_pairs(const short *x, const short *y, int n)
{
    int even = 0, odd = 0;
    ALIGNED(x), ALIGNED(y);
    ASSUME(n > 0 && n % 8 == 0);
    for (int i = 0; i < n; i += 2) even += x[i] * y[i], odd += x[i + 1] * y[i + 1];
    return even + odd;
}

int dot_product_as_wide_counter(const short *x, const short *y, int n)
{
    int sum = 0;
    ALIGNED(x), ALIGNED(y);
    ASSUME(n > 0 && n % 8 == 0);
    for (int64_t i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

int sum_of_squares_as_do_while(const short *x, int n)
{
    int sum = 0;
    ALIGNED(x);
    ASSUME(n >= 8 && (n & 3) == 0);
    do {
        int v = *x++;
        sum += v * v;
    } while (--n > 0);
    return sum;
}

short largest_as_from_first(const short *x, int n)
{
    ALIGNED(x);
    ASSUME(n >= 16 && n % 8 == 0);
    short most = x[0];
    for (int i = 1; i < n; i++) most = x[i] > most ? x[i] : most;
    return most;
}

short smallest_as_int(const short *x, unsigned n)
{
    int least = 32767;
    ALIGNED(x);
#pragma MUST_ITERATE(16, , 8)
    for (; n; n--, x++)
        if (least >= *x) least = *x;
    return least;
}

int index_of_largest_as_reload(const short *x, int n)
{
    int index = 0;
    short most = -32768;
    ALIGNED(x);
#pragma MUST_ITERATE(16, , 8)
    for (int i = 0; i < n; i++)
        if (x[i] > most) {
            most = x[i];
            index = i;
        }
    return index;
}

void weighted_sum_as_local_restrict(const short *x, const short *y, short weight, short *out, int n)
{
    const short *restrict a = __builtin_assume_aligned(x, 8);
    const short *restrict b = __builtin_assume_aligned(y, 8);
    short *restrict c = __builtin_assume_aligned(out, 8);
    ASSUME(n >= 8 && n % 8 == 0);
    for (size_t i = 0; i < (size_t)n; i++) c[i] = (weight * a[i] >> 15) + b[i];
}

void weighted_sum_as_c89(const short *x, const short *y, short weight, short *out, int n)
{
    const short *restrict a, *restrict b;
    short *restrict c;
    int i;
    a = x;
    b = y;
    c = out;
    ALIGNED(a), ALIGNED(b), ALIGNED(c);
#pragma MUST_ITERATE(8, , 8)
    for (i = n; i != 0; i--) *c++ = (short)((*a++ * weight) >> 15) + *b++;
}

static inline void negate_some(const int *restrict x, int *restrict out, int n)
{
    while (n-- > 0) *out++ = -*x++;
}

void negate_as_inlined(const int *x, int *out, int n)
{
    ALIGNED(x), ALIGNED(out);
    ASSUME(n >= 8 && n % 4 == 0);
    negate_some(x, out, n);
}

void copy_halfwords_as_rows(const short *x, short *out, int n)
{
    ALIGNED(x), ALIGNED(out);
    for (int row = 0; row < n / 512; row++) {
        const short *restrict from = x + row * 512;
        short *restrict to = out + row * 512;
        for (int i = 0; i < 512; i++) to[i] = from[i];
    }
}

void swap_bytes_16_as_bytes(const void *restrict x, void *restrict out, int n)
{
    const uint8_t *from = x;
    uint8_t *to = out;
    ALIGNED(x), ALIGNED(out);
    ASSUME(n >= 8 && n % 8 == 0);
    for (int i = 0; i < n; i++) to[2 * i] = from[2 * i + 1], to[2 * i + 1] = from[2 * i];
}

void swap_bytes_32_as_bytes(const void *restrict x, void *restrict out, int n)
{
    const char *from = x;
    char *to = out;
    ALIGNED(x), ALIGNED(out);
    ASSUME(n >= 8 && n % 8 == 0);
    for (; n > 0; n--, from += 4, to += 4) to[0] = from[3], to[1] = from[2], to[2] = from[1], to[3] = from[0];
}

int block_exponent_as_minimum(const int *x, int n)
{
    int least = 31;
    ALIGNED(x);
    ASSUME(n >= 8 && n % 8 == 0);
    for (int i = 0; i < n; i++) {
        int spare = __builtin_clrsb(x[i]);
        if (spare < least) least = spare;
    }
    return least;
}

void fir_as_pragmas(const short x[restrict], const short h[restrict], short out[restrict], int taps, int n)
{
    int i, j, sum;
    ALIGNED(x), ALIGNED(h), ALIGNED(out);
#pragma MUST_ITERATE(4, , 4)
    for (j = 0; j < n; j++) {
        sum = 0;
#pragma MUST_ITERATE(8, , 8)
        for (i = 0; i < taps; i++) sum += x[i + j] * h[i];
        out[j] = sum >> 15;
    }
}

void fir_as_walk(const short *restrict x, const short *restrict h, short *restrict out, unsigned taps, unsigned n)
{
    ALIGNED(x), ALIGNED(h), ALIGNED(out);
    ASSUME(taps >= 8 && taps % 8 == 0 && n >= 2 && n % 2 == 0);
    while (n--) {
        const short *restrict p = x++, *restrict q = h;
        int sum = 0;
        for (unsigned k = taps; k; k--) sum += *p++ * *q++;
        *out++ = sum >> 15;
    }
}

void fir_as_reversed(const short *restrict x, const short *restrict h, short *restrict out, short taps, short n)
{
    ALIGNED(x), ALIGNED(h), ALIGNED(out);
    ASSUME(taps >= 8 && taps % 8 == 0 && n >= 8 && n % 8 == 0);
    for (short i = 0; i < n; i++) {
        int sum = 0;
        for (short k = 0; k < taps; k++) sum += h[k] * x[i + taps - 1 - k];
        out[i] = sum >> 15;
    }
}

void fir_as_fixed_taps(const short *restrict x, const short *restrict h, short *restrict out, int taps, int n)
{
    ALIGNED(x), ALIGNED(h), ALIGNED(out);
    ASSUME(n >= 8 && n % 8 == 0);
    for (int i = 0; i < n; i++) {
        int sum = 0;
        for (int k = 0; k < 32; k++) sum += h[k] * x[i + k];
        out[i] = sum >> 15;
    }
}

void autocorrelation_as_local(const short *x0, short *out0, int n, int lags)
{
    const short *restrict x = x0;
    short *restrict out = out0;
    ALIGNED(x), ALIGNED(out);
    _nassert(n % 8 == 0 && n >= 8 && lags % 4 == 0 && lags > 0);
    for (int i = 0; i < lags; i++) {
        int sum = 0;
        for (int k = 0; k < n; k++) sum += x[lags + k] * x[lags + k - i];
        out[i] = sum >> 15;
    }
}

void matrix_multiply_as_walk(const short *restrict x, const short *restrict y, short *restrict out, size_t rows,
                             size_t inner, size_t columns)
{
    ALIGNED(x), ALIGNED(y), ALIGNED(out);
    ASSUME(rows >= 2 && inner >= 8 && inner % 8 == 0 && columns >= 4 && columns % 4 == 0);
    for (size_t i = 0; i < rows; i++, x += inner)
        for (size_t j = 0; j < columns; j++) {
            const short *a = x, *b = y + j;
            int sum = 0;
            for (size_t k = inner; k--; b += columns) sum += *a++ * *b;
            *out++ = sum >> 15;
        }
}

void above_to_white_as_if(const uint8_t *restrict in, uint8_t *restrict out, int n, uint8_t limit)
{
    ALIGNED(in), ALIGNED(out);
#pragma MUST_ITERATE(16, , 16)
    for (const uint8_t *end = in + n; in != end; in++, out++) {
        if (*in > limit) *out = 255;
        else *out = *in;
    }
}

void clamp_above_as_overwrite(const uint8_t *restrict in, uint8_t *restrict out, unsigned n, int limit)
{
    ALIGNED(in), ALIGNED(out);
    ASSUME(n >= 16 && n % 16 == 0);
    for (unsigned i = 0; i < n; i++) {
        out[i] = in[i];
        if (out[i] > limit) out[i] = limit;
    }
}

void saturate_pixels_as_ifs(const short *restrict in, uint8_t *restrict out, int n)
{
    ALIGNED(in), ALIGNED(out);
    ASSUME(n >= 16 && n % 8 == 0);
    for (int i = 0; i < n; i++) {
        if (in[i] > 255) out[i] = 255;
        else if (in[i] < 0) out[i] = 0;
        else out[i] = in[i];
    }
}

void widen_pixels_as_end_pointer(const uint8_t *restrict in, short *restrict out, int n)
{
    ALIGNED(in), ALIGNED(out);
    ASSUME(n >= 16 && n % 16 == 0);
    for (short *end = out + n; out < end;) *out++ = *in++;
}

void sobel_as_rows(const uint8_t *restrict in, uint8_t *restrict out, int columns, int rows)
{
    ALIGNED(in), ALIGNED(out);
    ASSUME(columns >= 16 && columns % 8 == 0 && rows >= 3);
    for (int y = 1; y < rows - 1; y++)
        for (int x = 1; x < columns - 1; x++) {
            const uint8_t *p = in + y * columns + x;
            int h = p[columns - 1] + 2 * p[columns] + p[columns + 1] - p[-columns - 1] - 2 * p[-columns] - p[1 - columns];
            int v = p[1 - columns] + 2 * p[1] + p[columns + 1] - p[-columns - 1] - 2 * p[-1] - p[columns - 1];
            int sum = (h < 0 ? -h : h) + (v < 0 ? -v : v);
            out[(y - 1) * columns + x] = sum > 255 ? 255 : sum;
        }
}

unsigned distance_16x16_as_walk(const uint8_t *restrict block, const uint8_t *restrict image, int pitch)
{
    unsigned sum = 0;
    ALIGNED(block);
    for (int y = 16; y > 0; y--, block += 16, image += pitch)
        for (int x = 0; x < 16; x++) sum += block[x] > image[x] ? block[x] - image[x] : image[x] - block[x];
    return sum;
}

void histogram_as_plain(const uint8_t *restrict in, uint16_t *restrict counts, int n)
{
    ALIGNED(in);
    ASSUME(n >= 16 && n % 8 == 0);
    for (int i = 0; i < n; i++) counts[in[i]]++;
}

int perimeter_as_short_circuit(const uint8_t *restrict in, uint8_t *restrict out, int columns)
{
    const uint8_t *line = in + columns;
    int count = 0;
    for (int x = 1; x < columns - 1; x++) {
        int edge = line[x] && !(line[x - 1] && line[x + 1] && line[x - columns] && line[x + columns]);
        out[x] = edge ? line[x] : 0;
        count += edge;
    }
    return count;
}
