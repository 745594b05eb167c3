#include "cuda/staged/sweep.h"

// The grid is at most one wave: more blocks would only make more parts to add.
enum { BLOCKS_IN_A_WAVE = 2 }; // on a multiprocessor
enum { NORM_ROUNDS = 4 };      // pixels a thread, as a norm's blocks each have sums to add
enum { MOST_SUM_LOADS = 16 };  // for a thread
enum { SMALL_MAPS_BYTES = 20 << 20, FEW_COLUMNS = 8 };

static Sweep blocks_of(const Maps *maps, int threads, int most_columns) {
    size_t pixels = (size_t)maps->batch * maps->shape.height * maps->shape.width;
    Sweep sweep = {.pixels = pixels < MOST_PIXELS ? (int)pixels : MOST_PIXELS,
                   .packets = maps->padded / packet_channels(maps),
                   .threads = threads};
    sweep.slices = divide_up(sweep.packets, most_columns);
    sweep.columns = divide_up(sweep.packets, sweep.slices);
    sweep.rows = threads / sweep.columns;
    return sweep;
}

Sweep sweep_over(const Maps *maps, int multiprocessors, bool for_norm) {
    // Narrower slices have fewer sums to add, and read a long way through memory more slowly.
    bool is_narrow = for_norm && maps_bytes(maps) <= SMALL_MAPS_BYTES;
    Sweep sweep = blocks_of(maps, BLOCK_THREADS, is_narrow ? FEW_COLUMNS : MOST_COLUMNS);
    int rounds = divide_up(sweep.pixels, sweep.rows); // if one block did all of a slice
    int wave = max_int(multiprocessors * BLOCKS_IN_A_WAVE / sweep.slices, 1);
    sweep.parts = min_int(wave, divide_up(rounds, for_norm ? NORM_ROUNDS : 1));

    // Rather than leave half of the card idle, a norm takes twice the blocks, if that needs no
    // fold.
    ChannelSums doubled = {NULL, 2 * sweep.parts, maps->padded, !maps->bf16};
    bool has_room = doubled.parts * sweep.slices <= multiprocessors && doubled.parts <= rounds;
    if (has_room && !sums_need_folding(&doubled, &sweep)) sweep.parts = doubled.parts;
    return sweep;
}

Sweep sweep_beside_product(const Maps *maps, int multiprocessors) {
    Sweep sweep = blocks_of(maps, BLOCK_THREADS / 2, MOST_COLUMNS / 2);
    sweep.parts = max_int(multiprocessors * 2 * BLOCKS_IN_A_WAVE / sweep.slices, 1);
    bool is_long = sweep.pixels > NORM_ROUNDS * sweep.parts * sweep.rows;
    return is_long ? sweep : sweep_over(maps, multiprocessors, true);
}

bool sums_need_folding(const ChannelSums *sums, const Sweep *reader) {
    int channels = sums->padded / reader->packets * reader->columns;
    int bytes = sums->parts * 2 * channels * (sums->is_double ? 8 : 4);
    return bytes > MOST_SUM_LOADS * reader->threads * PACKET_BYTES;
}
