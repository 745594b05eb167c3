#include "cuda/fused/backward_launches.h"

#include "cuda/fused/trunk_launches.h"

static void add_input_gradient(Builder *builder, int s) {
    const StagePlan *plan = &builder->program->plans[s];
    Gate gate = gate_of(builder, s - 1);
    Launch *launch;
    if (builder->program->packed->stages[s].stage.head) {
        launch = add_product(builder, s, INPUT_GRADIENT);
        ProductJob *job = &launch->job.product;
        job->input.source.values = plan->gradient;
        job->input.routes = plan->routes;
        job->weights.source.values = working_weights(builder, s);
        size_input(&gate.gradient, &plan->problem); // a dense layer sees it flat
        job->gate = gate;
    } else {
        launch = add_launch(builder, "pointwise backward", pointwise_backward_kernel(builder->bf16),
                            builder->program->batch, 128);
        launch->job.pointwise = (PointwiseJob){
            .epilogue = epilogue_of(builder, s), .gradient = plan->gradient, .gate = gate};
        spread_over_image(launch, &gate.gradient);
    }
    lead(builder, launch);
}

static Launch *add_weight_gradient(Builder *builder, int s) {
    const StagePlan *plan = &builder->program->plans[s];
    Launch *launch = add_product(builder, s, WEIGHT_GRADIENT);
    GradientJob *job = &launch->job.gradient;
    job->gradient.source.values = plan->gradient;
    job->gradient.routes = plan->routes;
    job->input.source = input_of(builder, s).tensor;
    job->parameters = parameters_of(builder, s);
    job->parts = plan->gradient_parts;
    job->optimizer = *optimizer_of(builder, s);
    job->step = group_step_of(builder, s);
    return launch;
}

// One level, for the stages whose weight gradients are in parts.
static void add_updates(Builder *builder) {
    const Program *program = builder->program;
    const int level = builder->level + 1;
    Launch *launch = NULL;
    const int first = builder->list->count;
    add_trunk_update(builder, false);
    for (int s = 0; s < program->packed->count; s++) {
        const StagePlan *plan = &program->plans[s];
        if (!plan->gradient_parts) continue;
        const GroupStep *step = group_step_of(builder, s);
        if (!launch || launch->job.update.tensor_count == UPDATE_MAX_TENSORS ||
            launch->job.update.step != step) {
            launch = add_launch(builder, "update", update_kernel(), 0, UPDATE_THREADS);
            launch->level = level;
            if (builder->level < level) lead(builder, launch);
            builder->list->launches[first].joins = true;
            launch->shared_bytes = 16 * UPDATE_THREADS;
            launch->job.update.optimizer = *optimizer_of(builder, s);
            launch->job.update.step = step;
        }
        int parts = plan->choices[WEIGHT_GRADIENT].tiling.parts;
        UpdateTensor tensor = {parameters_of(builder, s), plan->gradient_parts, parts,
                               lane_bits_for(divide_up(parts, UPDATE_IN_FLIGHT)), launch->grid[0]};
        launch->grid[0] +=
            divide_up(tensor.parameters.count / 4, UPDATE_THREADS >> tensor.lane_bits);
        launch->job.update.tensors[launch->job.update.tensor_count++] = tensor;
    }
}

static bool backward_leaves_room(const Program *program) {
    int blocks = program->trunk.backward.bands * program->batch;
    return blocks && 4 * blocks <= 3 * program->card->multiprocessors;
}

// The latest level is that of the stage's input gradient. A kernel that updates its weights at
// once must follow the one that reads them; after a trunk it goes beside the trunk's gradients, or
// its backward pass if that leaves room.
static void add_stage_gradient(Builder *builder, int s, bool in_head) {
    const Program *program = builder->program;
    Launch *launch = add_weight_gradient(builder, s);
    bool waits = in_head || !launch->job.gradient.parts;
    int delay = waits + launch->choice->timing.delay;
    if (program->trunk.count && waits)
        delay = s - program->trunk.resident + 2 - backward_leaves_room(program);
    launch->level = builder->level + delay;
    if (!program_needs_input_gradient(program, s)) lead(builder, launch);
}

// The levels that last use what a stage's update needs, and what it changes.
typedef struct {
    int wrote_gradient, read_weights;
} LastUse;

// All at the latest level, or at a new one if that is too early.
static void add_dense_updates(Builder *builder, const LastUse *uses) {
    const Program *program = builder->program;
    const int slots = program->request->network->slots;
    int level = builder->level;
    for (int s = 0; s < program->packed->count; s++)
        if (program_updates_dense(program, s)) level = max_int(level, uses[s].read_weights + 1);
    Launch *launch = NULL;
    for (int s = program->packed->count - 1; s >= 0; s--) {
        if (!program_updates_dense(program, s)) continue;
        if (!launch || launch->job.dense.count == DENSE_MAX_LAYERS) {
            launch =
                add_launch(builder, "dense updates", dense_update_kernel(slots), 0, DENSE_THREADS);
            launch->shared_bytes = dense_shared_bytes(program->batch);
            launch->level = level;
            if (builder->level < level) lead(builder, launch);
        }
        DenseUpdate layer = {input_of(builder, s).tensor,
                             gate_of(builder, s).gradient,
                             parameters_of(builder, s),
                             *optimizer_of(builder, s),
                             group_step_of(builder, s),
                             uses[s].wrote_gradient < level - 1,
                             divisor(divide_up(program->plans[s].problem.channels, DENSE_TILE))};
        launch->job.dense.first_blocks[launch->job.dense.count] = launch->grid[0];
        launch->grid[0] += dense_tiles(&program->plans[s].problem);
        launch->job.dense.layers[launch->job.dense.count++] = layer;
    }
}

void add_backward_pass(Builder *builder) {
    const Program *program = builder->program;
    const int begin = builder->list->count;
    LastUse uses[MAX_LAYERS] = {0};
    for (int s = program->packed->count - 1, written = builder->level;
         s >= program->trunk.resident && program_runs_backward(program, s); s--) {
        bool in_head = program->has_head && s == program->packed->count - 1;
        if (program_needs_input_gradient(program, s) && !in_head) add_input_gradient(builder, s);
        uses[s] = (LastUse){written, builder->level};
        written = builder->level;
        if (program_has_product(program, s, WEIGHT_GRADIENT))
            add_stage_gradient(builder, s, in_head);
    }
    add_trunk_backward(builder);
    add_trunk_gradients(builder);
    add_dense_updates(builder, uses);
    const int last_for_parts = builder->level, end = builder->list->count;
    add_updates(builder);
    for (int i = begin; i < end; i++) {
        Launch *launch = &builder->list->launches[i];
        bool leaves_parts = launch->choice && launch->choice->tiling.parts > 1;
        launch->level = min_int(launch->level, leaves_parts ? last_for_parts : builder->level);
    }
}
