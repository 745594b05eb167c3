// What the trunk's forward and backward kernels share: a block takes one image through a list of
// convolutions, its passes, and keeps the maps between them in shared memory.
//
// The tensor cores read a map where it lies. Eight cells in a line are a block of A, so a tap only
// moves where A begins. A tile's 64 rows are a patch of 8 x 8 sums before a pool, and otherwise 64
// cells in a row. Those of them that lie outside the map are worked out too, and thrown away.
#pragma once

#include "cuda/fused/box.cuh"
#include "cuda/fused/overlap.cuh"
#include "cuda/fused/trunk/instance.cuh"
#include "cuda/fused/warpgroup.cuh"

struct Pixel {
    int y, x;
};

DEVICE Pixel pixel_of(int number, Divisor width) {
    const int x = split_off(number, width);
    return {number, x};
}

DEVICE unsigned map_index(const ImageMap &map, Pixel pixel, int channel) {
    const unsigned row = blockIdx.x * map.height + pixel.y;
    return (row * map.width.value + pixel.x) * map.channels + channel;
}

DEVICE int plane_offset(const Planes &planes, int unit, Pixel pixel) {
    return planes.at + unit * planes.plane_bytes +
           (pixel.y * planes.pitch.value + pixel.x) * UNIT_BYTES;
}

// Writes a unit of pooled gradient to its window's four places: to each what its routes send there.
DEVICE void unpool_unit(const Planes &planes, int unit, Pixel window, uint4 values, uint2 routes) {
    const int at = plane_offset(planes, unit, {2 * window.y, 2 * window.x});
    const bool below = planes.height % 2 == 0 || 2 * window.y + 1 < planes.height;
    const bool right = planes.width % 2 == 0 || 2 * window.x + 1 < planes.width;
#pragma unroll
    for (int p = 0; p < 4; p++)
        if ((p / 2 == 0 || below) && (p % 2 == 0 || right))
            shared<uint4>(at + (p / 2 * planes.pitch.value + p % 2) * UNIT_BYTES) =
                routed<Bf16>(values, routes, p);
}

// The zeros around a map. A warp takes the gap before a plane, and the ends of that plane's rows.
DEVICE void clear_borders(const Planes &planes) {
    if (!planes.planes) return;
    const int lane = threadIdx.x % WARP;
#pragma unroll 1
    for (int plane = warp_index(); plane <= planes.planes; plane += CONVOLVE_THREADS / WARP) {
        for (int cell = lane; cell < planes.gap; cell += WARP)
            shared<uint4>(plane_offset(planes, plane, {0, -1 - cell})) = {};
        for (int y = lane; y < planes.height && plane < planes.planes; y += WARP)
            for (int x = planes.width; x < planes.pitch.value; x++)
                shared<uint4>(plane_offset(planes, plane, {y, x})) = {};
    }
}

// A warpgroup's piece of a pass.
struct Tile {
    int first_cell;     // of the sums, numbered as the input's cells are
    Pixel first_window; // of a patch
    int end_row;        // of the block's results
    int first_output;

    // The sum in this thread's upper or lower row of a tile that is no patch.
    DEVICE Pixel own_pixel(const ImagePass &pass, int half) const {
        const int row = threadIdx.x % WARPGROUP / WARP * 16 + 8 * half + threadIdx.x % WARP / 4;
        return pixel_of(first_cell + row, pass.in.pitch);
    }

    DEVICE bool has(const ImageMap &results, Pixel pixel) const {
        return (pixel.y < end_row) & (pixel.x < results.width.value);
    }

    // The first of this thread's unit, in each 32 outputs.
    DEVICE int own_channel(int group) const {
        return first_output + 32 * group + threadIdx.x % 4 * OCTET;
    }
};

DEVICE Tile tile_at(const ImagePass &pass, Rows rows, int number, int first_output) {
    const int pitch = pass.in.pitch.value;
    if (!pass.by_patch)
        return {rows.first * pitch + number * TILE_ROWS, {}, rows.end, first_output};
    const Pixel patch = pixel_of(number, pass.patches_across);
    const Pixel window = {rows.first + patch.y * (PATCH / 2), patch.x * (PATCH / 2)};
    return {2 * (window.y * pitch + window.x), window, rows.end, first_output};
}

// The sums that a thread gets in one row of 32 columns: a unit, by tiled_index.
template <int COLUMN_UNITS>
DEVICE float &unit_sum(float (&sums)[COLUMN_UNITS][4], int group, int half, int channel) {
    return sums[4 * group + channel / 2][2 * half + channel % 2];
}

// Starts adding a tile's convolution to `sums`.
template <bool KNOWN, int COLUMN_UNITS>
DEVICE void start_convolving(const ImagePass &pass, const Tile &tile,
                             float (&sums)[COLUMN_UNITS][4]) {
    const Planes &in = pass.in;
    const int row_bytes = in.pitch.value * UNIT_BYTES;
    const int unit_bytes = pass.weights.outputs * UNIT_BYTES;
    // A k-step is two planes. A lone plane is read twice, and meets zero weights the second time.
    const Blocks map(plane_offset(in, 0, {-pass.top, tile.first_cell - pass.left}),
                     in.planes > 1 ? in.plane_bytes : 0, pass.by_patch ? row_bytes : BLOCK_BYTES);
    const Blocks weights(pass.weights_at + tile.first_output * UNIT_BYTES, unit_bytes, BLOCK_BYTES);
    const int taps = pass.kernel_rows * pass.kernel_columns, pairs = pass.weights.pairs;
    __builtin_assume(pass.tap_groups > 0); // or the compiler, in doubt, waits after each product
    __builtin_assume(pairs > 0);
    Pixel tap = {0, 0};
    for_range<KNOWN>(pass.tap_groups, 1, [&](int group) {
        // The general kernel fills the last group up with its last tap, which meets zero weights.
        const int count = taps - group * GROUP_TAPS;
        int shifts[GROUP_TAPS];
#pragma unroll
        for (int i = 0; i < GROUP_TAPS; i++) {
            shifts[i] = tap.y * row_bytes + tap.x * UNIT_BYTES;
            if (i + 1 < count && ++tap.x == pass.kernel_columns) tap = {tap.y + 1, 0};
        }
        await_run(pass.barriers_at + 8 * group);
        for_range<KNOWN>(pairs, 1, [&](int pair) { // a batch of products cannot span a branch
            if (!KNOWN || pair == 0) begin_products(sums);
#pragma unroll
            for (int i = 0; i < GROUP_TAPS; i++)
                if (!KNOWN || i < count)
                    start_product<false>(sums, map + shifts[i] + 2 * pair * in.plane_bytes,
                                         weights + 2 * ((group * GROUP_TAPS + i) * pairs + pair) *
                                                       unit_bytes);
            if (!KNOWN || pair + 1 == pairs) end_products();
        });
    });
}

DEVICE bool has_wide_tiles(const ImagePass &pass) {
    return pass.weights.outputs % 64 == 0 && pass.tile_columns == 64;
}

// Starts the copies of the weights that have room from the start of pass `now`. A warp to a pass.
template <typename Layers> DEVICE void fetch_weights(const ConvolveJob &job, int now) {
    Layers::for_each_pass(job, [&](int i, const ImagePass &pass) {
        if (i < now || (HAS_BULK_COPIES && warp_index() != i) || pass.fetched_in != now) return;
        const int bytes = tap_group_bytes(&pass.weights);
        for_range<Layers::KNOWN && HAS_BULK_COPIES>(pass.tap_groups, 1, [&](int group) {
            copy_run(pass.weights_at + group * bytes, pass.weights.values + group * (bytes / 2),
                     bytes, pass.barriers_at + 8 * group);
        });
    });
}

// The first read of each line of a kernel's arguments waits for memory, so this has them all under
// way at once. A pass's barriers are made by the warp that is first to use them.
template <typename Layers> DEVICE void prepare_block(const ConvolveJob &job) {
    constexpr int LINE_WORDS = 16, LINES = sizeof job / 4 / LINE_WORDS;
    const int warp = warp_index(), lane = threadIdx.x % WARP;
    if (warp < LINES && lane == 0)
        shared<int>(4 * warp) = reinterpret_cast<const int *>(&job)[warp * LINE_WORDS];
    Layers::for_each_pass(job, [&](int i, const ImagePass &pass) {
        if (warp != i) return;
        for (int group = lane; group < pass.tap_groups; group += WARP)
            create_barrier(pass.barriers_at + 8 * group);
        show_to_engines();
        __syncwarp();
    });
}

// Calls visit(pixel, unit) for this thread's share of the source's rows.
template <typename Visit>
DEVICE void for_each_source_unit(const ImageMap &source, Rows rows, Divisor units, Visit visit) {
    const int row_items = source.width.value * units.value;
#pragma unroll 1
    for (int item = rows.first * row_items + threadIdx.x; item < rows.end * row_items;
         item += CONVOLVE_THREADS) {
        int pixel = item;
        const int unit = split_off(pixel, units);
        visit(pixel_of(pixel, source.width), unit);
    }
}

// Starts the copy of a source that is not pooled.
DEVICE void fetch_source(const ImageMap &source, const Planes &planes, Divisor plane_count,
                         Rows rows) {
    for_each_source_unit(source, rows, plane_count, [&](Pixel pixel, int unit) {
        const uint16_t *from = source.values + map_index(source, pixel, unit * OCTET);
        copy_async<true>(plane_offset(planes, unit, pixel), (const uint4 *)from,
                         unit * OCTET < source.channels, false);
    });
}

// Calls run(pass, tile) for each of this warpgroup's tiles in each pass.
template <typename Layers, typename Run>
DEVICE void run_passes(const KernelJob &whole, const ConvolveJob &job, Run run) {
    const int warpgroup = warp_index() / 4;
    Layers::for_each_pass(job, [&](int i, const ImagePass &pass) {
        await_copies();
        show_to_engines();
        __syncthreads();
        if (i < 2) note_phase(whole, PHASE_FETCHED);
        if (i + 1 == job.pass_count) end_arithmetic(whole);
        if (i > 0) fetch_weights<Layers>(job, i);
        if (!HAS_BULK_COPIES && i > 0 && pass.fetched_in == i) {
            await_copies();
            __syncthreads();
        }
        const Rows rows = job.bands[blockIdx.y].results[i];
        const int tiles = row_tiles(&pass, rows) * pass.column_tiles.value;
#pragma unroll 1
        for (int tile = warpgroup; tile < tiles; tile += CONVOLVE_THREADS / WARPGROUP) {
            int row_tile = tile;
            const int column_tile =
                pass.weights.outputs > 32 ? split_off(row_tile, pass.column_tiles) : 0;
            run(pass, tile_at(pass, rows, row_tile, column_tile * pass.tile_columns));
        }
        clear_borders(pass.out);
    });
    end_level(whole);
}
