/* Pixel classes from an SVM, directly or through a colour table. Pixels are R, G, B bytes.
 * The reference is host/workloads/leaves/svm.py. Define FIXED_POINT for the integer build. */
#include <ts_copy.h>
#include <ts_fixed.h>

#ifndef TABLE_BITS
#define TABLE_BITS 6 /* of each channel */
#endif
#ifndef LABEL_BITS
#define LABEL_BITS 1 /* 1, 2 or 4: packed, the table for two classes is 32 KiB and stays on a DSP's chip */
#endif

enum { MAX_CLASSES = 16, BLOCK = 64, DROPPED_BITS = 8 - TABLE_BITS, CELLS_A_BYTE = 8 / LABEL_BITS };

/* A polynomial's terms are thousands of times their sum, so in fixed point it needs words twice as wide. */
#ifdef FIXED_POINT
typedef int16_t value; /* Q1.15, but for the features, which are whole numbers */
typedef int32_t total; /* Q14.18 for a Gaussian's score, Q2.30 for a polynomial's factors */
typedef int64_t wide;  /* Q16.48 */
#else
#include <math.h>
typedef float value, total, wide;
#endif

/* The host scales the alphas, and a polynomial's base, to within +-1. */
typedef struct {
    const value *vectors;     /* three rows of `count` */
    const value *alphas;      /* a row for each class after the first, less the first's */
    const total *long_alphas; /* the same, for a polynomial */
    const total *biases;
    int32_t count, classes;
    int32_t degree; /* 0 for the Gaussian kernel */
    total gain, offset;
    int32_t shift, limit; /* fixed point: the gain's exponent, and the distance where the Gaussian ends */
} Svm;

#ifdef FIXED_POINT

TS_INLINE value gaussian(const Svm *svm, total distance)
{
    int up = svm->shift < 0 ? -svm->shift : 0, down = svm->shift + up;
    uint32_t near = (uint32_t)(distance < svm->limit ? distance : svm->limit);
    return ts_exp2_neg(ts_mulu32x16(near << up, (uint16_t)svm->gain) >> down);
}

TS_INLINE total weighted(value kernel, value alpha) { return kernel * alpha >> 12; }
TS_INLINE total base(const Svm *svm, total product) { return (total)((wide)product * svm->gain >> svm->shift) + svm->offset; }
TS_INLINE total times(total a, total b) { return (total)(((wide)a * b + (1 << 29)) >> 30); }
TS_INLINE wide long_weighted(total kernel, total alpha) { return (wide)kernel * alpha >> 12; }
TS_INLINE wide widened(total bias) { return (wide)bias * (1 << 18); }

#else

TS_INLINE value gaussian(const Svm *svm, total distance) { return expf(-svm->gain * distance); }
TS_INLINE total weighted(value kernel, value alpha) { return kernel * alpha; }
TS_INLINE total base(const Svm *svm, total product) { return svm->gain * product + svm->offset; }
TS_INLINE total times(total a, total b) { return a * b; }
TS_INLINE wide long_weighted(total kernel, total alpha) { return kernel * alpha; }
TS_INLINE wide widened(total bias) { return bias; }

#endif

static int gaussian_class(const Svm *restrict svm, const value *colour)
{
    value row[BLOCK];
    total scores[MAX_CLASSES];
    scores[0] = 0;
    for (int first = 0; first < svm->count; first += BLOCK) {
        int size = svm->count - first < BLOCK ? svm->count - first : BLOCK;
        const value *light = svm->vectors + first, *red = light + svm->count, *yellow = red + svm->count;
        for (int i = 0; i < size; i++) {
            value a = colour[0] - light[i], b = colour[1] - red[i], c = colour[2] - yellow[i];
            row[i] = gaussian(svm, a * a + b * b + c * c);
        }
        for (int label = 1; label < svm->classes; label++) {
            const value *alphas = svm->alphas + (label - 1) * svm->count + first;
            total sum = first ? scores[label] : svm->biases[label - 1];
            for (int i = 0; i < size; i++)
                sum += weighted(row[i], alphas[i]);
            scores[label] = sum;
        }
    }
    int winner = 0;
    for (int label = 1; label < svm->classes; label++)
        winner = scores[label] > scores[winner] ? label : winner;
    return winner;
}

static int polynomial_class(const Svm *restrict svm, const value *colour)
{
    wide scores[MAX_CLASSES] = {0};
    const value *light = svm->vectors, *red = light + svm->count, *yellow = red + svm->count;
    for (int label = 1; label < svm->classes; label++)
        scores[label] = widened(svm->biases[label - 1]);
    for (int i = 0; i < svm->count; i++) {
        total factor = base(svm, colour[0] * light[i] + colour[1] * red[i] + colour[2] * yellow[i]), kernel = factor;
        for (int power = 1; power < svm->degree; power++)
            kernel = times(kernel, factor);
        for (int label = 1; label < svm->classes; label++)
            scores[label] += long_weighted(kernel, svm->long_alphas[(label - 1) * svm->count + i]);
    }
    int winner = 0;
    for (int label = 1; label < svm->classes; label++)
        winner = scores[label] > scores[winner] ? label : winner;
    return winner;
}

TS_INLINE uint8_t classify(const Svm *svm, int r, int g, int b)
{
    value colour[3] = {(value)(r + g + b), (value)(6 * (r - g)), (value)(3 * (r + g) - 6 * b)};
    return (uint8_t)(svm->degree ? polynomial_class(svm, colour) : gaussian_class(svm, colour));
}

/* As published: the SVM at every pixel. */
void leaves_classify(const Svm *svm, const uint8_t *pixels, uint8_t *labels, int count)
{
    for (int i = 0; i < count; i++, pixels += 3)
        labels[i] = classify(svm, pixels[0], pixels[1], pixels[2]);
}

/* Set-up: the class at the centre of each of the 2^(3 TABLE_BITS) cells of the colour cube. */
void leaves_fill_table(const Svm *svm, uint8_t *table)
{
    enum { CELL = 1 << DROPPED_BITS };
    for (int r = CELL / 2; r < 256; r += CELL)
        for (int g = CELL / 2; g < 256; g += CELL)
            for (int b = CELL / 2; b < 256;) {
                int labels = 0;
                for (int bit = 0; bit < 8; bit += LABEL_BITS, b += CELL)
                    labels |= classify(svm, r, g, b) << bit;
                *table++ = (uint8_t)labels;
            }
}

/* Each argument holds its channel in its low byte. */
TS_INLINE uint32_t look_up(const uint8_t *table, uint32_t r, uint32_t g, uint32_t b)
{
    enum { LOW = (1 << TABLE_BITS) - 1, ROW_BYTES = (1 << TABLE_BITS) / CELLS_A_BYTE };
    uint32_t row = (r >> DROPPED_BITS & LOW) << TABLE_BITS | (g >> DROPPED_BITS & LOW), cell = b >> DROPPED_BITS & LOW;
    return table[row * ROW_BYTES + cell / CELLS_A_BYTE] >> cell % CELLS_A_BYTE * LABEL_BITS & ((1 << LABEL_BITS) - 1);
}

typedef uint32_t __attribute__((may_alias)) word;

/* Four pixels in three loads and one store. Every board is little-endian. */
static void look_up_fours(const uint8_t *restrict table, const word *restrict in, word *restrict out, int fours)
{
    for (int i = 0; i < fours; i++, in += 3) {
        uint32_t a = in[0], b = in[1], c = in[2];
        out[i] = look_up(table, a, a >> 8, a >> 16) | look_up(table, a >> 24, b, b >> 8) << 8 |
                 look_up(table, b >> 16, b >> 24, c) << 16 | look_up(table, c >> 8, c >> 16, c >> 24) << 24;
    }
}

/* Both buffers are aligned to a word. */
void leaves_look_up(const uint8_t *table, const uint8_t *pixels, uint8_t *labels, int count)
{
    int done = 0;
#ifdef __TS_C6201__
    /* With no cache, each load from SDRAM stalls: DMA brings the next strip in while this one is labelled. */
    enum { STRIP = 1024 };
    static word in[2][3 * STRIP / 4], out[2][STRIP / 4];
    ts_transfer reading = count < STRIP ? TS_NO_TRANSFER : ts_copy(in[0], pixels, 3 * STRIP);
    ts_transfer writing = TS_NO_TRANSFER;
    for (int side = 0; done + STRIP <= count; done += STRIP, side ^= 1) {
        ts_copy_wait(reading);
        if (done + 2 * STRIP <= count)
            reading = ts_copy(in[side ^ 1], pixels + 3 * (done + STRIP), 3 * STRIP);
        look_up_fours(table, in[side], out[side], STRIP / 4);
        ts_copy_wait(writing);
        writing = ts_copy(labels + done, out[side], STRIP);
    }
    ts_copy_wait(writing);
#endif
    look_up_fours(table, (const word *)(pixels + 3 * done), (word *)(labels + done), (count - done) / 4);
    for (int i = count & ~3; i < count; i++)
        labels[i] = (uint8_t)look_up(table, pixels[3 * i], pixels[3 * i + 1], pixels[3 * i + 2]);
}
