#include "cuda/fused/launches.h"

#include "cuda/fused/backward_launches.h"
#include "cuda/fused/trunk_launches.h"

// The weights are last written in the final level of the step before.
static bool weights_settled(const Builder *builder) {
    return builder->level >= 0;
}

// A block's box of an image waits in shared memory, as floats, while it is folded.
static void cut_gather(Launch *launch, int unit) {
    GatherJob *job = &launch->job.gather;
    const PaddedTensor *input = &job->to.input;
    if (job->layout == INPUT_FLAT) {
        spread_over_image(launch, input);
        return;
    }
    Tiling tile = {.images = 1, .columns = min_int(input->width, 256)};
    int row_numbers = (tile.columns + job->fold - 1) * job->channels.value;
    tile.rows = divide_up(input->height,
                          divide_up(input->height, max_int(2 * GATHER_THREADS / row_numbers, 1)));
    job->tiles = cut_tiles(&tile, input->images, input->height, input->width);
    job->box_columns = divisor(tile.columns + job->fold - 1);
    job->units = divisor(input->channels / unit);
    launch->grid[0] = job->tiles.count;
    launch->shared_bytes = 4 * tile.rows * row_numbers;
}

static Launch *add_gather(Builder *builder, Split split, int step) {
    const Program *program = builder->program;
    const Network *network = program->request->network;
    Launch *launch =
        add_launch(builder, "gather", gather_kernel(builder->bf16), program->batch, GATHER_THREADS);
    const bool folded = program->packed->layout == INPUT_FOLDED;
    launch->job.gather = (GatherJob){
        .to = program->inputs[program->trains ? step % 2 : 0],
        .transform = network->input,
        .layout = program->packed->layout,
        .fold = folded ? network->layers[0].kernel : 1,
        .fold_left = folded ? network->layers[0].pad_left : 0,
        .channels = divisor(network->input.shape.channels),
        .pixels = program->feed.pixels[split],
        .steps = program->feed.steps,
        .samples = program->feed.samples,
        .cursor = program->feed.cursor,
        .ahead = step,
        .dropout_layers = program->dropout_layers,
        .dropout_count = program->trains ? program->packed->dropout_count : 0,
        .group_count = network->group_count,
    };
    cut_gather(launch, unit_numbers(&program->plans[0].problem));
    return launch;
}

static void add_pointwise_forward(Builder *builder, int s, Source source) {
    Launch *launch =
        add_launch(builder, "pointwise forward", pointwise_forward_kernel(builder->bf16),
                   builder->program->batch, 128);
    launch->job.pointwise = (PointwiseJob){.source = source, .epilogue = epilogue_of(builder, s)};
    spread_over_image(launch, &launch->job.pointwise.epilogue.out);
    lead(builder, launch);
}

static void add_forward(Builder *builder, int s) {
    const StagePlan *plan = &builder->program->plans[s];
    if (!builder->program->packed->stages[s].stage.head) {
        add_pointwise_forward(builder, s, input_of(builder, s));
        return;
    }
    Launch *launch = add_product(builder, s, FORWARD);
    ProductJob *job = &launch->job.product;
    job->input.source = input_of(builder, s).tensor;
    job->weights.source.values = working_weights(builder, s);
    job->weights_settled = weights_settled(builder);
    job->input_settled = builder->level < 0; // gather_level is never a step's last
    job->epilogue = epilogue_of(builder, s);
    job->parts = plan->sum_parts;
    lead(builder, launch);
    if (plan->sum_parts && !(launch->choice->problem.flags & FEEDS_HEAD))
        add_pointwise_forward(builder, s, parts_of(builder, s));
}

static void add_head(Builder *builder) {
    const Program *program = builder->program;
    const int last = program->packed->count - 1;
    Epilogue epilogue = epilogue_of(builder, last);
    HeadJob job = {.source.tensor = epilogue.out,
                   .classes = program->request->network->classes,
                   .smoothing = (float)program->request->network->smoothing,
                   .class_pixels = epilogue.out.height * epilogue.out.width,
                   .header = builder->inputs->header,
                   .labels = builder->inputs->labels,
                   .losses = program->trains ? program->results : NULL,
                   .logits = program->trains ? NULL : program->results,
                   .logits_gate = gate_of(builder, last)};
    Launch *launch;
    if (program->has_head) {
        bool in_parts = last > 0 && program->plans[last - 1].sum_parts &&
                        program->plans[last - 1].choices[FORWARD].problem.flags & FEEDS_HEAD;
        job.source = in_parts ? parts_of(builder, last - 1) : input_of(builder, last);
        if (in_parts) job.epilogue = epilogue_of(builder, last - 1);
        job.weights = working_weights(builder, last);
        job.bias = epilogue.bias;
        job.weights_settled = weights_settled(builder);
        job.input_gate = gate_of(builder, last - 1);
        int warps = min_int(max_int(job.classes, 8), MAX_THREADS / WARP);
        launch =
            add_launch(builder, "head", head_kernel(builder->bf16), program->batch, warps * WARP);
        launch->shared_bytes = head_shared_bytes(&program->plans[last].problem);
        // An input gradient's weights are better fetched before the head needs the same paths.
        launch->early = last > 0 && program_has_product(program, last - 1, INPUT_GRADIENT);
    } else {
        launch = add_launch(builder, "loss", loss_kernel(builder->bf16), program->batch, WARP);
    }
    launch->job.head = job;
    lead(builder, launch);
}

static int rank_of(const Launch *launch) {
    return 2 * launch->level + !launch->leads;
}

static Order order_of(const Launch *launch) {
    if (!launch->leads) return launch->late ? ORDER_FOLLOWS_LATE : ORDER_FOLLOWS;
    if (launch->early) return ORDER_LEADS_EARLY;
    return launch->late ? ORDER_LEADS_LATE : ORDER_LEADS;
}

static void put_in_order(Launches *list, const Card *card) {
    for (int i = 0; i < list->count; i++) {
        Launch launch = list->launches[i];
        launch.job.plain_copies = !card->async_copies;
        launch.job.order = card->overlap ? order_of(&launch) : ORDER_SERIAL;
        int at = i;
        for (; at > 0 && rank_of(&list->launches[at - 1]) > rank_of(&launch); at--)
            list->launches[at] = list->launches[at - 1];
        list->launches[at] = launch;
    }
}

// The next step's inputs are made beside a long kernel: the trunk's first, where the table says, or
// the longest forward.
static int gather_level(const Program *program) {
    if (program->trunk.resident) return 0;
    const Choice *first = &program->plans[0].choices[FORWARD];
    if (program_has_product(program, 0, FORWARD) && first->entry >= 0) return first->timing.delay;
    int level = 0;
    double longest = 0;
    for (int s = 0; s < program->packed->count; s++) {
        const Problem *p = &program->plans[s].problem;
        double work = (double)program->packed->stages[s].weight_count * p->height * p->width;
        if (work <= longest) continue;
        longest = work;
        level = s;
    }
    return level;
}

void launches_of_step(const Program *program, Split split, int step, int steps, Launches *list) {
    Builder builder = {program, &program->inputs[program->trains ? step % 2 : 0], list,
                       program->request->precision == PRECISION_BF16, -1};
    list->count = 0;
    if (step == 0 || !program->trains) lead(&builder, add_gather(&builder, split, step));
    const int first_level = builder.level + 1;
    add_trunk_forward(&builder);
    for (int s = program->trunk.resident; s < program->packed->count - program->has_head; s++)
        add_forward(&builder, s);
    add_head(&builder);
    if (program->trains) add_backward_pass(&builder);
    if (program->trains && step + 1 < steps) {
        int level = min_int(first_level + gather_level(program), builder.level - 1);
        add_gather(&builder, split, step + 1)->level = level;
    } else if (program->trains) {
        Launch *launch = add_launch(&builder, "advance", advance_kernel(), 1,
                                    min_int(steps * WARP, MAX_THREADS));
        const Feed *feed = &program->feed;
        launch->job.advance = (AdvanceJob){
            feed->cursor, steps, program->batch, feed->steps, program->results, feed->losses};
        lead(&builder, launch);
    }
    put_in_order(list, program->card);
}

Status launches_enqueue(const Program *program, Split split, int steps, Launches *list,
                        const Queue *queue, Error *error) {
    for (int step = 0; step < steps; step++) {
        launches_of_step(program, split, step, steps, list);
        if (step == 0) list->launches[0].job.order = ORDER_SERIAL; // it follows a copy, or nothing
        TRY(queue_step(queue, list, error));
    }
    return STATUS_OK;
}

Status launches_copy_weights(const Program *program, Launches *list, cudaStream_t stream,
                             Error *error) {
    Builder builder = {program, &program->inputs[0], list, .bf16 = true};
    list->count = 0;
    add_trunk_update(&builder, true);
    return list->count ? launch_enqueue(&list->launches[0], stream, error) : STATUS_OK;
}
