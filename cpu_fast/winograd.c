// 3x3 convolutions by Winograd's method. A tile of 2x2 outputs takes 16 multiplications in place
// of 36, and one of 4x4 takes 36 in place of 144. Tiles and filters become that many planes each,
// and each plane is a matrix product of its own. kernel_winograd.h has the transforms.
#include "cpu_fast/plan.h"

enum { FORWARD, BACKWARD };
enum { LEAST_CHANNELS = 16, PRODUCT_ROWS = 6, TILE_BLOCK = 66 };

static int plane_count(int tile) {
    return (tile + 2) * (tile + 2);
}

static int image_tiles(const Conv *conv, int tile) {
    return divide_up(conv->height, tile) * divide_up(conv->width, tile);
}

// Against the direct product. A transform costs about as much as TRANSFORM_CHANNELS more channels,
// and bringing the filters into the cache as much as FILTER_TILES more tiles in each shard.
static double relative_cost(const Plan *plan, const Conv *conv, int tile) {
    enum { TRANSFORM_CHANNELS = 12, FILTER_TILES = 5 };
    double images = (double)plan->capacity / plan->shards, tiles = images * image_tiles(conv, tile);
    double transforms = 1 + TRANSFORM_CHANNELS * (1.0 / conv->inputs + 1.0 / conv->outputs);
    return plane_count(tile) * (tiles * transforms + FILTER_TILES) /
           (9 * images * conv->height * conv->width);
}

void winograd_choose(const Plan *plan, Conv *conv) {
    if (min_int(conv->inputs, conv->outputs) < LEAST_CHANNELS) return;
    for (int tile = 2; tile <= 4; tile += 2) {
        double cost = relative_cost(plan, conv, tile);
        if (cost < conv->dense_cost) conv->tile = tile, conv->dense_cost = cost;
    }
}

static size_t plane_floats(int rows, int row) {
    return (size_t)rows * row | LINE_FLOATS; // an odd number of lines
}

static Planes scratch_planes(const Group *group, Scratch scratch, int rows, int row) {
    return (Planes){group->worker->scratch[scratch], (ptrdiff_t)plane_floats(rows, row), row};
}

// Rows of planes are read down the columns too, so they must not lie a large power of two apart.
static int plane_row(int channels) {
    return channels % 128 ? channels : odd_lines(channels);
}

void winograd_reserve(Plan *plan, Stage *stage, Arena *arena) {
    Conv *conv = &stage->conv;
    int tile = conv->tile, planes = plane_count(tile);
    int height = divide_up(conv->height, tile), width = divide_up(conv->width, tile);
    int tiles = conv->tile_block = min_int(conv->chunk * height * width, TILE_BLOCK);
    conv->panel = max_int(plan->kernels->tile_width, LINE_FLOATS);
    conv->tile_inputs = conv_table(arena, conv, height, width, &stage->in->grid, 0, tile);
    conv->tile_results =
        conv_table(arena, conv, height, width, &conv->result, conv->result.origin, tile);
    size_t filters = (size_t)planes * conv->inputs * conv->outputs;
    conv->filter_planes[FORWARD] = plan_take(arena, filters, sizeof(float));
    need_scratch(plan, SCRATCH_INPUT_PLANES, planes * plane_floats(tiles, plane_row(conv->inputs)));
    need_scratch(plan, SCRATCH_PANEL_PLANES, planes * plane_floats(tiles, conv->panel));
    if (conv->always_sparse_backward) return;
    conv->tile_gradients = conv_table(arena, conv, height, width, &conv->gradient, 0, tile);
    conv->filter_planes[BACKWARD] = plan_take(arena, filters, sizeof(float));
    need_scratch(plan, SCRATCH_OUTPUT_PLANES,
                 planes * plane_floats(tiles, plane_row(conv->outputs)));
    need_scratch(plan, SCRATCH_FILTER_PLANES, planes * plane_floats(conv->outputs, conv->inputs));
}

// Forward, the filters' planes are [inputs][outputs], and backward [outputs][inputs]. Either way
// they are stored a panel of columns at a time. This is the panel that starts at `column`.
static Planes filter_panel(const Conv *conv, int direction, int column) {
    ptrdiff_t rows = direction == FORWARD ? conv->inputs : conv->outputs;
    int columns = direction == FORWARD ? conv->outputs : conv->inputs;
    int width = min_int(conv->panel, columns - column);
    float *data = conv->filter_planes[direction] + plane_count(conv->tile) * rows * column;
    return (Planes){data, rows * width, width};
}

// In the layout of the weights.
static Squares filters_at(const Conv *conv, float *weights, int count) {
    int run = 3 * conv->inputs;
    return (Squares){weights, {.stride = run}, count, conv->outputs * run, conv->inputs};
}

// Each square gives a row of the planes. The columns lie within one panel.
static void transform_filters(const Plan *plan, const Conv *conv, int direction, Squares filters,
                              int first_row, Range columns) {
    Planes planes = filter_panel(conv, direction, columns.first - columns.first % conv->panel);
    planes.data += first_row * planes.row + columns.first % conv->panel;
    // Stores alone would wait for these scattered lines nearly one at a time.
    for (int row = 0; row < filters.count; row++)
        for (int plane = 0; plane < plane_count(conv->tile); plane++)
            __builtin_prefetch(planes.data + row * planes.row + plane * planes.plane, 1);
    plan->kernels->winograd(TRANSFORM_FILTER, conv->tile, &filters, &planes, columns.count);
}

void winograd_repack(const Plan *plan, const Stage *stage, Range outputs, Range inputs) {
    const Conv *conv = &stage->conv;
    int run = 3 * conv->outputs, row = conv->inputs * run;
    float *last_tap =
        conv->flipped + 2 * row + inputs.first * run + 2 * conv->outputs + outputs.first;
    Squares unflipped = {last_tap, {.stride = run}, inputs.count, -row, -conv->outputs};
    transform_filters(plan, conv, FORWARD, unflipped, inputs.first, outputs);
    if (conv->always_sparse_backward) return;
    float *weights =
        plan->vectors[0] + stage->weights + outputs.first * 3 * conv->inputs + inputs.first;
    transform_filters(plan, conv, BACKWARD, filters_at(conv, weights, outputs.count), outputs.first,
                      inputs);
}

// c = a b in every plane. `product` gives the sizes, and how a is read.
static void multiply_planes(const Conv *conv, const Kernels *kernels, Product product, Planes a,
                            Planes b, Planes c) {
    product.b_rows.stride = b.row;
    product.c_rows.stride = c.row;
    for (int plane = 0, planes = plane_count(conv->tile); plane < planes; plane++) {
        product.a = a.data + plane * a.plane;
        product.b = b.data + plane * b.plane;
        product.c = c.data + plane * c.plane;
        product.ahead = product.b + b.plane;
        product.ahead_floats = plane + 1 < planes ? product.depth * (int)b.row : 0;
        kernels->multiply(&product);
    }
}

// Multiplies the tiles' planes by the filters', a panel at a time, and transforms each panel of
// the product into `to` while it is in the cache.
static void apply_filters(const Conv *conv, const Group *group, int direction, Planes planes,
                          Squares to) {
    const Kernels *kernels = group->plan->kernels;
    Planes products = scratch_planes(group, SCRATCH_PANEL_PLANES, conv->tile_block, conv->panel);
    Product product = {.rows = to.count, .a_rows.stride = planes.row, .a_columns.stride = 1};
    product.depth = direction == FORWARD ? conv->inputs : conv->outputs;
    for (int column = 0; column < to.column; column += conv->panel) {
        Planes filters = filter_panel(conv, direction, column);
        product.width = (int)filters.row;
        multiply_planes(conv, kernels, product, planes, filters, products);
        Squares part = to;
        part.data += column;
        kernels->winograd(direction == FORWARD ? TRANSFORM_OUTPUT : TRANSFORM_INPUT_ADJOINT,
                          conv->tile, &part, &products, product.width);
    }
}

// Equal blocks, in whole multiples of the rows that a product does at once.
static int block_size(const Conv *conv, int tiles_left) {
    int even = divide_up(tiles_left, divide_up(tiles_left, conv->tile_block));
    return min_int(round_up(even, PRODUCT_ROWS), tiles_left);
}

static Squares tiles_in(float *data, const Grid *grid, const int *corners, int count) {
    return (Squares){data, {.offsets = corners}, count, grid->row, grid->pixel};
}

static Planes transform_input(const Stage *stage, const Group *group, int image, int first,
                              int count) {
    const Conv *conv = &stage->conv;
    Squares tiles = tiles_in(image_values(stage->in, group->first + image), &stage->in->grid,
                             conv->tile_inputs + first, count);
    Planes planes =
        scratch_planes(group, SCRATCH_INPUT_PLANES, conv->tile_block, plane_row(conv->inputs));
    group->plan->kernels->winograd(TRANSFORM_INPUT, conv->tile, &tiles, &planes, conv->inputs);
    return planes;
}

void winograd_forward(const Stage *stage, const Group *group, int image, int count) {
    const Conv *conv = &stage->conv;
    int end = count * image_tiles(conv, conv->tile);
    for (int first = 0, tiles; first < end; first += tiles) {
        tiles = block_size(conv, end - first);
        Squares results = tiles_in(group->worker->scratch[SCRATCH_LINEAR], &conv->result,
                                   conv->tile_results + first, tiles);
        apply_filters(conv, group, FORWARD, transform_input(stage, group, image, first, tiles),
                      results);
    }
}

static Planes filter_gradient(const Conv *conv, const Group *group) {
    return scratch_planes(group, SCRATCH_FILTER_PLANES, conv->outputs, conv->inputs);
}

void winograd_backward(const Stage *stage, const Group *group, int image, int count, bool opens) {
    const Conv *conv = &stage->conv;
    const Kernels *kernels = group->plan->kernels;
    Planes planes =
        scratch_planes(group, SCRATCH_OUTPUT_PLANES, conv->tile_block, plane_row(conv->outputs));
    int end = count * image_tiles(conv, conv->tile);
    for (int first = 0, tiles; first < end; first += tiles) {
        tiles = block_size(conv, end - first);
        Squares gradient = tiles_in(group->worker->scratch[SCRATCH_LINEAR], &conv->gradient,
                                    conv->tile_gradients + first, tiles);
        kernels->winograd(TRANSFORM_OUTPUT_ADJOINT, conv->tile, &gradient, &planes, conv->outputs);
        Product transposed = {.rows = conv->outputs,
                              .depth = tiles,
                              .width = conv->inputs,
                              .a_rows.stride = 1,
                              .a_columns.stride = planes.row,
                              .accumulate = !opens || first > 0};
        multiply_planes(conv, kernels, transposed, planes,
                        transform_input(stage, group, image, first, tiles),
                        filter_gradient(conv, group));
        if (stage->passes_gradient)
            apply_filters(conv, group, BACKWARD, planes,
                          tiles_in(image_gradient(group, stage->in, image), &stage->in->grid,
                                   conv->tile_inputs + first, tiles));
    }
}

void winograd_close(const Stage *stage, const Group *group) {
    const Conv *conv = &stage->conv;
    float *gradient = group->part->gradient + stage->weights;
    Squares filters = filters_at(conv, gradient, conv->outputs);
    Planes planes = filter_gradient(conv, group);
    group->plan->kernels->winograd(TRANSFORM_FILTER_ADJOINT, conv->tile, &filters, &planes,
                                   conv->inputs);
}
