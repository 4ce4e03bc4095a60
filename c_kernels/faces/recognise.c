/* The kernel matrix, the projection and the minimum-distance classifier. */
#include "faces.h"

#ifdef FIXED_POINT

/* gamma x, in UQ16.16. */
#define TIMES_GAMMA(x) (ts_mulu32x16((uint32_t)(x), (uint16_t)method.gamma) >> method.gamma_shift)
#define GAUSSIAN(distance) ts_exp_neg(TIMES_GAMMA(distance))
#define BASE(product) ts_sat16((int32_t)((TIMES_GAMMA(product) + 1) >> 1) + method.offset)
#define TIMES(a, b) ts_mul_q15(a, b)
#define FEATURE(total) (value) ts_round_shift(total, shift)

#else

#include <math.h>
#define GAUSSIAN(distance) expf(-method.gamma * (distance))
#define BASE(product) (method.gamma * (product) + method.offset)
#define TIMES(a, b) ((a) * (b))
#define FEATURE(total) ((void)shift, total)

#endif

static void kernel_row(struct method method, const sum *products, sum norm, const sum *norms, int count,
                       value *restrict kernels)
{
    if (method.degree == 0) {
        for (int j = 0; j < count; j++)
            kernels[j] = GAUSSIAN(norm + norms[j] - 2 * products[j]);
        return;
    }
    for (int j = 0; j < count; j++) {
        value base = BASE(products[j]), power = base;
        for (int degree = 1; degree < method.degree; degree++)
            power = TIMES(power, base);
        kernels[j] = power;
    }
}

/* The kernel between each of `count` prepared images and each enrolled face, in padded rows. Training
 * passes the enrolled faces themselves, and needs only their pixels and norms in `gallery`. */
__attribute__((noinline)) void faces_kernel_matrix(const struct method *method, const struct gallery *gallery,
                                                   const struct work *work, const value *pixels,
                                                   const sum *norms, int count, value *kernels)
{
    int faces = gallery->faces, pitch = PADDED(faces);
    for (int first = 0; first < count; first += BATCH) {
        int rows = LESSER(count - first, BATCH);
        faces_products(pixels + first * method->length, rows, gallery->pixels, faces, method->length, work->sums);
        for (int i = 0; i < rows; i++)
            kernel_row(*method, work->sums + i * pitch, norms[first + i], gallery->norms, faces,
                       kernels + (first + i) * pitch);
    }
}

/* The eigenvectors each sum to zero, so of the centring only the gallery's mean row is left to take away. */
static void centre(value *restrict kernels, const value *mean, int count)
{
    for (int j = 0; j < count; j++)
        kernels[j] -= mean[j];
}

static void scale_features(const sum *sums, int count, int shift, value *restrict features)
{
    for (int c = 0; c < count; c++)
        features[c] = FEATURE(sums[c]);
}

/* The nearest template for each of `count` rows of kernels, which are overwritten,
 * and the square of the distance to it. */
void faces_classify(const struct gallery *gallery, const struct work *work, value *kernels, int count,
                    int *nearest, sum *distances)
{
    int faces = PADDED(gallery->faces), components = PADDED(gallery->components), templates = gallery->templates;
    const sum *norms = gallery->feature_norms;
    for (int first = 0; first < count; first += BATCH) {
        int rows = LESSER(count - first, BATCH);
        for (int i = 0; i < rows; i++)
            centre(kernels + (first + i) * faces, gallery->kernel_mean, faces);
        faces_products(kernels + first * faces, rows, gallery->weights, gallery->components, faces, work->sums);
        for (int i = 0; i < rows; i++)
            scale_features(work->sums + i * components, gallery->components, gallery->weight_shift,
                           work->features + i * components);
        faces_products(work->features, rows, gallery->features, templates, components, work->sums);
        for (int i = 0; i < rows; i++) {
            const sum *products = work->sums + i * PADDED(templates);
            const value *features = work->features + i * components;
            sum least = norms[0] - 2 * products[0];
            int best = 0;
            for (int t = 1; t < templates; t++) {
                sum distance = norms[t] - 2 * products[t];
                if (distance < least)
                    least = distance, best = t;
            }
            nearest[first + i] = best;
            distances[first + i] = least + faces_inner(features, features, components);
        }
    }
}

/* All of recognition, from raw images. */
void faces_recognise(const struct method *method, const struct gallery *gallery, const struct work *work,
                     const uint8_t *images, int count, int *nearest, sum *distances)
{
    sum norms[BATCH];
    for (int first = 0; first < count; first += BATCH) {
        int rows = LESSER(count - first, BATCH);
        faces_prepare(method, images + first * (WIDTH * HEIGHT), rows, work->pixels, norms);
        faces_kernel_matrix(method, gallery, work, work->pixels, norms, rows, work->kernels);
        faces_classify(gallery, work, work->kernels, rows, nearest + first, distances + first);
    }
}
