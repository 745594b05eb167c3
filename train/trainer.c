#include "train/trainer.h"

#include <stdlib.h>

#include "base/machine.h"
#include "base/memory.h"
#include "base/random.h"
#include "train/ranks/ranks.h"

static bool is_asked_to_stop(void *context) {
    const RunHooks *hooks = ((const Trainer *)context)->hooks;
    return hooks->should_stop && hooks->should_stop(hooks->context);
}

bool trainer_is_interrupted(const Trainer *trainer) {
    if (trainer->settings->across_ranks) return trainer->ranks_stop;
    return is_asked_to_stop((void *)trainer);
}

static Status open_evaluator(Trainer *trainer, const uint16_t *labels, size_t count,
                             Evaluator *evaluator, Error *error) {
    TRY(evaluator_create(&trainer->engine, &trainer->job->network, labels, count, evaluator,
                         error));
    evaluator->should_stop = is_asked_to_stop;
    evaluator->context = trainer;
    return STATUS_OK;
}

Status trainer_open(Trainer *trainer, Error *error) {
    const Job *job = trainer->job;
    const Settings *settings = trainer->settings;
    Platform *platform = &trainer->series->platform;
    trainer->span_steps = 1;
    trainer->request = job_plan_request(job, settings);
    if (settings->across_ranks)
        TRY(parallel_prepare(&trainer->parallel, &trainer->request, !settings->threads, error));
    TRY(pause_watch_start(&trainer->pauses, error));
    TRY(state_create(&job->network, &trainer->state, error));
    TRY(job_draw_state(job, job->seed, &trainer->state, error));
    TRY(engine_open((BackendChoice)settings->backend, &trainer->request, &trainer->engine, error));
    TRY(open_evaluator(trainer, job->data->test.labels, trainer->request.images[SPLIT_TEST].count,
                       &trainer->tester, error));
    if (job->split.held_count && !settings->no_eval)
        TRY(open_evaluator(trainer, job->data->train.labels, job->split.held_count,
                           &trainer->validator, error));
    trainer->validator.held_out = job->split.held;

    platform->backend = trainer->engine.backend->name;
    platform->precision = (Precision)settings->precision;
    platform->passed_over = trainer->engine.passed_over;
    if (settings->across_ranks) platform->ranks = ranks_count();
    return STATUS_OK;
}

Status trainer_join_ranks(Trainer *trainer, Error *error) {
    Platform *platform = &trainer->series->platform;
    TRY(parallel_connect(&trainer->parallel, trainer->job, &trainer->engine, &trainer->request,
                         &trainer->state, error));
    copy_string(platform->exchange, sizeof platform->exchange, trainer->parallel.method);
    return ranks_agree(STATUS_OK, error);
}

Status trainer_pool(Trainer *trainer, float values[MAX_POOLED], Error *error) {
    if (!trainer->settings->across_ranks) return STATUS_OK;
    float all[] = {values[0], values[1], is_asked_to_stop(trainer)};
    TRY(ranks_agree(STATUS_OK, error));
    TRY(ranks_sum(1, all, COUNT_OF(all), error));
    values[0] = all[0];
    values[1] = all[1];
    trainer->ranks_stop = all[2] > 0;
    return STATUS_OK;
}

void trainer_close(Trainer *trainer) {
    gauge_stop(trainer->gauge);
    pause_watch_stop(trainer->pauses);
    parallel_destroy(&trainer->parallel);
    engine_close(&trainer->engine);
    evaluator_destroy(&trainer->tester);
    evaluator_destroy(&trainer->validator);
    state_destroy(&trainer->state);
}

static double lap(Trainer *trainer) {
    double now = clock_seconds(), elapsed = now - trainer->charged_until;
    trainer->charged_until = now;
    return elapsed;
}

double charge(Trainer *trainer, Phase phase) {
    RunRecord *record = trainer->record;
    double elapsed = lap(trainer);
    record->seconds[phase] += elapsed;
    record->run_seconds = on_the_clock(trainer->job, record->seconds);
    return elapsed;
}

void charge_output(Trainer *trainer) {
    trainer->record->output_seconds += lap(trainer);
}

Evaluator *epoch_evaluator(Trainer *trainer) {
    return trainer->job->standing.share ? &trainer->validator : &trainer->tester;
}

Status score_images(Trainer *trainer, Evaluator *evaluator, size_t count, double most_seconds,
                    Phase phase, Score *score, Error *error) {
    RunRecord *record = trainer->record;
    evaluator->deadline = clock_seconds() + most_seconds;
    uint64_t key =
        random_key(random_key((uint64_t)record->seed, RANDOM_EVALUATE), (uint64_t)record->steps);
    Status status = evaluate(evaluator, count, key, score, error);
    charge(trainer, phase);
    trainer->scored_images += score->total;
    if (trainer->scored_images)
        record->seconds_to_score = (record->seconds[PHASE_EVALUATE] + record->seconds[PHASE_TEST]) /
                                   (double)trainer->scored_images;
    if (score->total < count) *score = (Score){0};
    if (status != STATUS_OK)
        error_prefix(error, "evaluating after step %lld", (long long)record->steps);
    return status;
}
