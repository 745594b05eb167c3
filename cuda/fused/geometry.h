// From a layer's product (a Problem) and a way to cut it up (a Tiling) to every size and offset in
// its KernelJob. The host calls these functions for the general kernels. A specialised kernel calls
// them itself, on constants, and the compiler folds the results into its code.
#pragma once

#include "cuda/fused/job.h"

typedef enum { FORWARD, INPUT_GRADIENT, WEIGHT_GRADIENT } ProductKind;

typedef enum { PLAIN, SPARSE, WINOGRAD, METHODS } Method; // see methods.h

enum {
    BF16 = 1,
    BIAS = 2,
    POOL = 4,
    RELU = 8,
    DROPOUT = 16,
    GATED = 32,      // the input's gradient is to be cleared by the routes of the stage before
    FEEDS_HEAD = 64, // the next kernel can add up parts at no cost
};

// All ints, so that two can be compared as memory. Channels include their padding.
typedef struct {
    ProductKind kind;
    int flags, batch;
    int in_height, in_width, in_channels;
    int height, width, channels; // of the sums, less any row or column that a pool leaves out
    int true_channels;
    int kernel_rows, kernel_columns, pad_top, pad_left;
} Problem;

typedef struct {
    int warp_rows, warp_columns;   // a warp's share of the sums
    int warps_m, warps_n, warps_k; // a block's warps
    int images, rows, columns;     // a tile of pixels
    int chunk_units;               // of the channels that come through shared memory at once
    int parts;                     // blocks that share K
    Method method;
} Tiling;

HOST_DEVICE int number_bytes(const Problem *problem) {
    return problem->flags & BF16 ? 2 : 4;
}

HOST_DEVICE int unit_numbers(const Problem *problem) {
    return UNIT_BYTES / number_bytes(problem);
}

HOST_DEVICE int tiling_threads(const Tiling *tiling) {
    return WARP * tiling->warps_m * tiling->warps_n * tiling->warps_k;
}

// Whether a warp's sums go from its registers straight to the epilogue or the gate (results.cuh).
HOST_DEVICE bool is_direct(const Problem *p, const Tiling *t) {
    bool splits_pool = p->kind == FORWARD && p->flags & POOL && t->warp_rows % 32;
    return p->flags & BF16 && p->kind != WEIGHT_GRADIENT && t->warps_k == 1 && !splits_pool;
}

// Such a product's rows are whole pool windows, even those that overhang the image.
HOST_DEVICE bool is_by_pool(const Problem *p, const Tiling *t) {
    return is_direct(p, t) && p->kind == FORWARD && p->flags & POOL;
}

HOST_DEVICE void size_tensor(PaddedTensor *tensor, int images, int height, int width,
                             int channels) {
    tensor->images = images;
    tensor->height = height;
    tensor->width = width;
    tensor->channels = channels;
}

HOST_DEVICE void size_input(PaddedTensor *tensor, const Problem *p) {
    size_tensor(tensor, p->batch, p->in_height, p->in_width, p->in_channels);
}

HOST_DEVICE void size_output(PaddedTensor *tensor, const Problem *p) {
    int scale = p->flags & POOL ? 2 : 1;
    size_tensor(tensor, p->batch, divide_up(p->height, scale), divide_up(p->width, scale),
                p->channels);
}

HOST_DEVICE int dense_tiles(const Problem *p) { // of dense_update.cu
    return divide_up(p->channels, DENSE_TILE) * divide_up(p->in_channels, DENSE_TILE);
}

// Rounded up, and at most 5: a warp's worth.
HOST_DEVICE int lane_bits_for(int count) {
    return (count > 1) + (count > 2) + (count > 4) + (count > 8) + (count > 16);
}

HOST_DEVICE void share_box(SharedBox *box, int images, int rows, int columns, int threads) {
    box->source_rows = divisor(rows);
    box->source_columns = divisor(columns);
    box->source_pixels = images * rows * columns;
    // Eight threads read a cache line. More share a pixel only if they would otherwise be idle.
    int wanted = max_int(8, threads / box->source_pixels);
    box->lane_bits = lane_bits_for(box->pooled ? box->units : min_int(box->units, wanted));
    box->line_threads = divisor(min_int(columns << box->lane_bits, threads));
    box->lines = images * rows;
    box->lines_at_once = threads / box->line_threads.value;
}

// How many pooled rows lie under `extent` rows that begin `before` above a tile's first.
HOST_DEVICE int pooled_extent(int extent, int before, int tile_extent, int tile_count) {
    int starts_odd = tile_count > 1 && tile_extent % 2 ? 1 : before & 1;
    return (starts_odd + extent + 1) / 2;
}

// A tile's pixels and a halo of kernel - 1. The pitches put any eight consecutive pixels of the
// tile in different banks, even across the end of a row or an image; or, `by_pool`, the corners of
// any four consecutive pool windows. Returns the size in bytes.
HOST_DEVICE int lay_out_box(SharedBox *box, const Tiles *tiles, int kernel_rows, int kernel_columns,
                            int units, int threads, bool by_pool) {
    int rows = tiles->rows.value + kernel_rows - 1;
    int columns = tiles->columns.value + kernel_columns - 1;
    int pixel = units | 1;
    int row = columns * pixel + (-(kernel_columns - 1) * pixel & 7);
    int image = rows * row + (-(kernel_rows - 1) * row & 7);
    if (by_pool) {
        int across = divide_up(tiles->columns.value, 2), down = divide_up(tiles->rows.value, 2);
        row = columns * pixel + ((across - columns) * pixel & 3);
        image = rows * row + ((2 * down * across * pixel - rows * row) & 7);
    }
    box->rows = rows;
    box->columns = columns;
    box->units = units;
    box->pixel_pitch = pixel * UNIT_BYTES;
    box->row_pitch = row * UNIT_BYTES;
    box->image_pitch = image * UNIT_BYTES;
    if (box->pooled) {
        rows = pooled_extent(rows, box->top, tiles->rows.value, tiles->down);
        columns = pooled_extent(columns, box->left, tiles->columns.value, tiles->across);
    }
    share_box(box, tiles->images, rows, columns, threads);
    return tiles->images * box->image_pitch;
}

HOST_DEVICE void place_box(SharedBox *box, bool pooled, int top, int left) {
    box->pooled = pooled;
    box->top = top;
    box->left = left;
}

HOST_DEVICE Tiles cut_tiles(const Tiling *t, int batch, int height, int width) {
    int down = divide_up(height, t->rows), across = divide_up(width, t->columns);
    Tiles tiles = {t->images,
                   divisor(t->rows),
                   divisor(t->columns),
                   t->images * t->rows * t->columns,
                   down,
                   across,
                   divide_up(batch, t->images) * down * across};
    return tiles;
}

// Shared memory is: the table, the extras, then two buffers of A and B, or the sums in their place.
HOST_DEVICE void lay_out_block(BlockProduct *block, const Problem *p, const Tiling *t, int k_steps,
                               int chunks, int table_entries, int extra_bytes, int a_bytes,
                               int b_bytes) {
    block->threads = tiling_threads(t);
    block->warps_m = divisor(t->warps_m);
    block->warps_n = divisor(t->warps_n);
    block->warps_k = t->warps_k;
    block->k_steps = k_steps;
    block->k_steps_per_warp = divide_up(k_steps, t->warps_k);
    block->chunks = chunks;
    block->chunks_per_block = divide_up(chunks, t->parts);
    block->parts = divide_up(chunks, block->chunks_per_block);
    block->table_at = 0;
    block->extra_at = round_up(4 * table_entries, UNIT_BYTES);
    block->a_at = block->sums_at = round_up(block->extra_at + extra_bytes, 128);
    block->b_at = block->a_at + a_bytes;
    block->buffer_bytes = block->chunks_per_block > 1 ? a_bytes + b_bytes : 0;
    block->sums_pitch = 4 * (t->warps_n * t->warp_columns + unit_numbers(p));
    block->sums_slice = t->warps_m * t->warp_rows * block->sums_pitch;
    block->shared_bytes =
        block->a_at + max_int(a_bytes + b_bytes + block->buffer_bytes,
                              is_direct(p, t) ? 0 : t->warps_k * block->sums_slice);
}

// Forward, the weights lie as [n][tap][chunk of c]; backward, as [tap][chunk of n][c]. A tap of
// zeros follows if the last k-step would otherwise be half empty. Returns the size in bytes.
HOST_DEVICE int lay_out_weights(ProductJob *job, const Problem *p, const Tiling *t) {
    SharedBox *box = &job->weights;
    bool forward = p->kind == FORWARD;
    int taps = job->taps + (p->flags & BF16 ? job->taps * t->chunk_units % 2 : 0);
    int outputs = forward ? job->tile_channels : t->chunk_units * unit_numbers(p);
    size_tensor(&box->source, p->channels, 1, job->taps, p->in_channels);
    place_box(box, false, 0, 0);
    box->units = forward ? t->chunk_units : job->tile_channels / unit_numbers(p);
    box->image_pitch = ((forward ? taps * box->units : box->units) | 1) * UNIT_BYTES;
    box->row_pitch = 0;
    box->pixel_pitch = forward ? box->units * UNIT_BYTES : outputs * box->image_pitch;
    share_box(box, outputs, 1, taps, tiling_threads(t));
    return (forward ? 1 : taps) * outputs * box->image_pitch;
}

HOST_DEVICE void size_epilogue(Epilogue *epilogue, const Problem *p) {
    size_output(&epilogue->out, p);
    epilogue->has_bias = p->flags & BIAS;
    epilogue->pool = p->flags & POOL;
    epilogue->relu = p->flags & RELU;
    epilogue->dropout = p->flags & DROPOUT;
    epilogue->height = p->height;
    epilogue->width = p->width;
    epilogue->true_channels = p->true_channels;
}

// A product's tiles and results. Returns the size of its extras in bytes.
HOST_DEVICE int shape_results(ProductJob *job, const Problem *p, const Tiling *t) {
    bool forward = p->kind == FORWARD, pool = p->flags & POOL;
    job->taps = p->kernel_rows * p->kernel_columns;
    job->kernel_columns = divisor(p->kernel_columns);
    job->chunk_units = divisor(t->chunk_units);
    job->tile_channels = t->warps_n * t->warp_columns;

    int scale = forward && pool ? 2 : 1;
    job->out_rows = divisor(divide_up(t->rows, scale));
    job->out_columns = divisor(divide_up(t->columns, scale));
    job->out_quads = divisor(job->tile_channels / 4);
    job->out_items =
        t->images * job->out_rows.value * job->out_columns.value * job->out_quads.value;
    job->direct = is_direct(p, t);

    int extra_bytes;
    if (forward) {
        job->tiles = cut_tiles(t, p->batch, p->height, p->width);
        size_input(&job->input.source, p);
        place_box(&job->input, false, p->pad_top, p->pad_left);
        size_epilogue(&job->epilogue, p);
        extra_bytes = 4 * job->tile_channels + 8 * t->images;
    } else {
        job->tiles = cut_tiles(t, p->batch, p->in_height, p->in_width);
        size_output(&job->input.source, p);
        place_box(&job->input, pool, p->kernel_rows - 1 - p->pad_top,
                  p->kernel_columns - 1 - p->pad_left);
        size_input(&job->gate.gradient, p);
        job->gate.gated = p->flags & GATED;
        int items = job->direct ? t->warps_m * t->warp_rows * job->out_quads.value : job->out_items;
        extra_bytes = job->gate.gated ? 4 * items : 0;
    }
    return extra_bytes;
}

HOST_DEVICE void shape_product(ProductJob *job, const Problem *p, const Tiling *t) {
    int extra_bytes = shape_results(job, p, t);
    int a_bytes = lay_out_box(&job->input, &job->tiles, p->kernel_rows, p->kernel_columns,
                              t->chunk_units, tiling_threads(t), is_by_pool(p, t));
    int b_bytes = lay_out_weights(job, p, t);
    int k_step_units = p->flags & BF16 ? 2 : 1;
    int k_steps = divide_up(job->taps * t->chunk_units, k_step_units);
    int chunks = divide_up(job->input.source.channels / unit_numbers(p), t->chunk_units);
    lay_out_block(&job->block, p, t, k_steps, chunks, (k_steps + 1) * k_step_units, extra_bytes,
                  a_bytes, b_bytes);
}

// A weight gradient's shares and its input box. Returns the box's size in bytes.
HOST_DEVICE int shape_shares(GradientJob *job, const Problem *p, const Tiling *t) {
    int unit = unit_numbers(p), threads = tiling_threads(t);
    int columns = t->warps_n * t->warp_columns;
    job->taps = p->kernel_rows * p->kernel_columns;
    job->kernel_columns = divisor(p->kernel_columns);
    job->chunk_units = divisor(t->chunk_units);
    job->out_quads = divisor(columns / 4);
    job->column_blocks = divide_up(job->taps * t->chunk_units * unit, columns);
    job->has_bias = p->flags & BIAS;
    job->tiles = cut_tiles(t, p->batch, p->height, p->width);
    size_output(&job->gradient.source, p);
    size_input(&job->input.source, p);
    place_box(&job->input, false, p->pad_top, p->pad_left);
    return lay_out_box(&job->input, &job->tiles, p->kernel_rows, p->kernel_columns, t->chunk_units,
                       threads, false);
}

HOST_DEVICE void shape_gradient(GradientJob *job, const Problem *p, const Tiling *t) {
    int b_bytes = shape_shares(job, p, t), threads = tiling_threads(t);
    job->bias_quads = threads;
    place_box(&job->gradient, p->flags & POOL, 0, 0);
    lay_out_box(&job->gradient, &job->tiles, 1, 1, t->warps_m * t->warp_rows / unit_numbers(p),
                threads, false);
    int k_step_pixels = p->flags & BF16 ? 16 : 4,
        k_steps = divide_up(job->tiles.pixels, k_step_pixels);
    lay_out_block(&job->block, p, t, k_steps, job->tiles.count, (k_steps + 1) * k_step_pixels,
                  job->has_bias ? 16 * threads : 0,
                  k_steps * k_step_pixels * job->gradient.pixel_pitch, b_bytes);
}
