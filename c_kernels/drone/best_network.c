/* The networks with 8-bit weights and activations.
 *
 * A layer's weights come in groups of four outputs, and within a group as 16 of each output in
 * turn; outputs and kernels are padded with zeros to fit. See `quantise` in networks.py. */
#include "drone.h"
#include "simd.h"
#include <string.h>

typedef Words UnalignedWords __attribute__((aligned(4), may_alias));
typedef int8_t Four __attribute__((vector_size(4), aligned(1), may_alias));

/* Overruns by up to 15 bytes: callers fill their buffers in order. */
INLINE void copy_run(int8_t *to, const int8_t *from, int count)
{
#pragma clang loop unroll(disable)
    for (int index = 0; index < count; index += 16)
        store(to + index, load(from + index));
}

static void pad(const Layer *layer, const int8_t *input, int8_t *padded)
{
    int run = layer->columns * layer->inputs, border = layer->padding * layer->inputs, pitch = run + 2 * border;
    memset(padded, 0, (layer->rows + 2 * layer->padding) * pitch);
    for (int y = 0; y < layer->rows; y++) {
        int8_t *row = padded + (y + layer->padding) * pitch + border;
        copy_run(row, input + y * run, run);
        store(row + run, splat(0));
    }
}

/* Lays the inputs under the kernel end to end. */
INLINE void gather(const Layer *layer, const int8_t *padded, int row, int column, int8_t *patch)
{
    int run = layer->kernel_columns * layer->inputs, pitch = (layer->columns + 2 * layer->padding) * layer->inputs;
    const int8_t *from = padded + layer->stride * (row * pitch + column * layer->inputs);
    for (int y = layer->kernel_rows; y--; patch += run, from += pitch)
        copy_run(patch, from, run);
}

typedef struct {
    const int8_t *weights;
    const int32_t *biases, *multipliers;
    int length, outputs; /* both padded */
    int floor;           /* 0 for ReLU */
} Filters;

INLINE void finish(Words sums, const Filters *filters, int channel, int8_t *output)
{
    sums += *(const UnalignedWords *)(filters->biases + channel);
    sums = multiply_q31(sums, *(const UnalignedWords *)(filters->multipliers + channel));
    sums = lower(higher(sums, (Words){0} + filters->floor), (Words){0} + 127);
    *(Four *)(output + channel) = __builtin_convertvector(sums, Four);
}

/* Two patches by four outputs fill NEON's registers: 128 products for six loads. */
__attribute__((noinline))
static void filter_pair(const Filters *filters, const int8_t *patches, int8_t *restrict output)
{
    const int8_t *weights = filters->weights;
    for (int channel = 0; channel < filters->outputs; channel += 4) {
        Words first[4] = {0}, second[4] = {0};
#pragma clang loop unroll(disable)
        for (int index = 0; index < filters->length; index += 16) {
            Signed a = (Signed)load(patches + index), b = (Signed)load(patches + filters->length + index);
            for (int lane = 0; lane < 4; lane++, weights += 16) {
                first[lane] = add_products(first[lane], a, (Signed)load(weights));
                second[lane] = add_products(second[lane], b, (Signed)load(weights));
            }
        }
        finish(totals(first[0], first[1], first[2], first[3]), filters, channel, output);
        finish(totals(second[0], second[1], second[2], second[3]), filters, channel, output + filters->outputs);
    }
}

/* 3x3 with a stride of 2. */
static void max_pool(const int8_t *input, int rows, int columns, int channels, int8_t *output)
{
    for (int row = 0; row < rows; row += 2)
        for (int column = 0; column < columns; column += 2, output += channels)
            for (int channel = 0; channel < channels; channel += 16) {
                Bytes peak = {0};
                for (int y = most(row - 1, 0); y <= least(row + 1, rows - 1); y++)
                    for (int x = most(column - 1, 0); x <= least(column + 1, columns - 1); x++)
                        peak = higher(peak, load(input + (y * columns + x) * channels + channel));
                store(output + channel, peak);
            }
}

void run_network(const Network *network, const uint8_t *picture, float *scores)
{
    const Layer *layer = (const Layer *)network->layers, *last = layer + network->layer_count - 1;
    int8_t *values = network->scratch, *padded = values + network->scratch_count;
    int8_t *patches = padded + network->scratch_count;
    const uint8_t *mean = network->mean;
    for (int index = 0, count = layer->rows * layer->columns * layer->inputs; index < count; index += 16)
        store(values + index, (Bytes)half_difference(load(picture + index), load(mean + index)));

    Filters filters = {network->weights, network->biases, network->multipliers};
    for (; layer <= last; layer++) {
        const Layer shape = *layer; /* a copy that the byte stores cannot alias */
        int rows = output_side(&shape, shape.rows, shape.kernel_rows);
        int columns = output_side(&shape, shape.columns, shape.kernel_columns);
        filters.length = (shape.kernel_rows * shape.kernel_columns * shape.inputs + 15) & ~15;
        filters.outputs = (shape.outputs + 3) & ~3;
        filters.floor = layer == last ? -127 : 0;
        pad(&shape, values, padded);
        for (int row = 0; row < rows; row++)
            for (int column = 0; column < columns; column += 2) {
                gather(&shape, padded, row, column, patches);
                gather(&shape, padded, row, least(column + 1, columns - 1), patches + filters.length);
                filter_pair(&filters, patches, values + (row * columns + column) * filters.outputs);
            }
        if (shape.pool) {
            int8_t *pooled = padded;
            max_pool(values, rows, columns, shape.outputs, pooled);
            padded = values, values = pooled;
        }
        filters.weights += filters.outputs * filters.length;
        filters.biases += filters.outputs;
        filters.multipliers += filters.outputs;
    }
    for (int index = 0; index < last->outputs; index++)
        scores[index] = values[index] * network->score_scale;
}
