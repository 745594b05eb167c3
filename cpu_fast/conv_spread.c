#include "cpu_fast/conv_spread.h"

#include "cpu_fast/conv_lists.h"

// `pixel` is that of what is added to.
static bool spreads(const ConvChunk *chunk, int pixel) {
    const Node *node = &chunk->conv->node;
    return node->layer->kernel == SPREAD_TAPS && node->layer->stride == 1 &&
           pixel > chunk->group->kernels->lanes && weight_floats(node) > SPARSE_CACHED_FLOATS;
}

typedef void ListChannels(const ConvChunk *chunk, Range channels, const Lists *by_pixel);

static void spread_in_blocks(const ConvChunk *chunk, Spread spread, ListChannels *list) {
    const Kernels *kernels = chunk->group->kernels;
    Lists lists = lists_in_scratch(chunk->group->worker, SCRATCH_ROW_STARTS);
    int channels = spread.depth, lanes = kernels->lanes;
    int blocks = divide_up(channels, spread_depth(spread.pixel, lanes));
    lists.index_step = spread_index_step(spread.pixel, lanes);
    spread.images = chunk->count;
    spread.filter_layer = channels * SPREAD_TAPS * spread.pixel;
    for (int block = 0; block < blocks; block++) {
        Range vectors = part_of(channels / lanes, block, blocks);
        spread.depth = vectors.count * lanes;
        list(chunk, (Range){vectors.first * lanes, spread.depth}, &lists);
        kernels->spread(&spread, &lists);
        spread.filters += spread.depth * SPREAD_TAPS * spread.pixel;
        spread.accumulate = true;
    }
}

bool spread_forward(const ConvChunk *chunk) {
    const Conv *conv = chunk->conv;
    const Layer *layer = conv->node.layer;
    if (!spreads(chunk, conv->outputs)) return false;
    int top = SPREAD_TAPS - 1 - layer->pad_top; // the first result's row in the first patch
    bool reaches_all = top >= 0 && layer->pad_left < SPREAD_TAPS;
    if (!reaches_all) clear(chunk->linear, (size_t)chunk->count * conv->result.image);
    spread_in_blocks(chunk,
                     (Spread){.height = layer->in.height,
                              .width = layer->in.width,
                              .depth = conv->inputs,
                              .filters = conv->flipped,
                              .to = chunk->linear + conv->targets[0],
                              .image = conv->result.image,
                              .row = conv->result.row,
                              .pixel = conv->outputs,
                              .first_row = top,
                              .end_row = top + conv->height,
                              .accumulate = !reaches_all,
                              .upcoming = &(Upcoming){chunk->in, chunk->in}},
                     list_inputs);
    return true;
}

bool spread_backward(const ConvChunk *chunk) {
    const Conv *conv = chunk->conv;
    const Layer *layer = conv->node.layer;
    const Grid *in = &conv->node.in->grid;
    if (!spreads(chunk, conv->inputs)) return false;
    Shape listed = conv->listed;
    int bottom = layer->pad_top + layer->in.height, right = layer->pad_left + layer->in.width;
    bool reaches_all = bottom < listed.height + SPREAD_TAPS && right < listed.width + SPREAD_TAPS;
    Upcoming inputs = {chunk->in, chunk->in + chunk->count * in->image}; // for dW, which is next
    if (!reaches_all) start_input_gradient(chunk);
    spread_in_blocks(chunk,
                     (Spread){.height = listed.height,
                              .width = listed.width,
                              .depth = conv->outputs,
                              .filters = node_weights(&conv->node, chunk->group->engine),
                              .to = chunk->in_gradient,
                              .image = in->image,
                              .row = in->row,
                              .pixel = conv->inputs,
                              .first_row = layer->pad_top,
                              .end_row = bottom,
                              .accumulate = conv->node.accumulates || !reaches_all,
                              .upcoming = &inputs},
                     list_gradient);
    return true;
}
