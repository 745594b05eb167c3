// A tile of 2x2 outputs takes 16 multiplications in place of 36, and one of 4x4 takes 36 in place
// of 144. Tiles and filters are transformed into that many planes, and each plane has matrix
// products of its own:
//
//   M [tiles, outputs] = V [tiles, inputs] U [inputs, outputs],   dV = dM U^T,   dU^T = dM^T V
//
// A thread does all planes for a block of tiles. kernel_winograd.h has the transforms.
#include "cpu_fast/winograd.h"

enum { FORWARD, BACKWARD };
enum { LEAST_CHANNELS = 16, MOST_PLANES = 36 };
enum { GRADIENT_SIDE = 64 }; // dU is made and transformed in squares of this side

// Filters that stay in the second-level cache leave room there for few tiles. Larger ones come
// from further away, and have to serve more tiles each time.
enum { CACHED_FILTER_FLOATS = 1 << 17, FEW_TILES = 32, MANY_TILES = 64 };

static int plane_count(int tile) {
    return (tile + 2) * (tile + 2);
}

static int image_tiles(const Conv *conv, int tile) {
    return divide_up(conv->height, tile) * divide_up(conv->width, tile);
}

// Against the direct product. A transform costs about as much as TRANSFORM_CHANNELS more channels,
// and bringing the filters into the cache as much as FILTER_TILES more tiles in each shard.
static double relative_cost(const Conv *conv, const Engine *engine, int tile) {
    enum { TRANSFORM_CHANNELS = 12, FILTER_TILES = 5 };
    double images = (double)engine->capacity / engine->shards;
    double tiles = images * image_tiles(conv, tile);
    double transforms = 1 + TRANSFORM_CHANNELS * (1.0 / conv->inputs + 1.0 / conv->outputs);
    return plane_count(tile) * (tiles * transforms + FILTER_TILES) /
           (9 * images * conv->height * conv->width);
}

static bool filters_stay_cached(const Conv *conv) {
    return (double)plane_count(conv->tile) * conv->inputs * conv->outputs <= CACHED_FILTER_FLOATS;
}

void winograd_choose(Conv *conv, const Engine *engine) {
    if (min_int(conv->inputs, conv->outputs) < LEAST_CHANNELS) return;
    for (int tile = 2; tile <= 4; tile += 2) {
        double cost = relative_cost(conv, engine, tile);
        if (cost >= conv->dense_cost) continue;
        conv->tile = tile;
        conv->dense_cost = cost;
    }
    if (!conv->tile) return;
    conv->tile_block = filters_stay_cached(conv) ? FEW_TILES : MANY_TILES;
    conv->least_images = divide_up(conv->tile_block, image_tiles(conv, conv->tile));
}

// Blocks and planes lie an odd number of lines apart.
static Planes planes_for(float *data, int rows, int columns, int lanes) {
    ptrdiff_t block = odd_lines(round_up(rows, PLANE_ROWS) * lanes);
    return (Planes){data, columns / lanes * block | LINE_FLOATS, block};
}

static size_t floats_for(const Conv *conv, int rows, int columns, int lanes) {
    return (size_t)plane_count(conv->tile) * planes_for(NULL, rows, columns, lanes).plane;
}

static Planes reserve_filters(const Conv *conv, Reservation *memory, int rows, int columns,
                              int lanes) {
    float *data = reserve_floats(memory, 1, floats_for(conv, rows, columns, lanes));
    return planes_for(data, rows, columns, lanes);
}

// The last row of planes makes only a tile's last row of outputs, and the same holds for columns.
// Where the results end before that, those planes need not be multiplied. In this order, the tiles
// that a plane needs lie together.
typedef enum { CUT_RIGHT, CUT_NOWHERE, CUT_BELOW, CUT_BOTH, CUT_COUNT } TileCut;

static TileCut tile_cut(const Conv *conv, int tile) {
    int across = divide_up(conv->width, conv->tile), down = divide_up(conv->height, conv->tile);
    bool right = (tile % across + 1) * conv->tile > conv->width;
    bool below = (tile / across % down + 1) * conv->tile > conv->height;
    if (below) return right ? CUT_BOTH : CUT_BELOW;
    return right ? CUT_RIGHT : CUT_NOWHERE;
}

void winograd_reserve(Conv *conv, const Engine *engine, Reservation *memory) {
    int tile = conv->tile, lanes = engine->kernels->lanes;
    int height = divide_up(conv->height, tile), width = divide_up(conv->width, tile);
    int tiles = conv->tile_block = min_int(conv->tile_block, conv->chunk * height * width);
    conv->tile_inputs = conv_table(memory, conv, height, width, &conv->node.in->grid, 0, tile);
    conv->tile_results =
        conv_table(memory, conv, height, width, &conv->result, conv->result.origin, tile);
    conv->tile_cuts = reserve_buffer(memory, (size_t)conv->chunk * height * width, 1);
    for (int i = 0; conv->tile_cuts && i < conv->chunk * height * width; i++)
        conv->tile_cuts[i] = tile_cut(conv, i);
    conv->filters[FORWARD] = reserve_filters(conv, memory, conv->inputs, conv->outputs, lanes);
    need_scratch(memory, SCRATCH_INPUT_PLANES, floats_for(conv, tiles, conv->inputs, lanes));
    need_scratch(memory, SCRATCH_OUTPUT_PLANES, floats_for(conv, tiles, conv->outputs, lanes));
    if (conv->sparse_backward == SPARSE_ALWAYS) return;
    conv->tile_gradients = conv_table(memory, conv, height, width, &conv->gradient, 0, tile);
    conv->filters[BACKWARD] = reserve_filters(conv, memory, conv->outputs, conv->inputs, lanes);
    need_scratch(memory, SCRATCH_FILTER_PLANES,
                 floats_for(conv, GRADIENT_SIDE, GRADIENT_SIDE, lanes));
}

static Planes planes_from(Planes planes, int row, int column, int lanes) {
    planes.data += column / lanes * planes.block + row * lanes;
    return planes;
}

// In the layout of the weights, a square for each output.
static Squares filters_at(const Conv *conv, float *weights, Range outputs, int input) {
    int run = 3 * conv->inputs;
    return (Squares){weights + weight_place(conv, outputs.first, input, 0, 0),
                     {.stride = run},
                     outputs.count,
                     conv->outputs * run,
                     conv->inputs};
}

void winograd_repack(const Conv *conv, const Engine *engine, Range outputs, Range inputs) {
    enum { TAP_FLOATS = REPACK_SIDE * REPACK_SIDE };
    const Kernels *kernels = engine->kernels;
    Squares filters = filters_at(conv, node_weights(&conv->node, engine), outputs, inputs.first);
    _Alignas(64) float taps[9 * TAP_FLOATS]; // [tap][inputs][outputs]
    for (int tap = 0; tap < 9; tap++)
        kernels->transpose(filters.data + tap / 3 * filters.row + tap % 3 * filters.column,
                           filters.corners.stride, outputs.count, inputs.count,
                           taps + tap * TAP_FLOATS, REPACK_SIDE);
    Squares turned = {taps, {.stride = REPACK_SIDE}, inputs.count, 3 * TAP_FLOATS, TAP_FLOATS};
    Planes to = planes_from(conv->filters[FORWARD], inputs.first, outputs.first, kernels->lanes);
    kernels->winograd(TRANSFORM_FILTER, conv->tile, &turned, &to, outputs.count);
    if (conv->sparse_backward == SPARSE_ALWAYS) return;
    to = planes_from(conv->filters[BACKWARD], outputs.first, inputs.first, kernels->lanes);
    kernels->winograd(TRANSFORM_FILTER, conv->tile, &filters, &to, inputs.count);
}

static Planes scratch_planes(const ConvChunk *chunk, Scratch scratch, int rows, int columns) {
    const ImageGroup *group = chunk->group;
    return planes_for(group->worker->scratch[scratch], rows, columns, group->kernels->lanes);
}

// The first of equal blocks, in whole multiples of the rows that a product does at once.
static Range next_tiles(const ConvChunk *chunk, int first) {
    const Conv *conv = chunk->conv;
    int left = chunk->count * image_tiles(conv, conv->tile) - first;
    if (left == 0) return (Range){first, 0};
    int even = divide_up(left, divide_up(left, conv->tile_block));
    return (Range){first, min_int(round_up(even, PLANE_ROWS), left)};
}

static void transform_tiles(const ConvChunk *chunk, Transform transform, float *data,
                            const Grid *grid, const int *corners, Range tiles, Planes planes) {
    Squares squares = {
        .corners.offsets = corners + tiles.first, tiles.count, grid->row, grid->pixel};
    squares.data = data;
    chunk->group->kernels->winograd(transform, chunk->conv->tile, &squares, &planes, grid->pixel);
}

// While the planes stay in the cache, their products have time to fetch the next images.
static Upcoming *upcoming(const ConvChunk *chunk) {
    return filters_stay_cached(chunk->conv) ? chunk->group->upcoming : NULL;
}

typedef struct {
    int inputs[MANY_TILES], results[MANY_TILES];
    Range needed[MOST_PLANES];
} SortedTiles;

static void sort_tiles(const Conv *conv, Range tiles, SortedTiles *sorted) {
    int starts[CUT_COUNT + 1] = {0}, count = 0, last = conv->tile + 1;
    for (int cut = 0; cut < CUT_COUNT; starts[++cut] = count)
        for (int i = tiles.first; i < tiles.first + tiles.count; i++) {
            if (conv->tile_cuts[i] != cut) continue;
            sorted->inputs[count] = conv->tile_inputs[i];
            sorted->results[count++] = conv->tile_results[i];
        }
    for (int y = 0; y <= last; y++)
        for (int x = 0; x <= last; x++) {
            int first = x == last ? starts[CUT_NOWHERE] / PLANE_ROWS * PLANE_ROWS : 0;
            int end = starts[y == last ? CUT_BELOW : x == last ? CUT_BOTH : CUT_COUNT];
            sorted->needed[y * (last + 1) + x] = (Range){first, end - first};
        }
}

void winograd_forward(const ConvChunk *chunk) {
    const Conv *conv = chunk->conv;
    Planes v = scratch_planes(chunk, SCRATCH_INPUT_PLANES, conv->tile_block, conv->inputs);
    Planes m = scratch_planes(chunk, SCRATCH_OUTPUT_PLANES, conv->tile_block, conv->outputs);
    for (Range tiles = next_tiles(chunk, 0); tiles.count > 0;
         tiles = next_tiles(chunk, tiles.first + tiles.count)) {
        SortedTiles sorted;
        sort_tiles(conv, tiles, &sorted);
        Range all = {0, tiles.count};
        transform_tiles(chunk, TRANSFORM_INPUT, chunk->in, &conv->node.in->grid, sorted.inputs, all,
                        v);
        chunk->group->kernels->multiply_planes(&(PlaneProduct){
            plane_count(conv->tile), tiles.count, conv->node.layer->in.channels, conv->outputs, v,
            conv->filters[FORWARD], m, .needed = sorted.needed, .upcoming = upcoming(chunk)});
        transform_tiles(chunk, TRANSFORM_OUTPUT, chunk->linear, &conv->result, sorted.results, all,
                        m);
    }
}

// If dU is one square, it gathers over all of a chunk's tiles before it is transformed.
static void add_filter_gradient(const ConvChunk *chunk, Range tiles, Planes d_m, Planes v) {
    const Conv *conv = chunk->conv;
    const Kernels *kernels = chunk->group->kernels;
    bool gathers = max_int(conv->inputs, conv->outputs) <= GRADIENT_SIDE;
    bool more_come = next_tiles(chunk, tiles.first + tiles.count).count > 0;
    for (int output = 0; output < conv->outputs; output += GRADIENT_SIDE)
        for (int input = 0; input < conv->inputs; input += GRADIENT_SIDE) {
            Range outputs = {output, min_int(GRADIENT_SIDE, conv->outputs - output)};
            int width = min_int(GRADIENT_SIDE, conv->inputs - input);
            Planes d_u = scratch_planes(chunk, SCRATCH_FILTER_PLANES, outputs.count, width);
            kernels->multiply_planes(&(PlaneProduct){
                plane_count(conv->tile), outputs.count, tiles.count, width,
                planes_from(d_m, 0, output, kernels->lanes),
                planes_from(v, 0, input, kernels->lanes), d_u, .transposes_a = true,
                .accumulate = gathers && tiles.first > 0, .upcoming = upcoming(chunk)});
            if (gathers && more_come) return;
            Squares filters = filters_at(conv, chunk->weight_gradient, outputs, input);
            kernels->winograd(TRANSFORM_FILTER_ADJOINT, conv->tile, &filters, &d_u, width);
        }
}

// V is made again from the input, and dV then takes its place.
void winograd_backward(const ConvChunk *chunk) {
    const Conv *conv = chunk->conv;
    const Grid *in = &conv->node.in->grid;
    Planes v = scratch_planes(chunk, SCRATCH_INPUT_PLANES, conv->tile_block, conv->inputs);
    Planes d_m = scratch_planes(chunk, SCRATCH_OUTPUT_PLANES, conv->tile_block, conv->outputs);
    for (Range tiles = next_tiles(chunk, 0); tiles.count > 0;
         tiles = next_tiles(chunk, tiles.first + tiles.count)) {
        transform_tiles(chunk, TRANSFORM_OUTPUT_ADJOINT, chunk->linear, &conv->gradient,
                        conv->tile_gradients, tiles, d_m);
        if (chunk->weight_gradient) {
            transform_tiles(chunk, TRANSFORM_INPUT, chunk->in, in, conv->tile_inputs, tiles, v);
            add_filter_gradient(chunk, tiles, d_m, v);
        }
        if (!chunk->in_gradient) continue;
        chunk->group->kernels->multiply_planes(&(PlaneProduct){
            plane_count(conv->tile), tiles.count, conv->node.layer->out.channels, conv->inputs, d_m,
            conv->filters[BACKWARD], .c = v, .upcoming = upcoming(chunk)});
        transform_tiles(chunk, TRANSFORM_INPUT_ADJOINT, chunk->in_gradient, in, conv->tile_inputs,
                        tiles, v);
    }
}
