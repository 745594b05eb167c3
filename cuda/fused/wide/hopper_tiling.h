// How Hopper's kernels cut a Problem into boxes, and lay them out in shared memory.
//
// A tensor copy fetches a box of pixels as [column][row][image][chunk of channels], with zeros for
// whatever lies outside the map. Columns come first so that the box of the next tap along x is the
// same memory, a whole number of 8-pixel groups further on: one copy serves three taps. Images make
// up the numbers, so a map of any size fills a tile.
#pragma once

#include "cuda/fused/wide/box.h"

BEGIN_C

enum {
    WARPGROUP = 128,      // threads that issue a wgmma together
    TILE_CHANNELS = 64,   // of the target: wgmma's M
    WGMMA_DEPTH = 16,     // wgmma's K
    GROUP_ROWS = 8,       // the swizzle repeats after so many rows of shared memory
    SHARED_TAPS = 3,      // along x, that one copy serves
    MAX_STAGES = 8,       // of the ring
    MAX_BOX_SIDE = 256,   // a tensor copy's limit
    MAX_COPY_STRIDE = 8,  // and another
    TILE_ALIGNMENT = 1024 // bytes, which the widest swizzle needs
};

// The ring of stages that the copies fill, at `at` in shared memory.
typedef struct {
    int at, stages, stage_bytes;
    int barriers_at;
} RingLayout;

enum { BARRIER_BYTES = 8 * (2 * MAX_STAGES + 2), PLACE_BYTES = 16 };

typedef struct {
    Cover cover;
    int columns; // wgmma's N: at least the box's width times its pitch
    int chunk;   // source channels in a stage: 16, 32 or 64
    int depth;   // sixteens of them that are used; the next chunk begins with the rest
    int chunks;
    int taps;  // along x, in a stage
    int rows;  // of taps, in a stage: 1, or all three of a 3x3 kernel, if the box is of one image
    int pitch; // pixels in a column of the box. With three rows, the last two are the halo's
    bool weights_stay; // all that a block needs lie at the start of shared memory, not in stages
    int tap_bytes, source_bytes;
    RingLayout ring;
    int staging_at, places_at, shared_bytes;
    Divisor stages; // the ring's
    int channel_tiles;
    int teams;    // of a block for each channel tile
    float cycles; // an estimate; infinite if the box cannot be used
} CorrelationTiling;

// A strip is a chunk of the source's channels under one tap.
enum { GRADIENT_WARPGROUPS = 3, BLOCK_STRIPS = GRADIENT_WARPGROUPS * SHARED_TAPS };

typedef struct {
    Cover cover;
    int chunk, strips;
    bool shares_copies; // a warpgroup's three strips are one copy
    bool shares_rows;   // and so are all nine, with the stage before: see hopper_gradient.cu
    int target_bytes, copy_bytes;
    int strip_step, warpgroup_step; // in bytes
    RingLayout ring;
    int shared_bytes;
    int channel_tiles, strip_tiles;
    int parts; // into which the boxes are divided
    float cycles;
} GradientTiling;

bool hopper_takes(const Problem *problem);

CorrelationTiling correlation_tiling_with(const Problem *problem, int multiprocessors, Box box);
GradientTiling gradient_tiling_with(const Problem *problem, int multiprocessors, Box box);

// With the box whose estimate is least. They depend on shapes alone, so reruns give the same bits.
CorrelationTiling correlation_tiling(const Problem *problem, int multiprocessors);
GradientTiling gradient_tiling(const Problem *problem,
                               int multiprocessors); // may be infinite if pooled

END_C
