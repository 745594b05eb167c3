#include "cpu_fast/conv_direct.h"

// Meanwhile it fetches one of the maps that the next images need.
static void multiply(const ConvChunk *chunk, Product product) {
    Upcoming *next = chunk->group->upcoming;
    while (next->end && next->from >= next->end)
        next++;
    if (next->end) {
        product.ahead = next->from;
        product.ahead_floats = (int)(next->end - next->from);
        next->from = next->end;
    }
    chunk->group->kernels->multiply(&product);
}

// results[pixel] = sum over taps of patch[tap] * flipped[tap]
void direct_forward(const ConvChunk *chunk) {
    const Conv *conv = chunk->conv;
    int kernel = conv->node.layer->kernel;
    multiply(chunk,
             (Product){
                 .rows = chunk->count * conv->height * conv->width,
                 .depth = kernel * kernel * conv->inputs,
                 .width = conv->outputs,
                 .a = chunk->in,
                 .a_rows.offsets = conv->patches,
                 .a_columns.offsets = conv->taps,
                 .b = conv->thin ? node_weights(&conv->node, chunk->group->engine) : conv->flipped,
                 .b_rows.stride = conv->outputs,
                 .c = chunk->linear,
                 .c_rows.offsets = conv->results,
             });
}

// d_flipped[tap] += sum over pixels of patch[tap] * gradient[pixel]
static void backward_thin(const ConvChunk *chunk) {
    const Conv *conv = chunk->conv;
    multiply(chunk, (Product){
                        .rows = conv->node.weights.rows,
                        .depth = gradient_pixels(chunk),
                        .width = conv->outputs,
                        .a = chunk->in,
                        .a_rows.offsets = conv->taps,
                        .a_columns.offsets = conv->patches,
                        .b = chunk->linear,
                        .b_rows.stride = conv->outputs,
                        .c = chunk->weight_gradient,
                        .c_rows.stride = conv->outputs,
                        .accumulate = true,
                    });
}

// d_patch[pixel] += sum over outputs of gradient[pixel][output] * weights[output]
Product input_gradient_product(const ConvChunk *chunk, int y) {
    const Conv *conv = chunk->conv;
    int run = conv->node.weights.block;
    return (Product){
        .rows = listed_pixels(chunk),
        .depth = conv->outputs,
        .width = run,
        .a = chunk->linear,
        .a_rows.stride = conv->outputs,
        .a_columns.stride = 1,
        .b = node_weights(&conv->node, chunk->group->engine) + y * conv->outputs * run,
        .b_rows.stride = run,
        .c = chunk->in_gradient + y * conv->node.in->grid.row,
        .c_rows.offsets = conv->patches,
        .accumulate = true,
    };
}

// d_weights[output] += sum over pixels of gradient[pixel][output] * patch[pixel]
Product weight_gradient_product(const ConvChunk *chunk, int y) {
    const Conv *conv = chunk->conv;
    int run = conv->node.weights.block;
    return (Product){
        .rows = conv->outputs,
        .depth = gradient_pixels(chunk),
        .width = run,
        .a = chunk->linear,
        .a_rows.stride = 1,
        .a_columns.stride = conv->outputs,
        .b = chunk->in + y * conv->node.in->grid.row,
        .b_rows = {.stride = 1, .offsets = conv->patches},
        .c = chunk->weight_gradient + y * conv->outputs * run,
        .c_rows.stride = run,
        .accumulate = true,
    };
}

void direct_backward(const ConvChunk *chunk) {
    if (chunk->conv->thin) {
        backward_thin(chunk);
        return;
    }
    for (int y = 0; y < chunk->conv->node.layer->kernel; y++) {
        if (chunk->weight_gradient) multiply(chunk, weight_gradient_product(chunk, y));
        if (chunk->in_gradient) multiply(chunk, input_gradient_product(chunk, y));
    }
}
