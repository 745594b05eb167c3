// Finding a block's sample, and putting a band of its image in shared memory.
#pragma once

#include "cuda/staged/input_work.h"
#include "cuda/staged/packet.cuh"

struct OwnSample {
    Sample sample;
    const uint8_t *pixels;
    bool is_blank;
};

// The launch's first block also fills in the CurrentStep's step, and one thread for each image its
// sample.
DEVICE OwnSample take_sample(const InputWork &work, int image, bool records_sample) {
    static_assert(sizeof(Step) <= BLOCK_THREADS * sizeof(int));
    int cursor = *work.feed.cursor;
    const Step &step = work.feed.steps[cursor];
    bool is_blank = image >= step.count;
    Sample sample =
        work.feed.samples[static_cast<size_t>(cursor) * work.out.batch + (is_blank ? 0 : image)];
    if (records_sample) work.current.samples[image] = sample;
    if (blockIdx.x + blockIdx.y == 0 && threadIdx.x < sizeof(Step) / sizeof(int))
        reinterpret_cast<int *>(work.current.step)[threadIdx.x] =
            reinterpret_cast<const int *>(&step)[threadIdx.x];
    size_t image_bytes = shape_size(work.transform.shape);
    return {sample, work.pixels + sample.image * image_bytes, is_blank};
}

// The grid is images by bands.
struct Band {
    const float *tile; // [channels, rows, columns] of the network's input, with the padding's zeros
    const int *offsets; // in the tile, of each of a patch's values from its first
    int pixels;         // of the output
    size_t first_pixel; // in the batch
    int row_step;       // in the tile, from one row of the output to the next
};

// sample_input() for all channels of a pixel, which share the search for its source.
DEVICE void fill_pixel(const InputTransform &input, const OwnSample &own, bool is_read, int y,
                       int x, float *to, int plane) {
    const Shape shape = input.shape;
    Border border = sample_border(&input, &own.sample);
    int row = border_source(border, y - own.sample.shift_y, shape.height);
    int column = border_source(border, x - own.sample.shift_x, shape.width);
    bool is_zero = !is_read || sample_is_cut(&input, &own.sample, y, x),
         is_black = row < 0 || column < 0;
    if (own.sample.flip) column = shape.width - 1 - column;
    int from = is_black ? 0 : row * shape.width + column;
#pragma unroll 1
    for (int c = 0; c < shape.channels; c++, from += shape.height * shape.width) {
        float byte = is_black ? 0 : own.pixels[from];
        to[c * plane] = is_zero ? 0 : byte * input.scale[c] + input.offset[c];
    }
}

DEVICE Band load_band(const InputWork &work) {
    // A smaller image of whole packets is fetched first, with all its loads at once.
    constexpr int BYTES = BLOCK_THREADS * PACKET_BYTES;
    alignas(PACKET_BYTES) __shared__ uint8_t bytes[BYTES];
    __shared__ float tile[TILE_VALUES];
    __shared__ int offsets[MOST_TILED_PATCH];
    const Footprint &patch = work.patch;
    const Shape shape = work.transform.shape, out = work.out.shape, size = tile_shape(&work);
    int first_row = blockIdx.y * work.band_rows, tap = threadIdx.x;
    if (tap < work.out.padded) {
        int row = tap / patch.width, channel = row / patch.height;
        int offset = (channel * size.height + row % patch.height) * size.width + tap % patch.width;
        offsets[tap] = tap < out.channels ? offset : 0;
    }
    begin_kernel();
    OwnSample own = take_sample(work, blockIdx.x, blockIdx.y + threadIdx.x == 0);
    if (shape_size(shape) <= BYTES && shape_size(shape) % PACKET_BYTES == 0) {
        if (static_cast<int>(threadIdx.x) < shape_size(shape) / PACKET_BYTES)
            store_packet(bytes, threadIdx.x, load_packet(own.pixels, threadIdx.x));
        own.pixels = bytes;
        __syncthreads();
    }

    unsigned plane = size.height * size.width;
    for (unsigned at = threadIdx.x; at < plane; at += BLOCK_THREADS) {
        int y = first_row * patch.stride - patch.pad_top + at / size.width;
        int x = at % size.width - patch.pad_left;
        bool is_read = !own.is_blank && y >= 0 && y < shape.height && x >= 0 && x < shape.width;
        fill_pixel(work.transform, own, is_read, y, x, tile + at, plane);
    }
    __syncthreads();
    return {tile, offsets, min_int(work.band_rows, out.height - first_row) * out.width,
            (static_cast<size_t>(blockIdx.x) * out.height + first_row) * out.width,
            patch.stride * size.width};
}

// The first value of the patch under one of the band's pixels.
DEVICE const float *patch_at(const InputWork &work, const Band &band, unsigned pixel) {
    unsigned width = work.out.shape.width;
    return band.tile + pixel / width * band.row_step + pixel % width * work.patch.stride;
}

template <typename Work>
static cudaError_t launch_on_bands(const Lane *lane, void (*kernel)(Work), const InputWork &input,
                                   const Work &work) {
    return launch(lane, kernel, input.out.batch, divide_up(input.out.shape.height, input.band_rows),
                  work);
}
