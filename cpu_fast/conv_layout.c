#include "cpu_fast/conv_layout.h"

enum { CHUNK_FLOATS = 1 << 15 };

static int whole_tiles(const Conv *conv, int side) {
    return round_up(side, max_int(conv->tile, 1));
}

Footprint conv_footprint(const Conv *conv) {
    const Layer *layer = conv->node.layer;
    double bottom = (whole_tiles(conv, conv->height) - 1.0) * layer->stride + layer->kernel;
    double right = (whole_tiles(conv, conv->width) - 1.0) * layer->stride + layer->kernel;
    return (Footprint){.height = fmax((double)layer->pad_top + layer->in.height, bottom),
                       .width = fmax((double)layer->pad_left + layer->in.width, right),
                       .pixel = conv->inputs,
                       .top = layer->pad_top,
                       .left = layer->pad_left};
}

double conv_largest_buffer(const Conv *conv) {
    const Layer *layer = conv->node.layer;
    Footprint in = conv_footprint(conv);
    double border = 1 + (conv->sparse_forward ? layer->kernel : 0);
    double results = (in.height / layer->stride + border) * (in.width / layer->stride + border);
    double taps = (double)layer->kernel * layer->kernel;
    return fmax(results, taps * conv->inputs) * conv->outputs;
}

// An input pixel reaches the outputs from kernel - 1 before its padded position up to that.
static void size_result(Conv *conv) {
    const Layer *layer = conv->node.layer;
    int top = 0, left = 0;
    int height = whole_tiles(conv, conv->height), width = whole_tiles(conv, conv->width);
    Shape gradient = {conv->outputs, height, width};
    if (conv->sparse_backward == SPARSE_ALWAYS)
        gradient = (Shape){conv->outputs, conv->height, conv->width};
    if (conv->pooled)
        gradient = (Shape){conv->outputs, conv->node.tail.out_height, conv->node.tail.out_width};
    conv->gradient =
        (Grid){gradient, conv->outputs, gradient.width * conv->outputs, shape_size(gradient), 0};
    if (conv->sparse_forward) {
        top = max_int(layer->kernel - 1 - layer->pad_top, 0);
        left = max_int(layer->kernel - 1 - layer->pad_left, 0);
        height = top + max_int(height, layer->in.height + layer->pad_top);
        width = left + max_int(width, layer->in.width + layer->pad_left);
    }
    Grid *result = &conv->result;
    result->pixel = conv->outputs;
    result->row = width * result->pixel;
    result->image = height * result->row;
    result->origin = top * result->row + left * result->pixel;
}

int *conv_table(Reservation *memory, const Conv *conv, int height, int width, const Grid *grid,
                int start, int step) {
    int *table = reserve_buffer(memory, (size_t)conv->chunk * height * width, sizeof *table);
    for (int image = 0, *next = table; table && image < conv->chunk; image++)
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                *next++ =
                    start + image * grid->image + y * step * grid->row + x * step * grid->pixel;
    return table;
}

static int *tap_table(Reservation *memory, int kernel, const Grid *in) {
    int *table = reserve_buffer(memory, (size_t)kernel * kernel * in->pixel, sizeof *table);
    for (int y = kernel - 1, *next = table; table && y >= 0; y--)
        for (int channel = 0; channel < in->pixel; channel++)
            for (int x = kernel - 1; x >= 0; x--)
                *next++ = y * in->row + x * in->pixel + channel;
    return table;
}

void conv_lay_out(Conv *conv, Reservation *memory) {
    const Layer *layer = conv->node.layer;
    const Grid *in = &conv->node.in->grid, *result = &conv->result;
    int run = layer->kernel * conv->inputs, patch = layer->kernel * run;
    if (conv->thin)
        conv->node.weights = (WeightMatrix){.rows = patch, conv->outputs, .block = conv->outputs};
    else
        conv->node.weights = (WeightMatrix){.rows = conv->outputs, patch, .block = run};
    size_result(conv);

    // More images at once use each weight more often, and push more of themselves out of the cache.
    int weights = patch * conv->outputs;
    int room = max_int(conv->thin ? CHUNK_FLOATS / 8 : CHUNK_FLOATS, weights);
    conv->chunk = min_int(max_int(room / result->image, conv->least_images), conv->node.group);
    need_scratch(memory, SCRATCH_LINEAR, (size_t)conv->chunk * result->image);

    bool flips = !conv->thin && (!conv->tile || conv->sparse_forward);
    Shape shape = conv->gradient.shape;
    conv->flipped = flips ? reserve_floats(memory, 1, weights) : NULL;
    conv->taps = tap_table(memory, layer->kernel, in);
    if (conv->pooled) {
        conv->windows =
            conv_table(memory, conv, shape.height, shape.width, in, 0, 2 * layer->stride);
        shape = (Shape){conv->outputs, conv->height, conv->width};
    }
    conv->listed = shape;
    conv->patches = conv_table(memory, conv, shape.height, shape.width, in, 0, layer->stride);
    conv->results = conv_table(memory, conv, conv->height, conv->width, result, result->origin, 1);
}

static int flipped_place(const Conv *conv, int output, int input, int y, int x) {
    int last = conv->node.layer->kernel - 1;
    return (((last - y) * conv->inputs + input) * (last + 1) + last - x) * conv->outputs + output;
}

void conv_transfer(const Conv *conv, const Transfer *transfer) {
    const Layer *layer = conv->node.layer;
    size_t in_state = layer->weight_offset;
    for (int output = 0; output < layer->out.channels; output++)
        for (int input = 0; input < layer->in.channels; input++)
            for (int y = 0; y < layer->kernel; y++)
                for (int x = 0; x < layer->kernel; x++) {
                    int place = conv->thin ? flipped_place(conv, output, input, y, x)
                                           : weight_place(conv, output, input, y, x);
                    transfer_one(transfer, in_state++, conv->node.weights.offset + place);
                }
}

void conv_flip(const Conv *conv, const Engine *engine, Range outputs, Range inputs) {
    const float *weights = node_weights(&conv->node, engine);
    int k = conv->node.layer->kernel;
    for (int y = 0; y < k; y++)
        for (int x = 0; x < k; x++) {
            int from = weight_place(conv, outputs.first, inputs.first, y, x);
            int to = flipped_place(conv, outputs.first, inputs.first, y, x);
            engine->kernels->transpose(weights + from, k * conv->inputs, outputs.count,
                                       inputs.count, conv->flipped + to, k * conv->outputs);
        }
}
