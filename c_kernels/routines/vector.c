/* Vector and matrix routines on 16- and 32-bit fixed point, in plain C. */
#include "promises.h"

int32_t dot_product(const int16_t *restrict x, const int16_t *restrict y, int n)
{
    ALIGNED(x), ALIGNED(y);
    COUNT(n, 16, 4);
    int32_t sum = 0;
    for (int i = 0; i < n; i++) sum += x[i] * y[i];
    return sum;
}

/* Returns the sum of the squares of y, and stores the dot product. */
int32_t dot_and_energy(const int16_t *restrict x, const int16_t *restrict y, int32_t *restrict dot, int n)
{
    ALIGNED(x), ALIGNED(y);
    COUNT(n, 16, 4);
    int32_t energy = 0, sum = 0;
    for (int i = 0; i < n; i++) {
        sum += x[i] * y[i];
        energy += y[i] * y[i];
    }
    *dot = sum;
    return energy;
}

int32_t sum_of_squares(const int16_t *restrict x, int n)
{
    ALIGNED(x);
    COUNT(n, 16, 4);
    int32_t sum = 0;
    for (int i = 0; i < n; i++) sum += x[i] * x[i];
    return sum;
}

int16_t largest(const int16_t *restrict x, int n)
{
    ALIGNED(x);
    COUNT(n, 16, 8);
    int16_t most = INT16_MIN;
    for (int i = 0; i < n; i++)
        if (x[i] > most) most = x[i];
    return most;
}

int16_t smallest(const int16_t *restrict x, int n)
{
    ALIGNED(x);
    COUNT(n, 16, 8);
    int16_t least = INT16_MAX;
    for (int i = 0; i < n; i++)
        if (x[i] < least) least = x[i];
    return least;
}

int index_of_largest(const int16_t *restrict x, int n)
{
    ALIGNED(x);
    COUNT(n, 16, 8);
    int most = INT16_MIN, index = 0;
    for (int i = 0; i < n; i++)
        if (x[i] > most) most = x[i], index = i;
    return index;
}

/* The upper words of the products. */
void multiply_words(const int32_t *restrict x, const int32_t *restrict y, int32_t *restrict out, int n)
{
    ALIGNED(x), ALIGNED(y), ALIGNED(out);
    COUNT(n, 16, 4);
    for (int i = 0; i < n; i++) out[i] = (int64_t)x[i] * y[i] >> 32;
}

void negate(const int32_t *restrict x, int32_t *restrict out, int n)
{
    ALIGNED(x), ALIGNED(out);
    COUNT(n, 16, 4);
    for (int i = 0; i < n; i++) out[i] = -x[i];
}

/* The weight is Q1.15. */
void weighted_sum(const int16_t *restrict x, const int16_t *restrict y, int16_t weight, int16_t *restrict out, int n)
{
    ALIGNED(x), ALIGNED(y), ALIGNED(out);
    COUNT(n, 16, 4);
    for (int i = 0; i < n; i++) out[i] = (weight * x[i] >> 15) + y[i];
}

/* How far all the values can be shifted left without overflow. */
int block_exponent(const int32_t *restrict x, int n)
{
    ALIGNED(x);
    COUNT(n, 16, 4);
    int32_t bits = 0;
    for (int i = 0; i < n; i++) bits |= x[i] ^ x[i] >> 31;
    return __builtin_clrsb(bits);
}

void copy_halfwords(const int16_t *restrict x, int16_t *restrict out, int n)
{
    ALIGNED(x), ALIGNED(out);
    COUNT(n, 16, 4);
    for (int i = 0; i < n; i++) out[i] = x[i];
}

void swap_bytes_16(const uint16_t *restrict x, uint16_t *restrict out, int n)
{
    ALIGNED(x), ALIGNED(out);
    COUNT(n, 16, 8);
    for (int i = 0; i < n; i++) out[i] = x[i] << 8 | x[i] >> 8;
}

void swap_bytes_32(const uint32_t *restrict x, uint32_t *restrict out, int n)
{
    ALIGNED(x), ALIGNED(out);
    COUNT(n, 16, 4);
    for (int i = 0; i < n; i++) out[i] = x[i] << 24 | (x[i] & 0xFF00) << 8 | (x[i] >> 8 & 0xFF00) | x[i] >> 24;
}

/* x is rows by inner, and y is inner by columns, in Q1.15. */
void matrix_multiply(const int16_t *restrict x, const int16_t *restrict y, int16_t *restrict out, int rows, int inner,
                     int columns)
{
    ALIGNED(x), ALIGNED(y), ALIGNED(out);
    COUNT(rows, 2, 2);
    COUNT(inner, 8, 4);
    COUNT(columns, 4, 4);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) {
            int32_t sum = 0;
            for (int k = 0; k < inner; k++) sum += x[i * inner + k] * y[k * columns + j];
            out[i * columns + j] = sum >> 15;
        }
}

void transpose(const int16_t *restrict x, int16_t *restrict out, int rows, int columns)
{
    ALIGNED(x), ALIGNED(out);
    COUNT(rows, 4, 4);
    COUNT(columns, 8, 4);
    for (int i = 0; i < rows; i++)
        for (int j = 0; j < columns; j++) out[j * rows + i] = x[i * columns + j];
}

/* The largest dot product of `wanted` with one of `count` vectors of 9; stores which it is. */
int32_t codebook_search(const int16_t *restrict book, const int16_t *restrict wanted, int *restrict index, int count)
{
    ALIGNED(book), ALIGNED(wanted);
    COUNT(count, 16, 4);
    int32_t best = INT32_MIN;
    int found = 0;
    for (int i = 0; i < count; i++) {
        int32_t sum = 0;
        for (int j = 0; j < 9; j++) sum += book[9 * i + j] * wanted[j];
        if (sum > best) best = sum, found = i;
    }
    *index = found;
    return best;
}
