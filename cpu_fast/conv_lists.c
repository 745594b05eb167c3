#include "cpu_fast/conv_lists.h"

#include "cpu_fast/tail.h"

void input_lists_reserve(Conv *conv, Reservation *memory) {
    const Grid *in = &conv->node.in->grid;
    int height = in->shape.height, width = in->shape.width;
    conv->sources = conv_table(memory, conv, height, width, in, in->origin, 1);
    size_t rows = (size_t)conv->chunk * height * width;
    lists_need(memory, SCRATCH_ROW_STARTS, rows, rows * conv->inputs);
}

static void reserve_windows(Conv *conv, Reservation *memory, size_t pixels, int windows) {
    const Grid *grid = &conv->gradient;
    int *next = reserve_buffer(memory, pixels, sizeof *next);
    conv->window_rows = next;
    for (int image = 0; next && image < conv->chunk; image++)
        for (int y = 0; y < conv->height; y++)
            for (int x = 0; x < conv->width; x++)
                *next++ = image * grid->image + y / 2 * grid->row + x / 2 * grid->pixel;
    size_t floats = (size_t)round_up(windows, MAX_LANES) * conv->outputs;
    need_scratch(memory, SCRATCH_LINEAR, floats);
    need_scratch(memory, SCRATCH_WINNING_PATCHES, floats);
    need_scratch(memory, SCRATCH_TURNED_GRADIENT, (size_t)odd_lines(conv->band) * conv->outputs);
    need_scratch(memory, SCRATCH_TURNED_PATCHES, (size_t)odd_lines(conv->band) * conv->outputs);
}

void gradient_lists_reserve(Conv *conv, Reservation *memory) {
    size_t pixels = (size_t)conv->chunk * conv->listed.height * conv->listed.width;
    int rows = conv->chunk * conv->gradient.shape.height * conv->gradient.shape.width;
    if (conv->pooled) reserve_windows(conv, memory, pixels, rows);
    lists_need(memory, SCRATCH_ROW_STARTS, pixels, (size_t)rows * conv->outputs);
    lists_need(memory, SCRATCH_COLUMN_STARTS, conv->outputs, (size_t)conv->band * conv->outputs);
}

void gather_pooled_gradient(const ConvChunk *chunk, int image) {
    const Conv *conv = chunk->conv;
    const ImageGroup *group = chunk->group;
    WindowGradient to = {.patches = conv->windows,
                         .down = conv->node.layer->stride * conv->node.in->grid.row,
                         .across = conv->node.layer->stride * conv->node.in->grid.pixel,
                         .values = chunk->linear,
                         .winning_patches = group->worker->scratch[SCRATCH_WINNING_PATCHES]};
    int windows = conv->gradient.shape.height * conv->gradient.shape.width;
    for (int i = 0; i < chunk->count; i++) {
        TailImage found = tail_find_image(&conv->node, group, image + i);
        group->kernels->gather_windows(&conv->node.tail, &found, &to, i * windows);
    }
    int rows = gradient_pixels(chunk); // they are transposed in whole vectors
    clear(to.values + rows * conv->outputs, (round_up(rows, MAX_LANES) - rows) * conv->outputs);
}

void list_inputs(const ConvChunk *chunk, Range channels, const Lists *by_pixel) {
    chunk->group->kernels->list_nonzero(chunk->in + channels.first, NULL,
                                        (Axis){.offsets = chunk->conv->sources},
                                        input_pixels(chunk), channels.count, by_pixel);
}

void list_gradient(const ConvChunk *chunk, Range channels, const Lists *by_pixel) {
    const Conv *conv = chunk->conv;
    const Kernels *kernels = chunk->group->kernels;
    const float *values = chunk->linear + channels.first;
    const int *winning_patches = chunk->group->worker->scratch[SCRATCH_WINNING_PATCHES];
    if (conv->pooled)
        kernels->list_winners(values, winning_patches + channels.first, conv->window_rows,
                              conv->patches, listed_pixels(chunk), channels.count, by_pixel);
    else
        kernels->list_nonzero(values, NULL, (Axis){.stride = conv->outputs}, listed_pixels(chunk),
                              channels.count, by_pixel);
}

// Windows are few enough to be transposed whole, which is quicker than sorting the entries.
static void list_windows_by_output(const ConvChunk *chunk, Range band, const Lists *lists) {
    const Kernels *kernels = chunk->group->kernels;
    void *const *scratch = chunk->group->worker->scratch;
    int outputs = chunk->conv->outputs, rows = round_up(band.count, kernels->lanes),
        row = odd_lines(rows);
    const float *patches = scratch[SCRATCH_WINNING_PATCHES]; // their bits are only moved
    kernels->transpose(chunk->linear + band.first * outputs, outputs, rows, outputs,
                       scratch[SCRATCH_TURNED_GRADIENT], row);
    kernels->transpose(patches + band.first * outputs, outputs, rows, outputs,
                       scratch[SCRATCH_TURNED_PATCHES], row);
    kernels->list_nonzero(scratch[SCRATCH_TURNED_GRADIENT], scratch[SCRATCH_TURNED_PATCHES],
                          (Axis){.stride = row}, outputs, rows, lists);
}

void list_gradient_by_output(const ConvChunk *chunk, const Lists *by_pixel, Range band,
                             const Lists *by_output) {
    const Conv *conv = chunk->conv;
    if (conv->pooled)
        list_windows_by_output(chunk, band, by_output);
    else
        lists_transpose(by_pixel, band.first, band.count, (Axis){.offsets = conv->patches},
                        conv->outputs, by_output);
}
