// How a tail's kernels share out a batch of maps. A thread keeps one packet's channels and walks
// over pixels, so that their terms and sums stay in its registers.
#pragma once

#include "cuda/staged/maps.h"

BEGIN_C

enum { BLOCK_THREADS = 256, PACKET_BYTES = 16 };
enum { MOST_COLUMNS = 32 };
enum { MOST_PIXELS = 1 << 30 }; // in a batch of maps

HOST_DEVICE int packet_channels(const Maps *maps) {
    return PACKET_BYTES / (maps->bf16 ? 2 : 4);
}

// A block is `rows` neighbouring pixels by `columns` neighbouring packets, a thread each. The grid
// is `parts` blocks along the pixels, which it strides over, by `slices` along the channels.
typedef struct {
    int pixels, packets;        // in the batch, and in a pixel
    int threads, rows, columns; // of a block
    int parts, slices;
    // From the last pixel to the first, after a kernel that went the other way: what that one
    // touched last is still in the L2 cache.
    bool is_reversed;
} Sweep;

// `for_norm` if each block writes a part of a batchnorm's sums, or has to add those up.
Sweep sweep_over(const Maps *maps, int multiprocessors, bool for_norm);

// For a batchnorm's gradient. If it is long, its blocks are small enough to share a multiprocessor
// with the weights' gradient of the layer after, which is then running.
Sweep sweep_beside_product(const Maps *maps, int multiprocessors);

// Two sums for each channel, in parts that are added in a fixed order: [parts, 2, padded].
typedef struct {
    void *data;
    int parts, padded;
    bool is_double;
} ChannelSums;

// Whether the parts are so many that a kernel of its own should add them, and not each block of
// the sweep that needs them.
bool sums_need_folding(const ChannelSums *sums, const Sweep *reader);

END_C
