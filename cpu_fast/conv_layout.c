// A convolution's choice of methods, its tables of offsets and the layouts of its weights.
//
// The weights are [kernel][outputs][kernel][inputs]: for one kernel row and one output, a run of
// floats that lines up with a run of the input image. A thin convolution's runs would be shorter
// than a vector, so its weights are kept as `flipped` alone.
#include "cpu_fast/plan.h"

enum { CHUNK_FLOATS = 1 << 15, CHUNK_TILES = 32, BAND_FLOATS = 1 << 14 };

void conv_choose(const Plan *plan, Stage *stage) {
    Conv *conv = &stage->conv;
    const Layer *layer = stage->layer;
    const Tail *tail = &stage->tail, *before = &stage[-1].tail;
    conv->thin = stage[-1].kind == STAGE_INPUT;
    conv->inputs = round_up(layer->in.channels, conv->thin ? 1 : plan->kernels->lanes);
    conv->outputs = tail->pixel;
    conv->height = tail->in_height, conv->width = tail->in_width;
    conv->dense_cost = 1;
    if (conv->thin) return;
    bool has_zeros = before->activation == ACTIVATION_RELU || before->dropout_layer >= 0;
    conv->sparse_forward = layer->stride == 1 && has_zeros;
    conv->always_sparse_backward = tail->pooling == POOLING_MAX && tail->stride > 1;
    if (layer->kernel == 3 && layer->stride == 1) winograd_choose(plan, conv);
}

// An input pixel reaches the outputs from kernel - 1 before its padded position up to that.
static void size_result(Stage *stage) {
    Conv *conv = &stage->conv;
    const Layer *layer = stage->layer;
    int top = 0, left = 0, height = whole_tiles(conv, conv->height),
        width = whole_tiles(conv, conv->width);
    Shape gradient = {conv->outputs, height, width};
    if (conv->always_sparse_backward) gradient.height = conv->height, gradient.width = conv->width;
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

int *conv_table(Arena *arena, const Conv *conv, int height, int width, const Grid *grid, int start,
                int step) {
    int *table = plan_take(arena, (size_t)conv->chunk * height * width, sizeof *table);
    for (int image = 0, *next = table; table && image < conv->chunk; image++)
        for (int y = 0; y < height; y++)
            for (int x = 0; x < width; x++)
                *next++ =
                    start + image * grid->image + y * step * grid->row + x * step * grid->pixel;
    return table;
}

static int *tap_table(Arena *arena, int kernel, const Grid *in) {
    int *table = plan_take(arena, (size_t)kernel * kernel * in->pixel, sizeof *table);
    for (int y = kernel - 1, *next = table; table && y >= 0; y--)
        for (int channel = 0; channel < in->pixel; channel++)
            for (int x = kernel - 1; x >= 0; x--)
                *next++ = y * in->row + x * in->pixel + channel;
    return table;
}

void conv_reserve(Plan *plan, Stage *stage, Arena *arena) {
    Conv *conv = &stage->conv;
    const Layer *layer = stage->layer;
    const Grid *in = &stage->in->grid, *result = &conv->result;
    size_result(stage);
    // More images at once use each weight more often, and push more of themselves out of the cache.
    int kernel = layer->kernel, weights = kernel * kernel * conv->inputs * conv->outputs;
    int room = max_int(conv->thin ? CHUNK_FLOATS / 8 : CHUNK_FLOATS, weights);
    conv->chunk = max_int(room / result->image, 1);
    if (conv->tile)
        conv->chunk = max_int(conv->chunk, divide_up(CHUNK_TILES * conv->tile * conv->tile,
                                                     conv->height * conv->width));
    conv->chunk = min_int(conv->chunk, plan->group);
    Shape shape = conv->gradient.shape;
    int pixels = conv->chunk * shape.height * shape.width;
    int bands = divide_up(conv->chunk * in->image, BAND_FLOATS);
    conv->band = divide_up(pixels, bands);

    conv->flipped = conv->thin ? NULL : plan_take(arena, weights, sizeof(float));
    conv->taps = tap_table(arena, kernel, in);
    conv->patches = conv_table(arena, conv, shape.height, shape.width, in, 0, layer->stride);
    conv->results = conv_table(arena, conv, conv->height, conv->width, result, result->origin, 1);
    need_scratch(plan, SCRATCH_LINEAR, (size_t)conv->chunk * result->image);
    if (conv->thin) return;
    lists_need(plan, SCRATCH_ROW_STARTS, pixels, (size_t)pixels * conv->outputs);
    lists_need(plan, SCRATCH_COLUMN_STARTS, conv->outputs, (size_t)conv->band * conv->outputs);
    if (conv->sparse_forward) {
        int height = in->shape.height, width = in->shape.width;
        int reach = result->origin + (layer->pad_top - kernel + 1) * result->row +
                    (layer->pad_left - kernel + 1) * result->pixel;
        conv->sources = conv_table(arena, conv, height, width, in, in->origin, 1);
        conv->targets = conv_table(arena, conv, height, width, result, reach, 1);
        size_t rows = (size_t)conv->chunk * height * width;
        lists_need(plan, SCRATCH_ROW_STARTS, rows, rows * conv->inputs);
    }
    if (conv->tile) winograd_reserve(plan, stage, arena);
}

static int weight_place(const Conv *conv, int kernel, int output, int input, int y, int x) {
    return ((y * conv->outputs + output) * kernel + x) * conv->inputs + input;
}

static int flipped_place(const Conv *conv, int kernel, int output, int input, int y, int x) {
    y = kernel - 1 - y, x = kernel - 1 - x;
    return ((y * conv->inputs + input) * kernel + x) * conv->outputs + output;
}

void conv_transfer(const Stage *stage, const Transfer *transfer) {
    const Conv *conv = &stage->conv;
    const Layer *layer = stage->layer;
    size_t in_state = layer->weight_offset;
    for (int output = 0, k = layer->kernel; output < layer->out.channels; output++)
        for (int input = 0; input < layer->in.channels; input++)
            for (int y = 0; y < k; y++)
                for (int x = 0; x < k; x++) {
                    int place = conv->thin ? flipped_place(conv, k, output, input, y, x)
                                           : weight_place(conv, k, output, input, y, x);
                    transfer_one(transfer, in_state++, stage->weights + place);
                }
}

void conv_repack(const Plan *plan, const Stage *stage, Range outputs, Range inputs) {
    const Conv *conv = &stage->conv;
    const float *weights = plan->vectors[0] + stage->weights;
    int k = stage->layer->kernel;
    for (int y = 0; y < k; y++)
        for (int x = 0; x < k; x++) {
            int from = weight_place(conv, k, outputs.first, inputs.first, y, x);
            int to = flipped_place(conv, k, outputs.first, inputs.first, y, x);
            plan->kernels->transpose(weights + from, k * conv->inputs, outputs.count, inputs.count,
                                     conv->flipped + to, k * conv->outputs);
        }
    if (conv->tile) winograd_repack(plan, stage, outputs, inputs);
}
