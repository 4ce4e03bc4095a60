/* A 3x3 binomial filter over a frame in SDRAM, three ways. The first and last rows are left alone. */
#include <stdint.h>
#include <ts_copy.h>

#define WIDTH 640
#define TILE_ROWS 12

typedef struct {
    uint8_t input[(TILE_ROWS + 2) * WIDTH]; /* with a row more above and below */
    uint8_t output[TILE_ROWS * WIDTH];
} Tile;

/* Two globals, so that each can have a block of the C6201's data RAM. The CPU then works in one block while
 * the DMA fills and empties the other, and neither waits for a bank. */
static Tile ping, pong;

/* `rows` rows of output from `rows` + 2 of input. */
__attribute__((noinline)) static void smooth_rows(const uint8_t *restrict in, uint8_t *restrict out, int rows)
{
    for (int y = 0; y < rows; y++, in += WIDTH, out += WIDTH) {
        int left = in[0] + 2 * in[WIDTH] + in[2 * WIDTH], middle = left;
        for (int x = 1; x < WIDTH; x++) {
            int right = in[x] + 2 * in[x + WIDTH] + in[x + 2 * WIDTH];
            out[x - 1] = (left + 2 * middle + right + 8) >> 4;
            left = middle;
            middle = right;
        }
        out[WIDTH - 1] = (left + 3 * middle + 8) >> 4;
    }
}

static int tile_rows(int y, int height) { return height - 2 - y < TILE_ROWS ? height - 2 - y : TILE_ROWS; }

void smooth_direct(const uint8_t *frame, uint8_t *result, int height)
{
    smooth_rows(frame, result + WIDTH, height - 2);
}

void smooth_blocking(const uint8_t *frame, uint8_t *result, int height)
{
    for (int y = 0; y < height - 2; y += TILE_ROWS) {
        int rows = tile_rows(y, height);
        ts_copy_wait(ts_copy(ping.input, frame + y * WIDTH, (rows + 2) * WIDTH));
        smooth_rows(ping.input, ping.output, rows);
        ts_copy_wait(ts_copy(result + (y + 1) * WIDTH, ping.output, rows * WIDTH));
    }
}

/* While one tile is filtered, the next comes in and the one before goes out. */
void smooth_double_buffered(const uint8_t *frame, uint8_t *result, int height)
{
    ts_transfer arriving = ts_copy(ping.input, frame, (tile_rows(0, height) + 2) * WIDTH);
    ts_transfer leaving[2] = {TS_NO_TRANSFER, TS_NO_TRANSFER};
    for (int y = 0, half = 0; y < height - 2; y += TILE_ROWS, half ^= 1) {
        int rows = tile_rows(y, height), next = y + TILE_ROWS;
        Tile *tile = half ? &pong : &ping, *other = half ? &ping : &pong;
        ts_copy_wait(arriving);
        ts_copy_wait(leaving[half]);
        if (next < height - 2)
            arriving = ts_copy(other->input, frame + next * WIDTH, (tile_rows(next, height) + 2) * WIDTH);
        smooth_rows(tile->input, tile->output, rows);
        leaving[half] = ts_copy(result + (y + 1) * WIDTH, tile->output, rows * WIDTH);
    }
    ts_copy_wait_all();
}
