// What the host tells a kernel. Every kernel takes one KernelJob, by value.
//
// Tensors are channels-last, [images, height, width, channels], of the precision's own type (float
// or bf16), with the channels padded by zeros to whole units of 16 bytes. Weights are tensors too:
// [outputs, 1, taps, channels]. A dense layer is a convolution with one tap over 1x1 images.
#pragma once

#include "model/sample.h"
#include "model/update.h"

enum {
    UNIT_BYTES = 16,
    WARP = 32,
    WARPGROUP = 4 * WARP, // the threads that make one product together (warpgroup.cuh)
    TILE_ROWS = 64,       // of that product
    OCTET = 8,            // the bf16 numbers of a unit
    BLOCK_BYTES = OCTET * UNIT_BYTES,
    SWIZZLE_PERIOD = 8 * BLOCK_BYTES,
    MAX_THREADS = 512,
    HEAD_MAX_CLASSES = WARP,
    UPDATE_MAX_TENSORS = 8,
    UPDATE_IN_FLIGHT = 8, // loads, for each thread
    UPDATE_THREADS = 256,
    GATHER_THREADS = 256,
    DENSE_THREADS = 256,
    DENSE_TILE = 64,
    DENSE_MAX_LAYERS = 4, // to a launch
    DENSE_HEADER_BYTES = SWIZZLE_PERIOD,
    DENSE_SUMS_PITCH = 4 * (DENSE_TILE + 8),
};

// Division by multiplication; exact while dividend * value < 2^31.
typedef struct {
    int value;
    uint32_t reciprocal; // 2^31 / value, rounded up
} Divisor;

HOST_DEVICE Divisor divisor(int value) {
    Divisor result = {value, (uint32_t)((0x80000000u + (uint32_t)value - 1) / (uint32_t)value)};
    return result;
}

typedef struct {
    void *values;
    int images, height, width, channels;
} PaddedTensor;

// A route is a byte for each output of a stage, and says where that output's gradient goes:
// nowhere (0), or to place p of its pool window (ROUTE_FIRST >> p; without a pool, p is 0).
enum { ROUTE_FIRST = 0x80 };

// A box of a tensor, to be copied to shared memory with zeros where it overhangs.
typedef struct {
    PaddedTensor source;
    bool pooled; // `source` is a pooled gradient, to be spread out by `routes` on the way in
    const uint8_t *routes;
    int top, left; // how far the box begins above and to the left of its tile
    int rows, columns, units;
    int image_pitch, row_pitch, pixel_pitch; // bytes in shared memory
    Divisor source_rows, source_columns;     // of `source`: fewer than the box's, if pooled
    int source_pixels;
    int lane_bits;        // 2^lane_bits threads share a pixel,
    Divisor line_threads; // and this many a line: one row of one image
    int lines, lines_at_once;
} SharedBox;

// How a layer's output pixels are cut into boxes of images x rows x columns.
typedef struct {
    int images;
    Divisor rows, columns;
    int pixels; // in one tile
    int down, across, count;
} Tiles;

// A block's product, M x K by K x N: how the warps share it, and where it lies in shared memory.
typedef struct {
    int threads, shared_bytes;
    Divisor warps_m, warps_n;
    int warps_k;
    int k_steps;          // in one chunk; a k-step is as much of K as the arithmetic takes at once
    int k_steps_per_warp; //
    int chunks_per_block; // K comes through shared memory a chunk at a time,
    int chunks, parts;    // and `parts` blocks, along z, share the chunks
    int table_at, extra_at; // byte offsets: where each k lies in the box; biases, keys or routes
    int a_at, b_at;         // the operands of the even chunks;
    int buffer_bytes;       // those of the odd ones lie this much further on
    int sums_at, sums_pitch, sums_slice; // fp32 [warps_k, M, N], over the spent operands
} BlockProduct;

// What follows a stage's sums: bias, 2x2 max-pool, ReLU, dropout. Each may be absent.
typedef struct {
    PaddedTensor out;
    uint8_t *routes;
    const float *bias;
    bool has_bias, pool, relu, dropout;
    int height, width;    // before the pool
    const uint64_t *keys; // dropout's, one an image
    uint32_t drop_threshold;
    float keep_scale;
    int true_channels; // without the padding, as dropout numbers its elements
} Epilogue;

// Where the gradient of a stage's output is left. It is scaled on the way in, and cleared by
// `routes` if gated. A pooled stage is not: those who read its gradient apply its routes.
typedef struct {
    PaddedTensor gradient;
    bool gated;
    const uint8_t *routes;
    float scale;
} Gate;

// A stage's values before its epilogue: a tensor, or fp32 parts [part_count, ...tensor] to be
// added.
typedef struct {
    PaddedTensor tensor;
    int part_count; // 0 for a plain tensor
} Source;

// Winograd's operands in shared memory: [position][unit of c][window] and [position][n][c].
typedef struct {
    Divisor rows, columns, windows; // a tile's 2x2 windows
    int input_at, unit_pitch;
    int weights_at, output_pitch;
} Transformed;

// The forward and the input-gradient products: M is pixels, K taps x channels, N channels.
typedef struct {
    BlockProduct block;
    Tiles tiles;
    SharedBox input, weights;
    Divisor kernel_columns, chunk_units;
    int taps;
    bool weights_settled, input_settled; // forward: the level before does not write them
    int tile_channels;
    Divisor out_rows, out_columns, out_quads; // of one tile's result; a quad is four channels
    int out_items;
    bool direct;       // each warp has whole sums, and finishes them in its registers
    Epilogue epilogue; // forward
    float *parts; // forward, when blocks share K: their sums go here, and the epilogue is left to
                  // others
    Gate gate;    // input gradient
    Transformed transformed;
} ProductJob;

// A stage's fp32 weights then biases, the optimiser's state for them, and the bf16 copy or NULL.
typedef struct {
    float *master, *slots[2];
    void *rounded;
    int weight_count, count;
} Parameters;

// What an update needs of a Step, in one 16-byte load.
typedef struct {
    int learns; // 0: the group keeps its bits in this step
    GroupRate rate;
} GroupStep;

// The weight gradient: M is output channels, K pixels, N taps x input channels.
typedef struct {
    BlockProduct block;
    Tiles tiles;
    SharedBox gradient, input;
    Divisor kernel_columns, chunk_units, out_quads;
    int taps;
    int column_blocks; // blocks that share one chunk of input channels
    bool has_bias;
    int bias_quads; // that the block's threads leave in shared memory, to be added by output
    Parameters parameters;
    float *parts; // [block.parts, parameters.count], if there is more than one
    Optimizer optimizer;
    const GroupStep *step;
} GradientJob;

typedef struct {
    PaddedTensor input, gradient;
    Parameters parameters;
    Optimizer optimizer;
    const GroupStep *step;
    bool settled; // the level before does not write `gradient`
    Divisor output_tiles;
} DenseUpdate;

typedef struct {
    int count, first_blocks[DENSE_MAX_LAYERS];
    DenseUpdate layers[DENSE_MAX_LAYERS];
} DenseUpdateJob;

// After the header come both operands for the whole batch, or the sums in their place.
HOST_DEVICE int dense_shared_bytes(int batch) {
    return DENSE_HEADER_BYTES +
           max_int(4 * DENSE_TILE * round_up(batch, 16), DENSE_TILE * DENSE_SUMS_PITCH);
}

typedef struct {
    Parameters parameters;
    const float *parts;
    int part_count;
    int lane_bits; // 2^lane_bits threads share a quad's parts
    int first_block;
} UpdateTensor;

// Adds the parts of one group's weight gradients and updates the parameters.
typedef struct {
    UpdateTensor tensors[UPDATE_MAX_TENSORS];
    int tensor_count;
    Optimizer optimizer;
    const GroupStep *step;
} UpdateJob;

// What a step reads at fixed addresses. There are two, so that one fills while the other is used.
typedef struct {
    GroupStep groups[MAX_GROUPS];
    int count;        // of images
    int first_sample; // in the span
} StepHeader;

typedef struct {
    StepHeader *header;
    int32_t *labels; // [batch]
    uint64_t *keys;  // [dropout layers, batch]
    PaddedTensor input;
} StepInputs;

// How the first layer wants its input.
typedef enum {
    INPUT_PIXELS, // channels-last
    INPUT_FLAT,   // one pixel, of channel, row, column order
    INPUT_FOLDED, // each pixel holds the channels of `fold` neighbours along its row
} InputLayout;

typedef struct {
    StepInputs to;
    InputTransform transform;
    InputLayout layout;
    int fold, fold_left;        // 1 and 0 if not folded
    Tiles tiles;                // of one image; a block takes one
    Divisor channels;           // of the stored images
    Divisor box_columns, units; // of a tile with the neighbours that it folds in; of a pixel
    const uint8_t *pixels;
    const Step *steps;     // the span's,
    const Sample *samples; //
    const int *cursor;     // of which this is step *cursor + ahead
    int ahead;
    const int *dropout_layers;
    int dropout_count, group_count;
} GatherJob;

// The loss and its gradient; with `weights`, the last dense layer as well, both ways.
typedef struct {
    Source source;
    Epilogue epilogue; // of the stage before, if `source` is in parts
    const void *weights;
    const float *bias;
    bool weights_settled;
    int classes;
    float smoothing;
    int class_pixels; // without `weights`: the height x width that the logits are spread over
    const StepHeader *header;
    const int32_t *labels;
    float *losses; // [the span's samples], when training
    float *logits; // [the span's samples, classes], when not
    Gate logits_gate, input_gate;
} HeadJob;

// An epilogue without a product before it, and its gradient.
typedef struct {
    Source source;
    Epilogue epilogue;
    const void *gradient; // of epilogue.out
    Gate gate;
} PointwiseJob;

typedef struct {
    int *cursor;
    int step_count, batch;
    const Step *steps;          // the span's
    const float *sample_losses; // [the span's samples]
    float *losses;              // [the span's steps]
} AdvanceJob;

// Kernels run in one chain of levels. A level's first kernel waits for all of the level before;
// the others start once it has stopped waiting, and run beside it. See overlap.cuh.
typedef enum {
    ORDER_SERIAL,       // the stream keeps the order
    ORDER_LEADS,        // lets the next kernel start at once,
    ORDER_LEADS_LATE,   // or when its own arithmetic is done
    ORDER_LEADS_EARLY,  // or even before it has waited
    ORDER_FOLLOWS,      //
    ORDER_FOLLOWS_LATE, //
} Order;

typedef enum {
    PHASE_PREPARED,
    PHASE_BEGUN,
    PHASE_FETCHED, // the first chunk
    PHASE_MULTIPLIED,
    PHASE_ENDED,
    PHASES
} KernelPhase;

typedef struct {
    uint32_t nanoseconds[PHASES], multiprocessor;
} Timeline;

// A product is launched as one row of blocks, which may end in spare ones.
typedef struct {
    int x, y, z;
} Grid;

typedef struct {
    Timeline *timeline; // for each block; only the tuner asks
    Order order;
    bool plain_copies; // no cp.async
    int linger_cycles;
    Grid grid; // a product's
    union {
        ProductJob product;
        GradientJob gradient;
        DenseUpdateJob dense;
        UpdateJob update;
        GatherJob gather;
        HeadJob head;
        PointwiseJob pointwise;
        AdvanceJob advance;
    };
} KernelJob;
