// Brings the patches of gradients.cu into shared memory.
//
// A patch there is dY, [site][n], and its routes likewise, both swizzled. A site is a pixel, or a
// pool window. Then comes X with its halo, [y][unit of c][x]: the blocks of B are so evenly spaced
// across (y, c), and every column of the kernel reads the same X, a cell further on.
#pragma once

#include "cuda/fused/trunk/job.h"
#include "cuda/fused/warpgroup.cuh"

// What a block owns.
struct GradientShare {
    int first_column, first_unit, first_output; // of x, of c, and of n
    int part, first_patch, end_patch;

    DEVICE GradientShare(const TrunkGradient &layer) {
        part = blockIdx.x - layer.first_block;
        first_column = split_off(part, layer.column_chunks) * MULTIPLIERS;
        first_unit = split_off(part, layer.input_chunks) * layer.chunk_units.value;
        first_output = split_off(part, layer.output_chunks) * TILE_ROWS;
        first_patch = part * layer.part_patches;
        end_patch = min_int(first_patch + layer.part_patches, layer.patches);
    }
};

DEVICE int patch_at(const TrunkGradient &layer, int buffer, int patch) {
    return layer.buffers_at + (buffer * layer.buffer_patches + patch) * layer.patch_bytes;
}

// A lane has the same x and unit in each row of the box, or where rows are short in every few.
template <bool KNOWN>
DEVICE void fetch_input(const TrunkGradient &layer, const GradientShare &share, Place patch,
                        int at) {
    const PaddedTensor &input = layer.input;
    const int units = layer.chunk_units.value, columns = layer.box_columns;
    const int rows = PATCH + layer.kernel_rows - 1, row_cells = columns * units;
    const int bits = lane_bits_for(row_cells), rows_at_once = WARP >> bits;
    const int first_y = threadIdx.x % WARP >> bits;
    for_range<KNOWN>(row_cells, WARP, [&](int first_cell) {
        int x = first_cell + (threadIdx.x & ((1 << bits) - 1));
        if (x >= row_cells) return;
        const int unit = split_off(x, layer.chunk_units),
                  channel = (share.first_unit + unit) * OCTET;
        const Place first = {patch.image, patch.y * PATCH - layer.top + first_y,
                             patch.x * PATCH - layer.left + x};
        const bool is_inside =
            ((unsigned)first.x < (unsigned)input.width) & (channel < input.channels);
        const Bf16 *from =
            static_cast<const Bf16 *>(input.values) + (int)index_of(input, first, channel);
        const int to =
            at + layer.input_at + (first_y * row_cells + unit * columns + x) * UNIT_BYTES;
        for_range<KNOWN>(rows, rows_at_once, [&](int y) {
            if (y + rows_at_once > rows && first_y + y >= rows) return;
            copy_async<true>(to + y * row_cells * UNIT_BYTES,
                             (const uint4 *)(from + y * input.width * input.channels),
                             is_inside & ((unsigned)(first.y + y) < (unsigned)input.height), false);
        });
    });
}

template <bool KNOWN, bool POOLED>
DEVICE void fetch_gradient(const TrunkGradient &layer, const GradientShare &share, Place patch,
                           int at) {
    constexpr int SIDE = POOLED ? PATCH / 2 : PATCH;
    const PaddedTensor &gradient = layer.gradient;
    const int bits = layer.output_unit_bits, unit = threadIdx.x & ((1 << bits) - 1);
    const int output = share.first_output + unit * OCTET;
    const Place corner = {patch.image, patch.y * SIDE, patch.x * SIDE};
    const unsigned first_index = index_of(gradient, corner, output);
    for_range<KNOWN>(SIDE * SIDE, WARP >> bits, [&](int first) {
        const unsigned site = first + (threadIdx.x % WARP >> bits);
        const int y = site / SIDE, x = site % SIDE;
        const bool present = (corner.y + y < gradient.height) & (corner.x + x < gradient.width) &
                             (output < gradient.channels);
        const unsigned index = first_index + index_of(gradient, {0, y, x}, 0);
        const int number = (site << bits) + unit;
        copy_async(at + swizzled(number * UNIT_BYTES, UNIT_BYTES << bits),
                   (const uint4 *)(static_cast<const Bf16 *>(gradient.values) + index), present,
                   false);
        if (POOLED)
            copy_async(at + swizzled(layer.routes_at + number * OCTET, OCTET << bits),
                       (const uint2 *)(layer.routes + index), present, false);
    });
}

// Calls visit(patch, its place in shared memory) for this warp's share of a buffer's patches.
template <typename Visit>
DEVICE void for_each_patch(const TrunkGradient &layer, const GradientShare &share, int first,
                           int buffer, Visit visit) {
    const int count = min_int(layer.buffer_patches, share.end_patch - first);
#pragma unroll 1
    for (int i = warp_index() % 4; i < count; i += 4)
        visit(place_of(first + i, layer.patches_down, layer.patches_across),
              patch_at(layer, buffer, i));
}
