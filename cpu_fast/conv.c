#include "cpu_fast/conv.h"

#include "cpu_fast/conv_direct.h"
#include "cpu_fast/conv_lists.h"
#include "cpu_fast/conv_sparse.h"
#include "cpu_fast/tail.h"
#include "cpu_fast/winograd.h"

static bool makes_zeros(const TailPass *tail) {
    return tail->activation == ACTIVATION_RELU || tail->has_dropout;
}

// A ReLU behind batchnorm leaves about half, which is too many to beat Winograd's method.
static Sparsity forward_sparsity(const Conv *conv, const Node *source) {
    if (conv->node.layer->stride > 1 || !makes_zeros(&source->tail)) return SPARSE_NEVER;
    if (conv->tile && source->kind == NODE_NORM && !source->tail.has_dropout) return SPARSE_NEVER;
    return SPARSE_IF_IT_PAYS;
}

// A max-pool leaves one gradient in a window. With no other zeros, that may be too many as well.
static Sparsity backward_sparsity(const Conv *conv) {
    const TailPass *tail = &conv->node.tail;
    if (tail->pooling != POOLING_MAX || tail->stride == 1)
        return makes_zeros(tail) ? SPARSE_IF_IT_PAYS : SPARSE_NEVER;
    if (!conv->tile || tail->stride > 2) return SPARSE_ALWAYS;
    return makes_zeros(tail) ? SPARSE_ALWAYS : SPARSE_NEVER;
}

// A thin convolution needs every window whole.
static bool goes_by_windows(const Conv *conv) {
    const TailPass *tail = &conv->node.tail;
    if (tail->pooling != POOLING_MAX || tail->kernel != 2 || tail->stride != 2) return false;
    if (tail_keeps_slopes(tail) || conv->node.addend) return false;
    if (!conv->thin) return conv->sparse_backward == SPARSE_ALWAYS;
    return tail->in_height == 2 * tail->out_height && tail->in_width == 2 * tail->out_width;
}

void conv_choose(Conv *conv, const Node *source, const Engine *engine) {
    const Layer *layer = conv->node.layer;
    const TailPass *tail = &conv->node.tail;
    conv->thin = source->kind == NODE_PICTURE;
    conv->inputs = round_up(layer->in.channels, conv->thin ? 1 : engine->kernels->lanes);
    conv->outputs = tail->pixel;
    conv->height = tail->in_height;
    conv->width = tail->in_width;
    conv->dense_cost = 1;
    conv->least_images = 1;
    if (!conv->thin) {
        if (layer->kernel == 3 && layer->stride == 1) winograd_choose(conv, engine);
        conv->sparse_forward = forward_sparsity(conv, source);
        conv->sparse_backward = backward_sparsity(conv);
    }
    conv->pooled = goes_by_windows(conv);
}

const char *conv_methods(const Conv *conv, bool backward) {
    static const char *const BY_TILE[][2] = {
        [0] = {"direct", "direct or sparse"},
        [2] = {"Winograd 2x2", "Winograd 2x2 or sparse"},
        [4] = {"Winograd 4x4", "Winograd 4x4 or sparse"},
    };
    Sparsity sparsity = backward ? conv->sparse_backward : conv->sparse_forward;
    if (sparsity == SPARSE_ALWAYS) return "sparse";
    return BY_TILE[conv->tile][sparsity == SPARSE_IF_IT_PAYS];
}

void conv_reserve(Conv *conv, const Engine *engine, Reservation *memory) {
    conv_lay_out(conv, memory);
    sparse_reserve(conv, memory);
    if (conv->tile) winograd_reserve(conv, engine, memory);
    tail_reserve(&conv->node, engine, memory);
}

int conv_repack_tasks(const Conv *conv) {
    if (conv->thin) return 0;
    return divide_up(conv->outputs, REPACK_SIDE) * divide_up(conv->inputs, REPACK_SIDE);
}

static Range repack_channels(int block, int channels) {
    return (Range){block * REPACK_SIDE, min_int(REPACK_SIDE, channels - block * REPACK_SIDE)};
}

void conv_repack(const Conv *conv, const Engine *engine, int task) {
    int across = divide_up(conv->inputs, REPACK_SIDE);
    Range outputs = repack_channels(task / across, conv->outputs);
    Range inputs = repack_channels(task % across, conv->inputs);
    if (conv->flipped) conv_flip(conv, engine, outputs, inputs);
    if (conv->tile) winograd_repack(conv, engine, outputs, inputs);
}

// The first of equal chunks, from the group's `image` on.
static ConvChunk next_chunk(const Conv *conv, const ImageGroup *group, int image) {
    int left = group->count - image;
    return (ConvChunk){conv, group, .count = divide_up(left, divide_up(left, conv->chunk)),
                       .in = image_values(group, conv->node.in, image),
                       .linear = group->worker->scratch[SCRATCH_LINEAR]};
}

// The gradients are NULL in the forward pass, and not both in the backward.
static void run_pooled(const Conv *conv, const ImageGroup *group, float *weight_gradient,
                       float *bias_gradient) {
    const Node *node = &conv->node;
    int side = node->layer->kernel + node->layer->stride;
    PooledConv pooled = {.down = node->layer->stride * node->in->grid.row,
                         .across = node->layer->stride * node->in->grid.pixel,
                         .taps = conv->taps,
                         .tap_count = node->weights.rows,
                         .window_rows = side,
                         .window_floats = side * node->in->grid.pixel,
                         .row = node->in->grid.row,
                         .weights = node_weights(node, group->engine)};
    pooled.weight_gradient = weight_gradient;
    pooled.bias_gradient = bias_gradient;
    for (int image = 0; image < group->count; image++) {
        TailImage found = tail_find_image(node, group, image);
        pooled.picture = image_values(group, node->in, image);
        if (weight_gradient || bias_gradient)
            group->kernels->pooled_backward(&pooled, &node->tail, &found);
        else
            group->kernels->pooled_forward(&pooled, &node->tail, &found);
    }
}

void conv_node_forward(const Conv *conv, const ImageGroup *group) {
    if (conv->pooled && conv->thin) {
        run_pooled(conv, group, NULL, NULL);
        return;
    }
    const Grid *result = &conv->result;
    for (int image = 0; image < group->count;) {
        ConvChunk chunk = next_chunk(conv, group, image);
        if (!sparse_forward(&chunk)) (conv->tile ? winograd_forward : direct_forward)(&chunk);
        for (int i = 0; i < chunk.count; i++, image++) {
            TailInput in = {chunk.linear + i * result->image + result->origin, .row = result->row};
            tail_forward_image(&conv->node, group, image, in);
        }
    }
}

// Takes a chunk's gradient back through the tail, as a matrix [pixels][outputs].
static void gather_gradient(const ConvChunk *chunk, int image) {
    const Conv *conv = chunk->conv;
    const Grid *grid = &conv->gradient;
    int used = conv->width * grid->pixel, used_rows = conv->height * grid->row;
    for (int i = 0; i < chunk->count; i++) {
        float *gradient = chunk->linear + i * grid->image;
        tail_backward_image(&conv->node, chunk->group, image + i,
                            (TailInput){gradient, .row = grid->row});
        for (int y = 0; used < grid->row && y < conv->height; y++) // what fills the last tiles
            clear(gradient + y * grid->row + used, grid->row - used);
        clear(gradient + used_rows, grid->image - used_rows);
    }
}

void conv_node_backward(const Conv *conv, const ImageGroup *group) {
    const Node *node = &conv->node;
    const Engine *engine = group->engine;
    float *sums = group->part->gradient;
    float *weight_gradient = learns_weights(node, engine) ? sums + node->weights.offset : NULL;
    float *bias_gradient = learns_bias(node, engine) ? sums + node->bias : NULL;
    if (group->opens_part && bias_gradient) clear(bias_gradient, conv->outputs);
    if (conv->pooled && conv->thin) {
        if (group->opens_part && weight_gradient) clear(weight_gradient, weight_floats(node));
        run_pooled(conv, group, weight_gradient, bias_gradient);
        return;
    }
    for (int image = 0; image < group->count;) {
        ConvChunk chunk = next_chunk(conv, group, image);
        (conv->pooled ? gather_pooled_gradient : gather_gradient)(&chunk, image);
        if (bias_gradient)
            group->kernels->add_rows(chunk.linear, conv->outputs, gradient_pixels(&chunk),
                                     conv->outputs, bias_gradient);
        chunk.weight_gradient = weight_gradient;
        chunk.opens_part = group->opens_part && image == 0;
        if (passes_gradient(node, engine))
            chunk.in_gradient = image_gradient(group, node->in, image);
        image += chunk.count;
        if (!chunk.weight_gradient && !chunk.in_gradient) continue;
        if (sparse_backward(&chunk)) continue;
        start_input_gradient(&chunk);
        if (chunk.opens_part && weight_gradient) clear(weight_gradient, weight_floats(node));
        (conv->tile ? winograd_backward : direct_backward)(&chunk);
    }
}
