#include "cuda/fused/trunk_launches.h"

static TrunkJob *add_level(Builder *builder, const char *name, const void *kernel, int blocks,
                           int threads, int shared_bytes) {
    Launch *launch = add_launch(builder, name, kernel, blocks, threads);
    launch->shared_bytes = shared_bytes;
    launch->has_trunk_job = true;
    lead(builder, launch);
    return &launch->trunk;
}

// A kernel that starts early would get two blocks on each multiprocessor that was idle.
static void keep_apart(const Card *card, Launch *launch) {
    if (card->overlap && launch_blocks(launch) <= card->multiprocessors)
        launch->shared_bytes = max_int(launch->shared_bytes, card->multiprocessor_shared_bytes / 2);
}

static ConvolveJob *add_convolutions(Builder *builder, const char *name, const void *kernel,
                                     const ConvolvePlan *plan) {
    TrunkJob *job = add_level(builder, name, kernel, builder->program->batch, CONVOLVE_THREADS,
                              plan->shared_bytes);
    Launch *launch = &builder->list->launches[builder->list->count - 1];
    launch->grid[1] = plan->bands;
    keep_apart(builder->program->card, launch);
    job->convolve = plan->job;
    return &job->convolve;
}

void add_trunk_forward(Builder *builder) {
    const Trunk *trunk = &builder->program->trunk;
    if (!trunk->resident) return;
    ConvolveJob *job = add_convolutions(builder, "trunk forward",
                                        trunk_forward_kernel(trunk->entry), &trunk->forward);
    job->source.values = builder->inputs->input.values;
    job->source_settled = builder->level == 0; // a gather is never in a step's last level
    for (int s = 0; s < job->pass_count; s++) {
        ImagePass *pass = &job->passes[s];
        Epilogue epilogue = epilogue_of(builder, s);
        pass->results.values = epilogue.out.values;
        pass->results.routes = epilogue.routes;
        pass->bias = epilogue.bias;
        pass->keys = epilogue.keys;
        pass->drop_threshold = epilogue.drop_threshold;
        pass->scale = epilogue.keep_scale;
    }
}

static void point_at_gradient(const Builder *builder, int s, ImageMap *map) {
    map->values = builder->program->plans[s].gradient;
    map->routes = builder->program->plans[s].routes;
}

void add_trunk_backward(Builder *builder) {
    const Trunk *trunk = &builder->program->trunk;
    if (!trunk->backward.job.pass_count) return;
    ConvolveJob *job = add_convolutions(builder, "trunk backward",
                                        trunk_backward_kernel(trunk->entry), &trunk->backward);
    point_at_gradient(builder, trunk->resident - 1, &job->source);
    for (int i = 0; i < job->pass_count; i++) {
        int before = trunk->resident - 2 - i;
        point_at_gradient(builder, before, &job->passes[i].results);
        job->passes[i].scale = gate_of(builder, before).scale;
    }
}

void add_trunk_gradients(Builder *builder) {
    const Program *program = builder->program;
    const Trunk *trunk = &program->trunk;
    if (!trunk->gradient_blocks) return;
    TrunkGradientJob *job =
        &add_level(builder, "trunk gradients", trunk_gradient_kernel(trunk->gradient_entry),
                   trunk->gradient_blocks, GRADIENT_THREADS, trunk->gradient_shared_bytes)
             ->gradients;
    job->count = 0;
    // What follows it needs nothing that the backward pass makes or reads.
    builder->list->launches[builder->list->count - 1].early = trunk->backward.job.pass_count > 0;
    for (int s = 0; s < trunk->count; s++) {
        if (!trunk->gradients[s].part_count) continue;
        job->first_blocks[job->count] = trunk->gradients[s].first_block;
        TrunkGradient *layer = &job->layers[job->count++];
        *layer = trunk->gradients[s];
        layer->input = input_of(builder, s).tensor;
        layer->gradient.values = program->plans[s].gradient;
        layer->routes = program->plans[s].routes;
        layer->parts = program->plans[s].trunk_parts;
    }
}

static TrunkUpdate update_of(const Builder *builder, int s, bool only_copies) {
    const Trunk *trunk = &builder->program->trunk;
    const TrunkGradient *gradient = &trunk->gradients[s];
    TrunkUpdate update = {.parameters = parameters_of(builder, s),
                          .optimizer = *optimizer_of(builder, s),
                          .step = only_copies ? NULL : group_step_of(builder, s),
                          .parts = builder->program->plans[s].trunk_parts,
                          .part_count = only_copies ? 0 : gradient->part_count,
                          .fragments = part_fragments(gradient),
                          .row_fragments = divisor(row_fragments(gradient)),
                          .input_units = divisor(gradient->input.channels / OCTET),
                          .taps = gradient->kernel_rows * gradient->kernel_columns,
                          .outputs = gradient->gradient.channels,
                          .paired_rows = gradient->pooled};
    update.sharer_bits = max_int(lane_bits_for(divide_up(update.part_count, UPDATE_IN_FLIGHT)), 1);
    int backward_pass = trunk->resident - 1 - s;
    if (s < trunk->resident) update.forward = trunk->forward.job.passes[s].weights;
    if (s < trunk->resident && backward_pass < trunk->backward.job.pass_count)
        update.backward = trunk->backward.job.passes[backward_pass].weights;
    return update;
}

void add_trunk_update(Builder *builder, bool only_copies) {
    const Trunk *trunk = &builder->program->trunk;
    TrunkUpdateJob job = {0};
    int blocks = 0;
    for (int s = 0; s < trunk->count; s++) {
        if (only_copies ? s >= trunk->resident : !trunk->gradients[s].part_count) continue;
        job.first_blocks[job.count] = blocks;
        TrunkUpdate *layer = &job.layers[job.count++];
        *layer = update_of(builder, s, only_copies);
        blocks += divide_up(layer->fragments << layer->sharer_bits, TRUNK_UPDATE_WARPS);
    }
    if (!blocks) return;
    const int threads = TRUNK_UPDATE_WARPS * WARP;
    add_level(builder, "trunk update", trunk_update_kernel(), blocks, threads, 16 * threads)
        ->update = job;
}
