// The order of one step, and its division among the threads.
#include "cpu_fast/plan.h"

// Stages that a group of images passes through without waiting for any other.
typedef struct {
    Plan *plan;
    int first, end;
    bool forward, backward;
} Run;

static void stage_forward(const Stage *stage, const Group *group) {
    switch (stage->kind) {
    case STAGE_INPUT: input_stage_forward(stage, group); break;
    case STAGE_CONV: conv_stage_forward(stage, group); break;
    case STAGE_DENSE: dense_stage_forward(stage, group); break;
    case STAGE_SMALL_DENSE: small_dense_forward(stage, group); break;
    case STAGE_MEASURE: norm_measure(stage + 1, group); break;
    case STAGE_NORM: norm_forward(stage, group); break;
    case STAGE_LOSS: loss_stage_forward(stage, group); break;
    default:
        for (int i = 0; i < group->count; i++)
            tail_forward_image(stage, group, i, image_values(stage->in, group->first + i),
                               stage->in->grid.row);
    }
}

static void stage_backward(const Stage *stage, const Group *group) {
    if (stage->kind == STAGE_CONV) conv_stage_backward(stage, group);
    if (stage->kind == STAGE_SMALL_DENSE) small_dense_backward(stage, group);
    if (stage->kind == STAGE_NORM) norm_backward(stage, group);
    if (!stage->passes_gradient) return;
    if (stage->kind == STAGE_MEASURE) norm_correct(stage + 1, group);
    for (int i = 0; stage->kind == STAGE_TAIL && i < group->count; i++)
        tail_backward_image(stage, group, i, image_gradient(group, stage->in, i),
                            stage->in->grid.row);
}

static void run_stage(const Group *group, int index, bool backward) {
    double start = read_meter(group->plan);
    (backward ? stage_backward : stage_forward)(&group->plan->stages[index], group);
    group->worker->spent[index][backward] += read_meter(group->plan) - start;
}

// A shard holds its part's gradient of a stage from its first group to its last.
static void run_stage_in_turn(const Group *group, int index, bool closes_shard) {
    const Plan *plan = group->plan;
    StageKind kind = plan->stages[index].kind;
    unsigned shards = (unsigned)plan->cut.shards_a_part, place = (unsigned)group->shard % shards;
    bool shared = shards > 1 && (kind == STAGE_CONV || kind == STAGE_SMALL_DENSE);
    atomic_uint *turn = &group->part->turns[index];
    if (shared) team_await_turn(plan->team, turn, place);
    run_stage(group, index, true);
    if (shared && closes_shard) team_pass_turn(plan->team, turn, (place + 1) % shards);
}

static void run_shard(void *context, int shard, int thread) {
    const Run *run = context;
    Plan *plan = run->plan;
    Range images = shard_images(plan->cut, shard);
    int first = images.first, end = first + images.count;
    Group group = {.plan = plan,
                   .worker = &plan->workers[thread],
                   .shard = shard,
                   .first = first,
                   .part = &plan->parts[shard / plan->cut.shards_a_part],
                   .opens_shard = true,
                   .opens_part = shard % plan->cut.shards_a_part == 0};
    for (int groups = divide_up(end - first, plan->group); groups > 0; groups--) {
        group.count = divide_up(end - group.first, groups);
        for (int i = run->first; run->forward && i < run->end; i++)
            run_stage(&group, i, false);
        for (int i = run->end - 1; run->backward && i >= run->first; i--)
            run_stage_in_turn(&group, i, groups == 1);
        group.first += group.count;
        group.opens_shard = group.opens_part = false;
    }
}

// A part of several shards is one thread's share of the tasks.
static void run_shards(Run *run, Tasks filler) {
    Cut cut = run->plan->cut;
    Tasks shards = {shard_count(cut), run_shard, run, .in_order = cut.shards_a_part > 1};
    team_run_filled(run->plan->team, shards, filler);
}

static bool starts_run(const Plan *plan, int index) {
    const Stage *stage = &plan->stages[index];
    return index == 0 || stage->kind == STAGE_NORM || stage->kind == STAGE_DENSE;
}

void plan_forward(Plan *plan) {
    plan->cut = cut_batch(plan->request.threads, plan->count);
    for (Run run = {plan, .forward = true}; run.end < plan->stage_count; run.first = run.end) {
        do
            run.end++;
        while (run.end < plan->stage_count && !starts_run(plan, run.end));
        const Stage *stage = &plan->stages[run.first];
        double start = read_meter(plan);
        if (stage->kind == STAGE_DENSE) dense_prepare_forward(plan, stage);
        if (stage->kind == STAGE_NORM) norm_prepare_forward(plan, stage);
        charge_all(plan, run.first, false, start);
        run.backward = plan->step && run.end == plan->stage_count;
        run_shards(&run, (Tasks){0});
    }
}

void plan_backward(Plan *plan) {
    for (Run run = {plan, .end = plan->stage_count, .backward = true}; run.end > 1;
         run.end = run.first) {
        run.first = run.end - 1;
        while (!starts_run(plan, run.first))
            run.first--;
        const Stage *stage = &plan->stages[run.first];
        bool done = run.end == plan->stage_count; // on the way forward
        Tasks filler = run.first == 0 ? dense_deferred_learning(plan) : (Tasks){0};
        if (!done && (stage->kind != STAGE_DENSE || run.end - run.first > 1))
            run_shards(&run, filler);
        double start = read_meter(plan);
        if (stage->kind == STAGE_DENSE) dense_stage_backward(plan, stage);
        if (stage->kind == STAGE_NORM) norm_prepare_backward(plan, stage);
        charge_all(plan, run.first, true, start);
    }
}
