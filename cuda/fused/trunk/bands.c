#include "cuda/fused/trunk/bands.h"

#include <string.h>

static Rows rows_between(int first, int end) {
    return (Rows){(int16_t)first, (int16_t)end};
}

static Rows both(Rows a, Rows b) {
    if (a.first >= a.end) return b;
    if (b.first >= b.end) return a;
    return rows_between(min_int(a.first, b.first), max_int(a.end, b.end));
}

// Forward a pool comes after the sums; backward the map that is read may be a pooled one.
static Rows rows_read(const ImagePass *pass, bool forward, Rows results, const ImageMap *from) {
    if (results.first >= results.end) return (Rows){0};
    int scale = pass->by_patch ? 2 : 1, spread = !forward && from->pooled ? 2 : 1;
    int first = max_int(results.first * scale - pass->top, 0);
    int end = min_int(results.end * scale - pass->top + pass->kernel_rows - 1, pass->in.height);
    if (first >= end) return (Rows){0};
    return rows_between(first / spread, divide_up(end, spread));
}

static void cut_band(ConvolveJob *job, bool forward, int band, int bands) {
    Rows rows = {0};
    for (int i = job->pass_count - 1; i >= 0; i--) {
        const ImagePass *pass = &job->passes[i];
        int height = pass->results.height;
        rows = both(rows, rows_between(height * band / bands, height * (band + 1) / bands));
        job->bands[band].results[i] = rows;
        rows = rows_read(pass, forward, rows, i ? &pass[-1].results : &job->source);
    }
    job->bands[band].source = rows;
}

// As measured on Hopper: the longer of the multiprocessor's work on all the tiles, and of one
// warpgroup's waits for its own.
static int pass_cycles(const ImagePass *pass, int tiles_down, int columns) {
    int tiles = tiles_down * pass->weights.outputs / columns;
    int k_steps = pass->kernel_rows * pass->kernel_columns * pass->weights.pairs;
    int multiplying = k_steps * (16 + columns / 4), finishing = 60 + 6 * columns;
    int rounds = divide_up(tiles, CONVOLVE_THREADS / WARPGROUP);
    return max_int(tiles * (multiplying + finishing), rounds * (200 + multiplying + 2 * finishing));
}

int cut_into_bands(ConvolveJob *job, bool forward, int bands) {
    memset(job->bands, 0, sizeof job->bands);
    for (int band = 0; band < bands; band++)
        cut_band(job, forward, band, bands);
    int cycles = 0;
    for (int i = 0; i < job->pass_count; i++) {
        ImagePass *pass = &job->passes[i];
        int tiles = 0;
        for (int band = 0; band < bands; band++)
            tiles = max_int(tiles, row_tiles(pass, job->bands[band].results[i]));
        bool is_wide = pass->weights.outputs % 64 == 0 &&
                       pass_cycles(pass, tiles, 64) < pass_cycles(pass, tiles, 32);
        pass->tile_columns = is_wide ? 64 : 32;
        pass->column_tiles = divisor(pass->weights.outputs / pass->tile_columns);
        cycles += pass_cycles(pass, tiles, pass->tile_columns);
    }
    return cycles;
}
