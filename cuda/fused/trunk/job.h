// What the host tells the trunk's kernels, as a second argument after the KernelJob.
//
// The trunk is the run of convolutions that a network begins with. In bf16 it takes four kernels
// however many layers it has: forward, backward, weight gradients, update.
#pragma once

#include "cuda/fused/job.h"

enum {
    TRUNK_MAX_LAYERS = 6,
    PATCH = 8, // the side of a square of sums
    PATCH_WINDOWS = PATCH * PATCH / 4,

    CONVOLVE_THREADS = 4 * WARPGROUP,
    BARRIERS_AT = 4 * CONVOLVE_THREADS / WARP, // after a word for each warp to spoil
    MAX_BANDS = 4,  // blocks that share an image, where the batch leaves multiprocessors idle
    GROUP_TAPS = 3, // a layer's weights arrive so many taps at a time

    MULTIPLIERS = 3, // the gradients' warpgroups, but for the one that fetches
    GRADIENT_THREADS = (MULTIPLIERS + 1) * WARPGROUP,
    GRADIENT_BUFFERS = 3,
    MAX_COLUMN_UNITS = 12,
    ROUTED_BYTES = 9 * 4 * WARP, // a warp's sparse A for one patch

    TRUNK_UPDATE_WARPS = 8,
};

// A copy of a layer's bf16 weights as the tensor cores read them, for one direction:
// [tap][unit of inputs][output][8 inputs], padded with zeros.
typedef struct {
    uint16_t *values;
    int pairs;   // of units
    int outputs; // a multiple of 32
} TiledWeights;

HOST_DEVICE int tap_group_bytes(const TiledWeights *tiled) {
    return tiled->pairs * GROUP_TAPS * 2 * tiled->outputs * UNIT_BYTES;
}

// Each 32 outputs are shuffled, so that the sums that a thread gets are one unit's.
HOST_DEVICE int tiled_index(const TiledWeights *tiled, unsigned tap, unsigned in, unsigned out) {
    unsigned unit = 2 * tap * tiled->pairs + in / OCTET;
    unsigned column = out / 32 * 32 + out % 8 / 2 * 8 + out % 32 / 8 * 2 + out % 2;
    return (int)((unit * tiled->outputs + column) * OCTET + in % OCTET);
}

// One image's map in shared memory: [unit][y][x] of cells, each 8 channels. The cells after each
// row and the gaps around each plane hold zeros, and are the padding of what lies on either side.
typedef struct {
    int at, plane_bytes; // the first plane's first pixel, and from there to the next one's
    int height, width, planes;
    Divisor pitch; // cells from row to row
    int gap;       // cells
} Planes;

// One image's part of a tensor in global memory, [batch, pixels, channels], and of its routes.
typedef struct {
    uint16_t *values;
    uint8_t *routes;
    int height;
    Divisor width;
    int channels;
    bool pooled; // a pixel here is a 2x2 window in Planes, or among the sums
} ImageMap;

// A convolution of one image, in either direction.
typedef struct {
    Planes in, out; // `out` has no planes if no later pass reads it
    ImageMap results;
    int height, width; // of the sums
    int top, left, kernel_rows, kernel_columns, tap_groups;
    TiledWeights weights;
    int weights_at, barriers_at; // a barrier for each group of taps
    int fetched_in;              // the pass at whose start there is room for its weights
    bool by_patch;               // forward, before a pool
    Divisor patches_across;
    int tile_columns; // 32 or 64
    Divisor column_tiles;

    bool has_bias, relu, dropout;
    bool gated;  // backward: as Gate
    float scale; // dropout's
    const float *bias;
    const uint64_t *keys;
    uint32_t drop_threshold;
    int true_channels;
    int bias_at; // the biases, each pair twice, and then the dropout key
} ImagePass;

HOST_DEVICE int key_offset(const ImagePass *pass) {
    return 8 * pass->weights.outputs;
}

// Of an ImageMap.
typedef struct {
    int16_t first, end;
} Rows;

// How many tiles cover those rows of a pass's results.
HOST_DEVICE int row_tiles(const ImagePass *pass, Rows rows) {
    unsigned count = (unsigned)(rows.end - rows.first);
    if (pass->by_patch) return (int)((2 * count + PATCH - 1) / PATCH) * pass->patches_across.value;
    return (int)((count * (unsigned)pass->in.pitch.value + TILE_ROWS - 1) / TILE_ROWS);
}

// A block's rows of an image: its share of each pass's results, and what later passes need besides.
typedef struct {
    Rows source, results[TRUNK_MAX_LAYERS];
} Band;

typedef struct {
    Band bands[MAX_BANDS];
    ImageMap source;
    Divisor source_planes;
    bool source_settled; // the level before does not write it
    int pass_count;
    ImagePass passes[TRUNK_MAX_LAYERS];
} ConvolveJob;

// One layer's weight gradient, which is a sum over the patches of the whole batch.
typedef struct {
    PaddedTensor input, gradient;
    const uint8_t *routes;
    float *parts; // [parts, fragments, 32 lanes, 4]
    bool pooled, has_bias;
    int top, left, kernel_rows, kernel_columns;
    Divisor patches_down, patches_across; // of one image
    int patches;

    // A block has one of each of these, and a part of the patches.
    Divisor column_chunks; // of the kernel's columns
    Divisor input_chunks, output_chunks;
    int first_block, part_count, part_patches;

    Divisor chunk_units;  // of inputs: 1, 2 or 4
    int column_units;     // of the product: 3, 6 or 12, and at least kernel_rows x chunk_units
    int output_unit_bits; // a block fetches 2^this units of outputs
    int box_columns;      // of a patch's input
    int routes_at, input_at, patch_bytes; // see gradients.cu
    int buffer_patches, buffers_at;
} TrunkGradient;

HOST_DEVICE int patch_sixteens(const TrunkGradient *layer) {
    return 1 << (layer->output_unit_bits - 1);
}

typedef struct {
    int count, first_blocks[TRUNK_MAX_LAYERS];
    TrunkGradient layers[TRUNK_MAX_LAYERS];
} TrunkGradientJob;

// A fragment is the sums of 16 outputs by a unit of inputs at one tap, or by the bias.
HOST_DEVICE int row_fragments(const TrunkGradient *layer) {
    return layer->kernel_rows * layer->kernel_columns * layer->input.channels / OCTET +
           layer->has_bias;
}

HOST_DEVICE int part_fragments(const TrunkGradient *layer) {
    return divide_up(layer->gradient.channels, 16) * row_fragments(layer);
}

typedef struct {
    Parameters parameters;
    Optimizer optimizer;
    const GroupStep *step; // NULL: only the bf16 copies are made
    const float *parts;
    int part_count, fragments;
    int sharer_bits; // 2^sharer_bits warps share a fragment's parts
    Divisor row_fragments, input_units;
    int taps, outputs;
    bool paired_rows; // a lane has two neighbouring outputs, not two that lie eight apart
    TiledWeights forward, backward; // without values where no kernel reads them
} TrunkUpdate;

typedef struct {
    int count, first_blocks[TRUNK_MAX_LAYERS];
    TrunkUpdate layers[TRUNK_MAX_LAYERS];
} TrunkUpdateJob;

typedef union {
    ConvolveJob convolve;
    TrunkGradientJob gradients;
    TrunkUpdateJob update;
} TrunkJob;

BEGIN_C

// For an entry of KNOWN_TRUNKS, or with -1 for any trunk.
const void *trunk_forward_kernel(int entry);
const void *trunk_backward_kernel(int entry);
const void *trunk_gradient_kernel(int entry);
const void *trunk_update_kernel(void);

END_C
