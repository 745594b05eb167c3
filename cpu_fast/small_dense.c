// A dense layer whose weights fit a core's cache, such as the one that gives the logits. Like a
// convolution it works a group at a time and sums its gradient by part, so it ends no run.
// The weights are [outputs][inputs].
#include "cpu_fast/plan.h"

// out[image] = bias + sum over inputs of in[image][input] * transposed[input]
void small_dense_forward(const Stage *stage, const Group *group) {
    const Plan *plan = group->plan;
    const Dense *dense = &stage->dense;
    const Grid *grid = &stage->out->grid;
    float *transposed = group->worker->scratch[SCRATCH_BLOCK];
    float *out = image_values(stage->out, group->first) + grid->origin;
    plan->kernels->transpose(plan->vectors[0] + stage->weights, dense->inputs, dense->outputs,
                             dense->inputs, transposed, dense->outputs);
    for (int image = 0; stage->layer->bias_count && image < group->count; image++)
        memcpy(out + image * grid->image, plan->vectors[0] + stage->bias,
               dense->outputs * sizeof *out);
    plan->kernels->multiply(&(Product){.rows = group->count,
                                       .depth = dense->inputs,
                                       .width = dense->outputs,
                                       .a = image_values(stage->in, group->first),
                                       .a_rows.stride = stage->in->grid.image,
                                       .a_columns.stride = 1,
                                       .b = transposed,
                                       .b_rows.stride = dense->outputs,
                                       .c = out,
                                       .c_rows.stride = grid->image,
                                       .accumulate = stage->layer->bias_count > 0});
}

// d_weights[output] += sum over images of d_out[image][output] * in[image]
// d_in[image] = sum over outputs of d_out[image][output] * weights[output]
void small_dense_backward(const Stage *stage, const Group *group) {
    const Plan *plan = group->plan;
    const Dense *dense = &stage->dense;
    const Grid *in = &stage->in->grid, *out = &stage->out->grid;
    const float *gradient = image_gradient(group, stage->out, 0) + out->origin;
    float *sums = group->part->gradient;
    plan->kernels->multiply(&(Product){.rows = out->shape.channels,
                                       .depth = group->count,
                                       .width = dense->inputs,
                                       .a = gradient,
                                       .a_rows.stride = 1,
                                       .a_columns.stride = out->image,
                                       .b = image_values(stage->in, group->first),
                                       .b_rows.stride = in->image,
                                       .c = sums + stage->weights,
                                       .c_rows.stride = dense->inputs,
                                       .accumulate = !group->opens_part});
    if (stage->layer->bias_count) {
        if (group->opens_part) clear(sums + stage->bias, dense->outputs);
        plan->kernels->add_rows(gradient, out->image, group->count, dense->outputs,
                                sums + stage->bias);
    }
    if (!stage->passes_gradient) return;
    plan->kernels->multiply(&(Product){.rows = group->count,
                                       .depth = out->shape.channels,
                                       .width = dense->inputs,
                                       .a = gradient,
                                       .a_rows.stride = out->image,
                                       .a_columns.stride = 1,
                                       .b = plan->vectors[0] + stage->weights,
                                       .b_rows.stride = dense->inputs,
                                       .c = image_gradient(group, stage->in, 0),
                                       .c_rows.stride = in->image});
}
