/* Kernel-PCA face recognition. One source gives every rung of the ladder, through these macros:
 *
 *   FIXED_POINT      16-bit values and 32-bit sums in place of floats
 *   DOUBLE_BUFFER    images and matrices come on chip by DMA while the last tile is worked on (fixed point)
 *   UNROLLED         four inner products at once, with promises of alignment and trip count (double buffered)
 *   LINEAR_ASSEMBLY  the products of two tiles come from inner.sa
 */
#ifndef FACES_H
#define FACES_H

#include <ts_fixed.h>

#ifdef FIXED_POINT
typedef int16_t value; /* pixels are whole grey levels, kernels Q1.15 and features Q3.13 */
typedef int32_t sum;
#else
typedef float value;
typedef float sum;
#endif

enum { WIDTH = 92, HEIGHT = 112 };

/* Probes worked on together. One fits on chip whole; eight share each tile of the gallery that DMA brings. */
#ifdef DOUBLE_BUFFER
enum { BATCH = 8 };
#else
enum { BATCH = 1 };
#endif

/* Rows of every matrix are padded with zeros to a multiple of 4 values. */
#define PADDED(count) (((count) + 3) & ~3)

struct method {
    int shrink;    /* each pixel is the mean of a square this wide */
    int normalise; /* whether to bring each image to one mean and variance */
    int length;    /* pixels in a prepared image, padded */
    int degree;    /* of the polynomial kernel; 0 for the Gaussian */
    /* The kernel is exp(-gamma |x - y|^2) or (gamma x.y + offset)^degree. In fixed point, gamma is
     * its value times 2^(32 + gamma_shift), and the offset is Q1.15. */
    sum gamma, offset;
    int gamma_shift;
};

struct gallery {
    int faces, components, templates;
    int weight_shift; /* in fixed point, takes kernels times weights to features */
    const value *pixels;
    const sum *norms; /* each face's inner product with itself */
    const value *kernel_mean;
    const value *weights;  /* components x faces: the eigenvectors */
    const value *features; /* templates x components: what a probe is matched against */
    const sum *feature_norms;
};

/* Room for one batch. `sums` has rows as long as the longest that it is given. */
struct work {
    value *pixels;
    sum *sums;
    value *kernels, *features;
};

/* Geometric and grey-level normalisation of `count` images. */
void faces_prepare(const struct method *method, const uint8_t *images, int count, value *pixels, sum *norms);

/* Inner products of up to BATCH rows of a with `count` rows of b, into BATCH rows of PADDED(count) sums. */
void faces_products(const value *a, int rows, const value *b, int count, int length, sum *sums);

sum faces_inner(const value *a, const value *b, int length);

#ifdef DOUBLE_BUFFER
/* The two operands lie in different blocks of on-chip memory, so that their loads never meet in a bank.
 * Each half holds one raw image, or BATCH rows of CHUNK values. */
enum { CHUNK = WIDTH * HEIGHT / 2 / BATCH };
extern value a_tiles[2][BATCH * CHUNK], b_tiles[2][BATCH * CHUNK];
#endif

#ifdef UNROLLED
#define ALIGNED(pointer) __builtin_assume_aligned(pointer, 4)
#define PROMISE(fact) __builtin_assume(fact)
#else
#define ALIGNED(pointer) (pointer)
#define PROMISE(fact) ((void)0)
#endif

#define LESSER(a, b) ((a) < (b) ? (a) : (b))

#endif
