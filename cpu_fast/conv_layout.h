// A convolution's methods, its tables of offsets and the layouts of its weights.
//
// The weights are [kernel][outputs][kernel][inputs]: for one kernel row and one output, a run of
// floats that lines up with a run of the input image. A thin convolution's runs would be shorter
// than a vector, so its weights are kept as `flipped` alone.
#pragma once

#include "cpu_fast/node.h"

typedef enum { SPARSE_NEVER, SPARSE_IF_IT_PAYS, SPARSE_ALWAYS } Sparsity;

typedef struct {
    Node node;
    int inputs, outputs; // channels, padded
    bool thin;           // reads the pictures themselves, whose channels are not padded
    bool pooled;         // its backward pass goes by the windows of a 2x2 max-pool
    Sparsity sparse_forward, sparse_backward;
    int tile;          // the side of Winograd's tiles of outputs, or 0 for the direct product
    double dense_cost; // of that method, against the direct product
    int height, width; // the outputs that some later layer reads
    int least_images;  // that make good use of the weights, once those are in the cache
    int chunk;         // images done at once
    int band;          // output pixels whose inputs stay in the cache for the weights' gradient
    int tile_block;    // tiles that Winograd does at once
    Grid result;       // in whole tiles, with a border for what the sparse forward pass spills
    Grid gradient;     // the result's; in whole tiles if Winograd may read it
    Shape listed;      // the output pixels that `gradient` stands for, and that have a patch
    float *flipped;    // [kernel][inputs][kernel][outputs], rows and columns reversed
    Planes filters[2]; // Winograd's, forward and backward

    // Offsets from a chunk's first image.
    int *taps;              // of each row of `flipped` within a patch
    int *patches, *results; // by output pixel: its patch in the input, its place in `result`
    int *sources, *targets; // by input pixel: its place, the patch in `result` that it reaches
    int *windows;           // by window: its first patch
    int *window_rows;       // by output pixel: its window in `gradient`
    int *tile_inputs, *tile_results, *tile_gradients;
    uint8_t *tile_cuts; // by tile: which of its sides lie past the results
} Conv;

// The images that a method takes at once. Their results, or the results' gradient, are in
// SCRATCH_LINEAR.
typedef struct {
    const Conv *conv;
    const ImageGroup *group;
    int count;
    float *in, *linear;
    float *in_gradient, *weight_gradient; // NULL if it is not needed
    bool opens_part;                      // `weight_gradient` has nothing yet
} ConvChunk;

static inline int gradient_pixels(const ConvChunk *chunk) {
    Shape shape = chunk->conv->gradient.shape;
    return chunk->count * shape.height * shape.width;
}

static inline int listed_pixels(const ConvChunk *chunk) {
    return chunk->count * chunk->conv->listed.height * chunk->conv->listed.width;
}

// For a method that adds to it.
static inline void start_input_gradient(const ConvChunk *chunk) {
    const Node *node = &chunk->conv->node;
    if (chunk->in_gradient && !node->accumulates)
        clear(chunk->in_gradient, (size_t)chunk->count * node->in->grid.image);
}

// What a reader needs of a map: its size with the border, which may be too large for an int.
typedef struct {
    double height, width;
    int pixel, top, left;
} Footprint;

Footprint conv_footprint(const Conv *conv);
double conv_largest_buffer(const Conv *conv); // in floats

void conv_lay_out(Conv *conv, Reservation *memory);

// For each image of a chunk and each of height x width places `step` pixels apart, its offset.
int *conv_table(Reservation *memory, const Conv *conv, int height, int width, const Grid *grid,
                int start, int step);

static inline int weight_place(const Conv *conv, int output, int input, int y, int x) {
    return ((y * conv->outputs + output) * conv->node.layer->kernel + x) * conv->inputs + input;
}

void conv_transfer(const Conv *conv, const Transfer *transfer);
void conv_flip(const Conv *conv, const Engine *engine, Range outputs, Range inputs);
