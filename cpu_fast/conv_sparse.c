// All three passes are sparse products with a layer for each kernel row. A is the input or the
// results' gradient. Forward, and for the input's gradient, a row of it is a pixel, whose non-zero
// channels add their filters to the patch around it. For the weights' gradient a row is an output
// channel, whose non-zero pixels add their patches to its filter. conv_spread.c takes over the
// first two where it can.
#include "cpu_fast/conv_sparse.h"

#include "cpu_fast/conv_direct.h"
#include "cpu_fast/conv_lists.h"
#include "cpu_fast/conv_spread.h"

// What a multiplication costs in the sparse product, against one in the dense.
#define SPARSE_COST 1.7

enum { BAND_FLOATS = 1 << 14 }; // of the input, for the weights' gradient

// The patch in `result` that the first input pixel reaches.
static int first_target(const Conv *conv) {
    const Layer *layer = conv->node.layer;
    const Grid *result = &conv->result;
    return result->origin + (layer->pad_top - layer->kernel + 1) * result->row +
           (layer->pad_left - layer->kernel + 1) * result->pixel;
}

void sparse_reserve(Conv *conv, Reservation *memory) {
    const Grid *in = &conv->node.in->grid;
    if (conv->sparse_backward) {
        int pixels = conv->chunk * conv->gradient.shape.height * conv->gradient.shape.width;
        conv->band = divide_up(pixels, divide_up(conv->chunk * in->image, BAND_FLOATS));
        if (conv->pooled) conv->band = round_up(conv->band, MAX_LANES);
        gradient_lists_reserve(conv, memory);
    }
    if (conv->sparse_forward) {
        input_lists_reserve(conv, memory);
        conv->targets = conv_table(memory, conv, in->shape.height, in->shape.width, &conv->result,
                                   first_target(conv), 1);
    }
}

// `channels` are those of the values that were counted.
static bool sparse_pays(const ConvChunk *chunk, int nonzero, int channels) {
    const Conv *conv = chunk->conv;
    double dense_count = (double)chunk->count * conv->height * conv->width * channels;
    return nonzero * SPARSE_COST < dense_count * conv->dense_cost;
}

// Each non-zero input adds its flipped filters to the outputs around it.
bool sparse_forward(const ConvChunk *chunk) {
    const Conv *conv = chunk->conv;
    const Kernels *kernels = chunk->group->kernels;
    const Layer *layer = conv->node.layer;
    if (conv->sparse_forward == SPARSE_NEVER) return false;
    int pixels = input_pixels(chunk);
    Axis sources = {.offsets = conv->sources};
    int nonzero = kernels->count_nonzero(chunk->in, sources, pixels, conv->inputs);
    if (!sparse_pays(chunk, nonzero, conv->inputs)) return false;
    if (spread_forward(chunk)) return true;

    Lists lists = lists_in_scratch(chunk->group->worker, SCRATCH_ROW_STARTS);
    list_inputs(chunk, (Range){0, conv->inputs}, &lists);
    clear(chunk->linear, (size_t)chunk->count * conv->result.image);
    int run = layer->kernel * conv->outputs;
    kernels->multiply_sparse(&(Product){.rows = pixels,
                                        .depth = conv->inputs,
                                        .width = run,
                                        .b = conv->flipped,
                                        .b_rows.stride = run,
                                        .c = chunk->linear,
                                        .c_rows.offsets = conv->targets,
                                        .accumulate = true,
                                        .more_layers = layer->kernel - 1,
                                        .b_layer = conv->inputs * run,
                                        .c_layer = conv->result.row},
                             &lists);
    return true;
}

static bool gradient_is_sparse(const ConvChunk *chunk) {
    const Conv *conv = chunk->conv;
    if (conv->sparse_backward != SPARSE_IF_IT_PAYS) return conv->sparse_backward == SPARSE_ALWAYS;
    int floats = chunk->count * conv->gradient.image;
    int nonzero = chunk->group->kernels->count_nonzero(chunk->linear, (Axis){0}, 1, floats);
    return sparse_pays(chunk, nonzero, conv->outputs);
}

static void add_weight_gradient(const ConvChunk *chunk, const Lists *by_pixel) {
    const Conv *conv = chunk->conv;
    Lists by_output = lists_in_scratch(chunk->group->worker, SCRATCH_COLUMN_STARTS);
    Product product = weight_gradient_product(chunk, 0);
    product.more_layers = conv->node.layer->kernel - 1;
    product.b_layer = conv->node.in->grid.row;
    product.c_layer = product.rows * product.width;
    for (int first = 0; first < product.depth; first += conv->band) {
        int count = min_int(conv->band, product.depth - first);
        product.accumulate = first > 0 || !chunk->opens_part;
        list_gradient_by_output(chunk, by_pixel, (Range){first, count}, &by_output);
        chunk->group->kernels->multiply_sparse(&product, &by_output);
    }
}

static void add_input_gradient(const ConvChunk *chunk, const Lists *by_pixel) {
    const Conv *conv = chunk->conv;
    Product product = input_gradient_product(chunk, 0);
    product.more_layers = conv->node.layer->kernel - 1;
    product.b_layer = product.depth * product.width;
    product.c_layer = conv->node.in->grid.row;
    product.ahead = chunk->in; // for the weights' gradient
    product.ahead_floats = chunk->count * conv->node.in->grid.image;
    start_input_gradient(chunk);
    chunk->group->kernels->multiply_sparse(&product, by_pixel);
}

bool sparse_backward(const ConvChunk *chunk) {
    if (!gradient_is_sparse(chunk)) return false;
    const Conv *conv = chunk->conv;
    bool layered = chunk->in_gradient && !spread_backward(chunk);
    Lists by_pixel = lists_in_scratch(chunk->group->worker, SCRATCH_ROW_STARTS);
    if (layered || (chunk->weight_gradient && !conv->pooled))
        list_gradient(chunk, (Range){0, conv->outputs}, &by_pixel);
    if (layered) add_input_gradient(chunk, &by_pixel);
    if (chunk->weight_gradient) add_weight_gradient(chunk, &by_pixel);
    return true;
}
