#include "cuda/fused/trunk/shares.h"

#include <stddef.h>

#include "cuda/fused/trunk/sizes.h"

// The update adds no more parts than these, and shorter ones are not worth adding.
enum { MOST_PARTS = TRUNK_UPDATE_WARPS * UPDATE_IN_FLIGHT, LEAST_CYCLES = 1500 };

// What a tile of a dense layer's update claims. It can also run beside a block of gradients.
enum { DENSE_TILE_CYCLES = 900 };

// The taps of a product's B overlap. compute-sanitizer takes it to be as long as if they did not.
static int operand_bytes(const TrunkGradient *layer) {
    return (layer->pooled ? 4 : 2) * layer->column_units * BLOCK_BYTES;
}

// A buffer has a patch for each warp that fetches; or three, if the warpgroups share them. Before
// the buffers there is room for one's sparse operands.
static void size_buffers(TrunkGradient *layer, int room) {
    int wanted = layer->kernel_columns == 1 ? 4 * MULTIPLIERS : 4;
    int routed = layer->pooled ? patch_sixteens(layer) * ROUTED_BYTES : 0;
    int spare = operand_bytes(layer) + (layer->pooled ? SWIZZLE_PERIOD : 0);
    int most = (room - spare) / (GRADIENT_BUFFERS * layer->patch_bytes + routed);
    layer->buffer_patches = min_int(wanted, most);
    layer->buffers_at = round_up(layer->buffer_patches * routed, SWIZZLE_PERIOD);
}

int gradient_shared_bytes(const TrunkGradient *layer) {
    int patches = min_int(GRADIENT_BUFFERS * layer->buffer_patches, layer->part_patches);
    int sums = 16 * (layer->column_units + 1) * (MULTIPLIERS - 1) * WARPGROUP;
    return max_int(layer->buffers_at + patches * layer->patch_bytes + operand_bytes(layer),
                   layer->kernel_columns == 1 ? sums : 0);
}

static int part_blocks(const TrunkGradient *layer) {
    return layer->column_chunks.value * layer->input_chunks.value * layer->output_chunks.value;
}

int gradient_blocks(const TrunkGradient *layer) {
    return layer->part_count * part_blocks(layer);
}

bool gradient_shape(const Problem *p, int room, TrunkGradient *layer) {
    if (p->kernel_rows > MAX_COLUMN_UNITS) return false;
    *layer = (TrunkGradient){.part_count = 1};
    size_gradient(layer, p);
    int down = layer->patches_down.value, across = layer->patches_across.value;
    int64_t patches = (int64_t)p->batch * down * across;
    if (patches * max_int(down, across) >= INT32_MAX) return false; // too many for a Divisor
    layer->patches = layer->part_patches = (int)patches;
    size_buffers(layer, room);
    return layer->buffer_patches > 0 && gradient_shared_bytes(layer) <= room;
}

// As measured on Hopper: a patch's products, its A, and its way into shared memory; and storing the
// sums.
static double block_cycles(const TrunkGradient *layer) {
    int columns = min_int(layer->kernel_columns, MULTIPLIERS);
    int products = columns * (layer->pooled ? 2 : 4) * 4 * layer->column_units;
    int operands = layer->pooled ? 25 * (patch_sixteens(layer) + columns) : 80 * columns;
    double patch = products + operands + layer->patch_bytes / 64.0 + 40;
    double storing = columns * layer->column_units * (8 << layer->output_unit_bits);
    return divide_up(layer->patches, layer->part_count) * patch + storing;
}

static TrunkGradient *slowest_of(TrunkGradient *layers, int count) {
    TrunkGradient *slowest = NULL;
    double longest = LEAST_CYCLES;
    for (TrunkGradient *layer = layers; layer < layers + count; layer++) {
        double cycles = layer->part_count ? block_cycles(layer) : 0;
        if (cycles <= longest || layer->part_count >= min_int(MOST_PARTS, layer->patches)) continue;
        longest = cycles;
        slowest = layer;
    }
    return slowest;
}

int gradients_share(TrunkGradient *layers, int count, int multiprocessors, int dense_tiles) {
    int blocks = 0;
    double cycles = 0;
    for (int i = 0; i < count; i++) {
        blocks += gradient_blocks(&layers[i]);
        if (layers[i].part_count) cycles += part_blocks(&layers[i]) * block_cycles(&layers[i]);
    }
    double share = cycles / (1 + cycles + (double)dense_tiles * DENSE_TILE_CYCLES);
    for (TrunkGradient *layer; (layer = slowest_of(layers, count)); layer->part_count++) {
        blocks += part_blocks(layer);
        if (blocks > share * multiprocessors + 0.5) break;
    }
    blocks = 0;
    for (TrunkGradient *layer = layers; layer < layers + count; layer++) {
        if (!layer->part_count) continue;
        layer->part_patches = divide_up(layer->patches, layer->part_count);
        layer->part_count = divide_up(layer->patches, layer->part_patches);
        layer->first_block = blocks;
        blocks += gradient_blocks(layer);
    }
    return blocks;
}
