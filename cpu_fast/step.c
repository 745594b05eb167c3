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

static void run_shard(void *context, int shard, int thread) {
    const Run *run = context;
    Plan *plan = run->plan;
    Range images = shard_images(plan, shard);
    int first = images.first, end = first + images.count;
    Group group = {plan, &plan->workers[thread], shard, .first = first, .opens_shard = true};
    for (int groups = divide_up(end - first, plan->group); groups > 0; groups--) {
        group.count = divide_up(end - group.first, groups);
        for (int i = run->first; run->forward && i < run->end; i++)
            run_stage(&group, i, false);
        for (int i = run->end - 1; run->backward && i >= run->first; i--)
            run_stage(&group, i, true);
        group.first += group.count;
        group.opens_shard = false;
    }
}

static bool starts_run(const Plan *plan, int index) {
    const Stage *stage = &plan->stages[index];
    return index == 0 || stage->kind == STAGE_NORM || stage->kind == STAGE_DENSE;
}

void plan_forward(Plan *plan) {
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
        team_run(plan->team, active_shards(plan), run_shard, &run);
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
            team_run_filled(plan->team, (Tasks){active_shards(plan), run_shard, &run}, filler);
        double start = read_meter(plan);
        if (stage->kind == STAGE_DENSE) dense_stage_backward(plan, stage);
        if (stage->kind == STAGE_NORM) norm_prepare_backward(plan, stage);
        charge_all(plan, run.first, true, start);
    }
}
