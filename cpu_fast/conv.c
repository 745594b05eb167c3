// Convolutions, a chunk of images at a time. Each chunk takes the cheapest method for the zeros
// that it holds. The choice depends on its values alone, so a rerun makes the same one.
#include "cpu_fast/plan.h"

// What a multiplication costs in the sparse product, against one in the dense.
#define SPARSE_COST 1.7

static bool sparse_pays(const Conv *conv, int nonzero, int dense_count) {
    return nonzero * SPARSE_COST < dense_count * conv->dense_cost;
}

// results[pixel] = sum over taps of patch[tap] * flipped[tap]
static void forward_direct(const Stage *stage, const Group *group, int image, int count) {
    const Conv *conv = &stage->conv;
    group->plan->kernels->multiply(&(Product){
        .rows = count * conv->height * conv->width,
        .depth = stage->layer->kernel * stage->layer->kernel * conv->inputs,
        .width = conv->outputs,
        .a = image_values(stage->in, group->first + image),
        .a_rows.offsets = conv->patches,
        .a_columns.offsets = conv->taps,
        .b = conv->thin ? group->plan->vectors[0] + stage->weights : conv->flipped,
        .b_rows.stride = conv->outputs,
        .c = group->worker->scratch[SCRATCH_LINEAR],
        .c_rows.offsets = conv->results,
    });
}

// Each non-zero input adds its flipped filters to the outputs around it. False if too few are zero.
static bool forward_sparse(const Stage *stage, const Group *group, int image, int count) {
    const Conv *conv = &stage->conv;
    const Kernels *kernels = group->plan->kernels;
    const float *in = image_values(stage->in, group->first + image);
    int pixels = count * stage->in->grid.shape.height * stage->in->grid.shape.width;
    Axis sources = {.offsets = conv->sources};
    int nonzero = kernels->count_nonzero(in, sources, pixels, conv->inputs);
    if (!sparse_pays(conv, nonzero, count * conv->height * conv->width * conv->inputs))
        return false;

    Lists lists = lists_in_scratch(group->worker, SCRATCH_ROW_STARTS);
    kernels->list_nonzero(in, sources, pixels, conv->inputs, &lists);
    float *result = group->worker->scratch[SCRATCH_LINEAR];
    clear(result, (size_t)count * conv->result.image);
    int run = stage->layer->kernel * conv->outputs;
    for (int y = 0; y < stage->layer->kernel; y++) {
        Product product = {.rows = pixels,
                           .depth = conv->inputs,
                           .width = run,
                           .b = conv->flipped + y * conv->inputs * run,
                           .b_rows.stride = run,
                           .c = result + y * conv->result.row,
                           .c_rows.offsets = conv->targets,
                           .accumulate = true};
        kernels->multiply_sparse(&product, &lists);
    }
    return true;
}

void conv_stage_forward(const Stage *stage, const Group *group) {
    const Conv *conv = &stage->conv;
    float *result = (float *)group->worker->scratch[SCRATCH_LINEAR] + conv->result.origin;
    for (int image = 0, chunks = divide_up(group->count, conv->chunk); chunks > 0; chunks--) {
        int count = divide_up(group->count - image, chunks);
        if (!conv->sparse_forward || !forward_sparse(stage, group, image, count))
            (conv->tile ? winograd_forward : forward_direct)(stage, group, image, count);
        for (int i = 0; i < count; i++, image++)
            tail_forward_image(stage, group, image, result + i * conv->result.image,
                               conv->result.row);
    }
}

// From here on, SCRATCH_LINEAR holds the results' gradient as a matrix [pixels][outputs].

// d_flipped[tap] += sum over pixels of patch[tap] * gradient[pixel]
static void backward_thin(const Stage *stage, const Group *group, int image, int pixels) {
    const Conv *conv = &stage->conv;
    group->plan->kernels->multiply(&(Product){
        .rows = stage->layer->kernel * stage->layer->kernel * conv->inputs,
        .depth = pixels,
        .width = conv->outputs,
        .a = image_values(stage->in, group->first + image),
        .a_rows.offsets = conv->taps,
        .a_columns.offsets = conv->patches,
        .b = group->worker->scratch[SCRATCH_LINEAR],
        .b_rows.stride = conv->outputs,
        .c = group->part->gradient + stage->weights,
        .c_rows.stride = conv->outputs,
        .accumulate = true,
    });
}

// For kernel row y: d_patch[pixel] += sum over outputs of gradient[pixel][output] * weights[output]
static Product input_product(const Stage *stage, const Group *group, int image, int pixels, int y) {
    const Conv *conv = &stage->conv;
    int run = stage->layer->kernel * conv->inputs;
    return (Product){
        .rows = pixels,
        .depth = conv->outputs,
        .width = run,
        .a = group->worker->scratch[SCRATCH_LINEAR],
        .a_rows.stride = conv->outputs,
        .a_columns.stride = 1,
        .b = group->plan->vectors[0] + stage->weights + y * conv->outputs * run,
        .b_rows.stride = run,
        .c = image_gradient(group, stage->in, image) + y * stage->in->grid.row,
        .c_rows.offsets = conv->patches,
        .accumulate = true,
    };
}

// For kernel row y: d_weights[output] += sum over pixels of gradient[pixel][output] * patch[pixel]
static Product weight_product(const Stage *stage, const Group *group, int image, int pixels,
                              int y) {
    const Conv *conv = &stage->conv;
    int run = stage->layer->kernel * conv->inputs;
    return (Product){
        .rows = conv->outputs,
        .depth = pixels,
        .width = run,
        .a = group->worker->scratch[SCRATCH_LINEAR],
        .a_rows.stride = 1,
        .a_columns.stride = conv->outputs,
        .b = image_values(stage->in, group->first + image) + y * stage->in->grid.row,
        .b_rows = {.stride = 1, .offsets = conv->patches},
        .c = group->part->gradient + stage->weights + y * conv->outputs * run,
        .c_rows.stride = run,
        .accumulate = true,
    };
}

static void backward_direct(const Stage *stage, const Group *group, int image, int pixels) {
    for (int y = 0; y < stage->layer->kernel; y++) {
        Product weights = weight_product(stage, group, image, pixels, y);
        Product input = input_product(stage, group, image, pixels, y);
        group->plan->kernels->multiply(&weights);
        if (stage->passes_gradient) group->plan->kernels->multiply(&input);
    }
}

static void backward_sparse(const Stage *stage, const Group *group, int image, int pixels) {
    const Conv *conv = &stage->conv;
    const Kernels *kernels = group->plan->kernels;
    Lists by_pixel = lists_in_scratch(group->worker, SCRATCH_ROW_STARTS);
    Lists by_output = lists_in_scratch(group->worker, SCRATCH_COLUMN_STARTS);
    kernels->list_nonzero(group->worker->scratch[SCRATCH_LINEAR], (Axis){.stride = conv->outputs},
                          pixels, conv->outputs, &by_pixel);
    for (int first = 0; first < pixels; first += conv->band) {
        lists_transpose(&by_pixel, first, min_int(conv->band, pixels - first),
                        (Axis){.offsets = conv->patches}, conv->outputs, &by_output);
        for (int y = 0; y < stage->layer->kernel; y++) {
            Product weights = weight_product(stage, group, image, pixels, y);
            kernels->multiply_sparse(&weights, &by_output);
        }
    }
    for (int y = 0; stage->passes_gradient && y < stage->layer->kernel; y++) {
        Product input = input_product(stage, group, image, pixels, y);
        kernels->multiply_sparse(&input, &by_pixel);
    }
}

static bool gradient_is_sparse(const Stage *stage, const Group *group, int count) {
    const Conv *conv = &stage->conv;
    if (conv->always_sparse_backward) return true;
    const float *gradient = group->worker->scratch[SCRATCH_LINEAR];
    int nonzero =
        group->plan->kernels->count_nonzero(gradient, (Axis){0}, 1, count * conv->gradient.image);
    return sparse_pays(conv, nonzero, count * conv->height * conv->width * conv->outputs);
}

// Takes a chunk's gradient back through the tail, and adds up the bias's.
static void gather_gradient(const Stage *stage, const Group *group, int image, int count) {
    const Conv *conv = &stage->conv;
    float *gradient = group->worker->scratch[SCRATCH_LINEAR];
    const Grid *grid = &conv->gradient;
    if (grid->shape.height > conv->height || grid->shape.width > conv->width)
        clear(gradient, (size_t)count * grid->image);
    for (int i = 0; i < count; i++)
        tail_backward_image(stage, group, image + i, gradient + i * grid->image, grid->row);
    if (stage->layer->bias_count)
        group->plan->kernels->add_rows(gradient, conv->outputs, count * grid->image / grid->pixel,
                                       conv->outputs, group->part->gradient + stage->bias);
}

void conv_stage_backward(const Stage *stage, const Group *group) {
    const Conv *conv = &stage->conv;
    size_t end = stage->bias + (stage->layer->bias_count ? conv->outputs : 0);
    if (group->opens_part) clear(group->part->gradient + stage->weights, end - stage->weights);
    int winograd_chunks = 0;
    for (int image = 0, chunks = divide_up(group->count, conv->chunk); chunks > 0; chunks--) {
        int count = divide_up(group->count - image, chunks);
        int pixels = count * conv->gradient.shape.height * conv->gradient.shape.width;
        gather_gradient(stage, group, image, count);
        if (stage->passes_gradient)
            clear(image_gradient(group, stage->in, image), (size_t)count * stage->in->grid.image);
        if (conv->thin)
            backward_thin(stage, group, image, pixels);
        else if (gradient_is_sparse(stage, group, count))
            backward_sparse(stage, group, image, pixels);
        else if (conv->tile)
            winograd_backward(stage, group, image, count, winograd_chunks++ == 0);
        else
            backward_direct(stage, group, image, pixels);
        image += count;
    }
    if (winograd_chunks) winograd_close(stage, group);
}
