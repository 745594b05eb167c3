// Lists of a chunk's non-zero inputs, or of its results' non-zero gradients.
#pragma once

#include "cpu_fast/conv_layout.h"
#include "cpu_fast/lists.h"

// Lists by pixel get room from SCRATCH_ROW_STARTS on, and those by output from
// SCRATCH_COLUMN_STARTS.
void input_lists_reserve(Conv *conv, Reservation *memory);
void gradient_lists_reserve(Conv *conv, Reservation *memory);

// For a `pooled` convolution, in place of taking the gradient back through the tail. The chunk
// starts at the group's `image`.
void gather_pooled_gradient(const ConvChunk *chunk, int image);

static inline int input_pixels(const ConvChunk *chunk) {
    Shape in = chunk->conv->node.layer->in;
    return chunk->count * in.height * in.width;
}

// These have a row for each of input_pixels or listed_pixels. Indices count from `channels.first`.
void list_inputs(const ConvChunk *chunk, Range channels, const Lists *by_pixel);
void list_gradient(const ConvChunk *chunk, Range channels, const Lists *by_pixel);

// An index is a patch's offset. `band` is of gradient_pixels. A `pooled` convolution needs no
// `by_pixel`.
void list_gradient_by_output(const ConvChunk *chunk, const Lists *by_pixel, Range band,
                             const Lists *by_output);
