/* The networks in plain float C. */
#include "drone.h"

static float weighted_sum(const Layer *layer, const float *input, const float *kernel, int top, int left)
{
    int first = most(-left, 0) * layer->inputs;
    int end = least(layer->kernel_columns, layer->columns - left) * layer->inputs;
    float sum = 0;
    for (int y = most(-top, 0); y < least(layer->kernel_rows, layer->rows - top); y++) {
        int start = ((top + y) * layer->columns + left) * layer->inputs;
        const float *weights = kernel + y * layer->kernel_columns * layer->inputs;
        for (int index = first; index < end; index++)
            sum += input[start + index] * weights[index];
    }
    return sum;
}

/* 3x3 with a stride of 2. */
static void max_pool(const float *input, int rows, int columns, int channels, float *output)
{
    for (int row = 0; row < rows; row += 2)
        for (int column = 0; column < columns; column += 2)
            for (int channel = 0; channel < channels; channel++) {
                float peak = 0;
                for (int y = most(row - 1, 0); y <= least(row + 1, rows - 1); y++)
                    for (int x = most(column - 1, 0); x <= least(column + 1, columns - 1); x++) {
                        float value = input[(y * columns + x) * channels + channel];
                        peak = value > peak ? value : peak;
                    }
                *output++ = peak;
            }
}

void run_network(const Network *network, const uint8_t *picture, float *scores)
{
    const Layer *layer = (const Layer *)network->layers, *last = layer + network->layer_count - 1;
    const float *weights = network->weights, *biases = network->biases;
    float *input = network->scratch, *output = input + network->scratch_count;
    for (int index = 0; index < layer->rows * layer->columns * layer->inputs; index++)
        input[index] = picture[index] - network->mean[index];

    for (; layer <= last; layer++) {
        int rows = output_side(layer, layer->rows, layer->kernel_rows);
        int columns = output_side(layer, layer->columns, layer->kernel_columns);
        int kernel_size = layer->kernel_rows * layer->kernel_columns * layer->inputs;
        float *next = layer == last ? scores : output;
        for (int row = 0; row < rows; row++)
            for (int column = 0; column < columns; column++)
                for (int channel = 0; channel < layer->outputs; channel++) {
                    int top = row * layer->stride - layer->padding, left = column * layer->stride - layer->padding;
                    float sum = weighted_sum(layer, input, weights + channel * kernel_size, top, left);
                    sum += biases[channel];
                    *next++ = sum > 0 || layer == last ? sum : 0;
                }
        weights += layer->outputs * kernel_size;
        biases += layer->outputs;
        if (layer->pool)
            max_pool(output, rows, columns, layer->outputs, input);
        else {
            float *spare = input;
            input = output, output = spare;
        }
    }
}
