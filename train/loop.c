#include "train/loop.h"

#include "base/files.h"
#include "base/machine.h"
#include "train/projection.h"
#include "train/ranks/ranks.h"
#include "train/spans.h"

typedef struct {
    Trainer *trainer;
    const Job *job;
    RunRecord *record;
    Spans *spans;
    int most_steps; // that the hook between spans allows the next; 0 for any
    Pace pace;
} Run;

static double seconds_spent(const Run *run) {
    const double *seconds = run->record->seconds;
    return seconds[PHASE_TRAIN] + seconds[PHASE_EVALUATE] + seconds[PHASE_TEST];
}

// Whether one more step would pass it. The first is always taken.
static bool is_over_budget(const Run *run) {
    double budget = run->trainer->hooks->budget, steps = (double)run->pace.steps;
    return budget > 0 && steps > 0 &&
           seconds_spent(run) + run->record->seconds[PHASE_TRAIN] / steps >= budget;
}

// An evaluation may overrun the budget a little, since all that it has scored is lost otherwise.
static double time_for_scoring(const Run *run) {
    double budget = run->trainer->hooks->budget;
    return budget > 0 ? budget - seconds_spent(run) + fmax(budget / 4, 1) : INFINITY;
}

static bool must_stop(const Run *run) {
    return trainer_is_interrupted(run->trainer) || is_over_budget(run);
}

static int64_t current_epoch(const Run *run) {
    int epoch_steps = run->job->timetable.epoch_steps;
    return (run->record->steps + epoch_steps - 1) / epoch_steps;
}

static Status diverged(const Run *run, const char *symptom, Error *error) {
    return FAIL(error, STATUS_FAILED,
                "training diverged: %s at step %lld (epoch %lld); try a lower --lr", symptom,
                (long long)run->record->steps, (long long)current_epoch(run));
}

// Rank 0 alone evaluates and is watched, so the others learn from it how to go on.
static Status agree_how_to_go_on(Run *run, Error *error) {
    float told[MAX_POOLED] = {(float)run->most_steps, (float)run->record->early_end};
    bool leads = ranks_self() == 0 || !run->trainer->settings->across_ranks;
    if (!leads) told[0] = told[1] = 0;
    TRY(trainer_pool(run->trainer, told, error));
    run->most_steps = (int)told[0];
    run->record->early_end = (EarlyEnd)told[1];
    charge_output(run->trainer);
    return STATUS_OK;
}

static Status pause_between_spans(Run *run, Error *error) {
    const RunHooks *hooks = run->trainer->hooks;
    if (hooks->between_spans)
        run->most_steps = hooks->between_spans(hooks->context, run->record, &run->trainer->engine);
    return agree_how_to_go_on(run, error);
}

static Status settle_with_ranks(Run *run, double *seconds, Error *error) {
    Parallel *parallel = &run->trainer->parallel;
    TRY(parallel_settle(parallel, seconds, error));
    for (int rank = 0; rank < ranks_count(); rank++)
        run->record->rank_images[rank] = parallel->all[rank].images;
    return STATUS_OK;
}

static Status record_losses(Run *run, const Span *span, EpochRecord *epoch, Error *error) {
    RunRecord *record = run->record;
    for (int i = 0; i < span->step_count; i++) {
        int images = span->steps[i].count;
        float loss = span->losses[i];
        record->steps++;
        record->images += images;
        if (!isfinite(loss))
            return diverged(run, isnan(loss) ? "the loss is NaN" : "the loss is infinite", error);
        TRY(record_append_loss(record, loss, error));
        epoch->steps++;
        epoch->images += images;
        epoch->loss += (loss - epoch->loss) * images / epoch->images;
    }
    return STATUS_OK;
}

static Status train_span(Run *run, int steps_left, EpochRecord *epoch, Error *error) {
    Trainer *trainer = run->trainer;
    const Engine *engine = &trainer->engine;
    int most = (int)trainer->span_steps;
    if (run->most_steps > 0) most = min_int(most, run->most_steps);
    int count = min_int(most, steps_left);
    Span span = spans_draw(run->spans, run->record->steps, count, most);
    Sample *room = run->spans->running->samples;
    bool across_ranks = trainer->settings->across_ranks;
    TRY(across_ranks ? parallel_train(&trainer->parallel, engine, &span, room, error)
                     : engine->backend->train(engine->plan, &span, error));
    TRY(record_losses(run, &span, epoch, error));
    double seconds = charge(trainer, PHASE_TRAIN);
    epoch->seconds += seconds;
    pace_add(&run->pace, count, seconds);
    if (across_ranks) TRY(settle_with_ranks(run, &seconds, error));
    if ((size_t)count == trainer->span_steps)
        trainer->span_steps = next_piece(trainer->span_steps, seconds, MAX_SPAN_STEPS);
    if (trainer->hooks->progressed)
        trainer->hooks->progressed(trainer->hooks->context, run->record);
    return pause_between_spans(run, error);
}

// A ReLU or a pool can hide a NaN from the loss, so the state is looked at too.
static Status read_finite_state(Run *run, Error *error) {
    Trainer *trainer = run->trainer;
    TRY(trainer->engine.backend->read_state(trainer->engine.plan, &trainer->state, error));
    if (state_is_finite(&trainer->state)) return STATUS_OK;
    return diverged(run, "the weights hold NaN or infinity", error);
}

static Status save_as(Run *run, const char *path, Error *error) {
    const RunRecord *record = run->record;
    Position position = {record->seed, record->steps, record->standing};
    Status status = read_finite_state(run, error);
    if (status == STATUS_OK)
        status = job_save(run->job, path_for_seed(path, record->seed).text, &position,
                          &run->trainer->state, error);
    charge(run->trainer, PHASE_SAVE);
    return status;
}

static Status save(Run *run, Error *error) {
    RunRecord *record = run->record;
    const char *path = run->trainer->settings->save;
    if (!path || record->saved_steps == record->steps) return STATUS_OK;
    TRY(save_as(run, path, error));
    record->saved_steps = record->steps;
    return STATUS_OK;
}

static void check_target(Run *run, Score score, bool by_closing_test) {
    RunRecord *record = run->record;
    double target = run->trainer->settings->target;
    if (!target || record->arrival.reached || !(score_accuracy(score) >= target)) return;
    record->arrival = (Arrival){true, by_closing_test, current_epoch(run), score.total,
                                run->job->first_step ? NAN : record->run_seconds};
}

static void check_early_end(Run *run) {
    RunRecord *record = run->record;
    if (record->steps >= run->job->timetable.total_steps) return;
    if (standing_is_out_of_patience(&record->standing)) record->early_end = EARLY_END_PATIENCE;
    if (record->arrival.reached && run->trainer->settings->stop_at_target)
        record->early_end = EARLY_END_TARGET;
}

// At the end of an epoch, or of the run. Leaves `score` empty if none is due.
static Status evaluate_epoch(Run *run, Score *score, Error *error) {
    Trainer *trainer = run->trainer;
    RunRecord *record = run->record;
    Scoring scoring = scoring_of(run->job);
    if (!scoring.every || current_epoch(run) % scoring.every != 0) return STATUS_OK;
    TRY(score_images(trainer, epoch_evaluator(trainer), scoring.epoch_images, time_for_scoring(run),
                     PHASE_EVALUATE, score, error));
    if (!score->total) return STATUS_OK;
    check_target(run, *score, false);
    bool is_best = record->standing.share && standing_update(&record->standing, record->steps,
                                                             current_epoch(run), score->correct);
    check_early_end(run);
    const char *path = trainer->settings->save_best;
    return is_best && path ? save_as(run, path, error) : STATUS_OK;
}

// From wherever the run stands to the end of that epoch, or until it has to stop.
static Status run_epoch(Run *run, Error *error) {
    Trainer *trainer = run->trainer;
    RunRecord *record = run->record;
    const Timetable *timetable = &run->job->timetable;
    EpochRecord epoch = {.epoch = record->steps / timetable->epoch_steps + 1};
    if (record->epoch_count == 0) epoch.seconds = record->whitening_seconds;
    int64_t end = epoch.epoch * timetable->epoch_steps;
    if (end > timetable->total_steps) end = timetable->total_steps;
    do {
        TRY(train_span(run, (int)(end - record->steps), &epoch, error));
    } while (record->steps < end && !must_stop(run));
    if (record->steps == end) TRY(evaluate_epoch(run, &epoch.score, error));
    epoch.run_seconds = record->run_seconds;
    TRY(record_append_epoch(record, &epoch, error));
    Reading load = gauge_latest(trainer->gauge);
    const RunHooks *hooks = trainer->hooks;
    if (hooks->finished_epoch) hooks->finished_epoch(hooks->context, record, &load);
    charge_output(trainer);
    const char *path = trainer->settings->save;
    // What a pipe has been given cannot be replaced, so it gets only the last checkpoint.
    if (path && !file_is_stream(path_for_seed(path, record->seed).text)) TRY(save(run, error));
    return agree_how_to_go_on(run, error);
}

// A run that was interrupted while it scored its validation images owes that evaluation.
static Status catch_up(Run *run, Error *error) {
    const RunRecord *record = run->record;
    const Timetable *timetable = &run->job->timetable;
    bool ended_epoch =
        record->steps % timetable->epoch_steps == 0 || record->steps == timetable->total_steps;
    bool trains = timetable->total_steps > 0;
    Score unlisted;
    if (trains && ended_epoch && record->standing.share &&
        record->standing.scored_steps < record->steps)
        TRY(evaluate_epoch(run, &unlisted, error));
    check_early_end(run);
    return STATUS_OK;
}

static Status train(Run *run, Error *error) {
    // The card's counter moves about ten times a second, so a short run cannot be read from it.
    // Asking takes milliseconds, which a series of such runs is spared.
    const double shortest_metered_seconds = 0.3;
    Trainer *trainer = run->trainer;
    RunRecord *record = run->record;
    int64_t total_steps = run->job->timetable.total_steps;
    charge_output(trainer);
    TRY(catch_up(run, error));
    bool is_metered = trainer->series->count == 1 ||
                      trainer->last_training_seconds > shortest_metered_seconds / 2;
    double joules_before = is_metered ? gauge_energy(trainer->gauge) : NAN, start = clock_seconds();
    TRY(pause_between_spans(run, error));
    while (record->steps < total_steps && !record->early_end && !must_stop(run))
        TRY(run_epoch(run, error));
    trainer->last_training_seconds = clock_seconds() - start;
    if (trainer->last_training_seconds >= shortest_metered_seconds)
        record->energy_joules = gauge_energy(trainer->gauge) - joules_before;
    if (!(record->energy_joules > 0)) record->energy_joules = NAN;
    charge_output(trainer);
    // Stopped before its first step, it has nothing that is worth an older checkpoint.
    bool is_over = record->steps >= total_steps || record->early_end;
    return record->steps > run->job->first_step || is_over ? save(run, error) : STATUS_OK;
}

// A run that has scored no image yet does so for a moment.
static Status project(Run *run, Error *error) {
    Trainer *trainer = run->trainer;
    Score unused;
    if (trainer->scored_images == 0)
        TRY(score_images(trainer, epoch_evaluator(trainer), epoch_evaluator(trainer)->count,
                         trainer->hooks->budget / 30, PHASE_EVALUATE, &unused, error));
    record_project(run->record, pace_extend(&run->pace, run->job->timetable.total_steps,
                                            platform_quickens(&trainer->series->platform)));
    return STATUS_OK;
}

static Status test(Run *run, Error *error) {
    Trainer *trainer = run->trainer;
    RunRecord *record = run->record;
    Scoring scoring = scoring_of(run->job);
    TRY(read_finite_state(run, error));
    charge_output(trainer);
    if (record->epoch_count && scoring.serves_as_test)
        record->test = record->epochs[record->epoch_count - 1].score;
    if (record->test.total < scoring.test_images)
        TRY(score_images(trainer, &trainer->tester, scoring.test_images, time_for_scoring(run),
                         PHASE_TEST, &record->test, error));
    check_target(run, record->test, true);
    if (record->test.total == scoring.test_images) record->outcome = OUTCOME_FINISHED;
    return STATUS_OK;
}

static Status run_to_the_end(Run *run, Error *error) {
    RunRecord *record = run->record;
    TRY(train(run, error));
    if (record->steps >= run->job->timetable.total_steps || record->early_end)
        TRY(test(run, error));
    if (record->outcome == OUTCOME_FINISHED) return STATUS_OK;
    if (run->trainer->hooks->budget > 0 && !trainer_is_interrupted(run->trainer))
        return project(run, error);
    record->outcome = OUTCOME_INTERRUPTED;
    return STATUS_OK;
}

Status run_loop(Trainer *trainer, Error *error) {
    const Job *job = trainer->job;
    Run run = {trainer, job, .record = trainer->record};
    Status status = spans_create(job, (uint64_t)run.record->seed, &run.spans, error);
    if (status == STATUS_OK) status = run_to_the_end(&run, error);
    spans_destroy(run.spans);
    return status;
}
