#include "cuda/fused/builder.h"

#include <stdio.h>

Launch *add_launch(Builder *builder, const char *name, const void *kernel, int blocks,
                   int threads) {
    Launch *launch = &builder->list->launches[builder->list->count++];
    *launch = (Launch){.kernel = kernel, .grid = {blocks, 1}, .threads = threads};
    snprintf(launch->name, sizeof launch->name, "%s", name);
    return launch;
}

void lead(Builder *builder, Launch *launch) {
    launch->level = ++builder->level;
    launch->leads = true;
}

enum { MICROSECOND_CYCLES = 1800 }; // roughly

Launch *add_product(Builder *builder, int stage, ProductKind kind) {
    static const char *const KINDS[] = {"forward", "input gradient", "weight gradient"};
    const Choice *choice = &builder->program->plans[stage].choices[kind];
    const Layer *layer = builder->program->packed->stages[stage].stage.head;
    Shaped shaped = {0};
    tiling_shape(&choice->problem, &choice->tiling, &shaped);
    Launch *launch = add_launch(builder, "", choice_kernel(choice), 0, shaped.block.threads);
    snprintf(launch->name, sizeof launch->name, "%s%d %s", layer->type->word, layer->number,
             KINDS[kind]);
    const Card *card = builder->program->card;
    bool has_spares = card->overlap && choice->timing.linger;
    launch->grid[0] = round_up((int)shaped.blocks, has_spares ? card->multiprocessors : 1);
    launch->choice = choice;
    launch->shared_bytes = shaped.block.shared_bytes;
    if (choice->timing.apart)
        launch->shared_bytes = max_int(launch->shared_bytes, card->multiprocessor_shared_bytes / 2);
    launch->late = choice->timing.late;
    launch->job = shaped.job;
    launch->job.linger_cycles = MICROSECOND_CYCLES * choice->timing.linger;
    return launch;
}

void spread_over_image(Launch *launch, const PaddedTensor *tensor) {
    int quads = tensor->height * tensor->width * tensor->channels / 4;
    launch->grid[1] = min_int(divide_up(quads, 2 * launch->threads), 1024);
}

static int group_of(const Builder *builder, int stage) {
    return builder->program->packed->stages[stage].stage.head->weight_group;
}

const Optimizer *optimizer_of(const Builder *builder, int stage) {
    return &builder->program->request->network->groups[group_of(builder, stage)].optimizer;
}

const GroupStep *group_step_of(const Builder *builder, int stage) {
    return &builder->inputs->header->groups[group_of(builder, stage)];
}

Parameters parameters_of(const Builder *builder, int stage) {
    const PackedStage *own = &builder->program->packed->stages[stage];
    const Weights *all = builder->program->weights;
    Parameters parameters = {.master = all->master + own->offset,
                             .rounded = builder->bf16 ? all->rounded + own->offset : NULL,
                             .weight_count = own->weight_count,
                             .count = own->count};
    for (int slot = 0; slot < optimizer_of(builder, stage)->slots; slot++)
        parameters.slots[slot] = all->slots[slot] + own->offset;
    return parameters;
}

void *working_weights(const Builder *builder, int stage) {
    Parameters parameters = parameters_of(builder, stage);
    return builder->bf16 ? parameters.rounded : parameters.master;
}

Source input_of(const Builder *builder, int stage) {
    const StagePlan *plans = builder->program->plans;
    Source source = {.tensor.values = stage ? plans[stage - 1].out : builder->inputs->input.values};
    size_input(&source.tensor, &plans[stage].problem);
    return source;
}

Source parts_of(const Builder *builder, int stage) {
    const StagePlan *plan = &builder->program->plans[stage];
    Source source = {{.values = plan->sum_parts}, plan->choices[FORWARD].tiling.parts};
    size_output(&source.tensor, &plan->problem);
    return source;
}

Epilogue epilogue_of(const Builder *builder, int stage) {
    const PackedStage *own = &builder->program->packed->stages[stage];
    const StagePlan *plan = &builder->program->plans[stage];
    Epilogue epilogue = {.out.values = plan->out, .routes = plan->routes, .keep_scale = 1};
    size_epilogue(&epilogue, &plan->problem);
    if (epilogue.has_bias) epilogue.bias = parameters_of(builder, stage).master + own->weight_count;
    if (epilogue.dropout) {
        epilogue.keys = builder->inputs->keys + own->dropout_slot * builder->program->batch;
        epilogue.drop_threshold = own->stage.tail[TAIL_DROPOUT]->drop_threshold;
        epilogue.keep_scale = own->stage.tail[TAIL_DROPOUT]->keep_scale;
    }
    return epilogue;
}

Gate gate_of(const Builder *builder, int stage) {
    if (stage < 0) return (Gate){0};
    Epilogue epilogue = epilogue_of(builder, stage);
    Gate gate = {epilogue.out, !epilogue.pool && (epilogue.relu || epilogue.dropout),
                 epilogue.routes, epilogue.keep_scale};
    gate.gradient.values = builder->program->plans[stage].gradient;
    return gate;
}
