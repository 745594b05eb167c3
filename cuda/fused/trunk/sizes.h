// From a layer's Problem to the sizes in its ImagePass and TrunkGradient. The host calls these
// functions for the general kernels, and a specialised kernel calls them itself, on constants, as
// with geometry.h.
#pragma once

#include "cuda/fused/geometry.h"
#include "cuda/fused/trunk/job.h"

HOST_DEVICE void size_map(ImageMap *map, const PaddedTensor *tensor, bool pooled) {
    map->height = tensor->height;
    map->width = divisor(tensor->width);
    map->channels = tensor->channels;
    map->pooled = pooled;
}

HOST_DEVICE void size_input_map(ImageMap *map, const Problem *layer) {
    PaddedTensor tensor;
    size_input(&tensor, layer);
    size_map(map, &tensor, false);
}

HOST_DEVICE void size_output_map(ImageMap *map, const Problem *layer) {
    PaddedTensor tensor;
    size_output(&tensor, layer);
    size_map(map, &tensor, layer->flags & POOL);
}

// The map that a pass reads, with as many zeros around it as its taps reach. Planes lie 2 cells
// apart in the 8 that span the banks, as eight lanes write two pixels of four planes.
HOST_DEVICE void size_planes(ImagePass *pass, int height, int width, int channels) {
    Planes *planes = &pass->in;
    int top = max_int(pass->top, 0), left = max_int(pass->left, 0), units = channels / OCTET;
    int bottom = pass->height + pass->kernel_rows - 1 - pass->top - height;
    int right = pass->width + pass->kernel_columns - 1 - pass->left - width;
    int pitch = max_int(width + max_int(left, right), pass->width);
    int gap = max_int(top * pitch + left, bottom * pitch);
    planes->height = height;
    planes->width = width;
    planes->pitch = divisor(pitch);
    planes->gap = gap + ((2 - height * pitch - gap) & 7);
    planes->plane_bytes = (height * pitch + planes->gap) * UNIT_BYTES;
    planes->planes = units == 1 ? 1 : round_up(units, 2);
}

HOST_DEVICE void size_weights(ImagePass *pass) {
    pass->tap_groups = divide_up(pass->kernel_rows * pass->kernel_columns, GROUP_TAPS);
    pass->weights.pairs = divide_up(pass->in.planes, 2);
    pass->weights.outputs = round_up(pass->results.channels, 32);
}

HOST_DEVICE void size_forward_pass(ImagePass *pass, const Problem *layer) {
    size_output_map(&pass->results, layer);
    pass->height = layer->height;
    pass->width = layer->width;
    pass->top = layer->pad_top;
    pass->left = layer->pad_left;
    pass->kernel_rows = layer->kernel_rows;
    pass->kernel_columns = layer->kernel_columns;
    pass->by_patch = layer->flags & POOL;
    pass->patches_across = divisor(divide_up(layer->width, PATCH));
    pass->has_bias = layer->flags & BIAS;
    pass->relu = layer->flags & RELU;
    pass->dropout = layer->flags & DROPOUT;
    pass->true_channels = layer->true_channels;
    size_planes(pass, layer->in_height, layer->in_width, layer->in_channels);
    size_weights(pass);
}

// The gradient of a layer's input, which is the output of the layer `before`.
HOST_DEVICE void size_backward_pass(ImagePass *pass, const Problem *layer, const Problem *before) {
    size_output_map(&pass->results, before);
    pass->height = layer->in_height;
    pass->width = layer->in_width;
    pass->top = layer->kernel_rows - 1 - layer->pad_top;
    pass->left = layer->kernel_columns - 1 - layer->pad_left;
    pass->kernel_rows = layer->kernel_rows;
    pass->kernel_columns = layer->kernel_columns;
    pass->by_patch = false;
    pass->gated = before->flags & (RELU | DROPOUT) && !(before->flags & POOL);
    pass->dropout = before->flags & DROPOUT;
    size_planes(pass, layer->height, layer->width, layer->channels);
    size_weights(pass);
}

// Where a patch's dY, routes and X lie in its piece of shared memory.
HOST_DEVICE void size_patch(TrunkGradient *gradient) {
    int units = gradient->chunk_units.value, rows = PATCH - 1 + gradient->column_units / units;
    int values = (gradient->pooled ? PATCH_WINDOWS : PATCH * PATCH) * OCTET
                 << gradient->output_unit_bits;
    gradient->routes_at = 2 * values;
    gradient->input_at = gradient->routes_at + (gradient->pooled ? values : 0);
    int input_bytes = rows * gradient->box_columns * units * UNIT_BYTES;
    gradient->patch_bytes = round_up(gradient->input_at + input_bytes, SWIZZLE_PERIOD);
}

// All that does not depend on the batch or the card. The kernel has at most MAX_COLUMN_UNITS rows.
HOST_DEVICE void size_gradient(TrunkGradient *gradient, const Problem *layer) {
    size_input(&gradient->input, layer);
    size_output(&gradient->gradient, layer);
    gradient->pooled = layer->flags & POOL;
    gradient->has_bias = layer->flags & BIAS;
    gradient->top = layer->pad_top;
    gradient->left = layer->pad_left;
    gradient->kernel_rows = layer->kernel_rows;
    gradient->kernel_columns = layer->kernel_columns;
    gradient->patches_down = divisor(divide_up(layer->height, PATCH));
    gradient->patches_across = divisor(divide_up(layer->width, PATCH));

    int units = layer->in_channels / OCTET;
    int rows = max_int(layer->kernel_rows, 3), most = MAX_COLUMN_UNITS / rows;
    gradient->chunk_units = divisor(1 << ((units > 1 && most >= 2) + (units > 2 && most >= 4)));
    gradient->input_chunks = divisor(divide_up(units, gradient->chunk_units.value));
    gradient->output_chunks = divisor(divide_up(layer->channels, TILE_ROWS));
    gradient->column_chunks = divisor(divide_up(layer->kernel_columns, MULTIPLIERS));
    int used = rows * gradient->chunk_units.value;
    gradient->column_units = 3 << ((used > 3) + (used > 6));
    gradient->output_unit_bits = 1 + (layer->channels > 16) + (layer->channels > 32);
    gradient->box_columns = PATCH + layer->kernel_columns - 1;
    size_patch(gradient);
}
