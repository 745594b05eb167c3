// What the runs of a series share, and the stopwatch that charges each moment to a phase.
#pragma once

#include "train/gauge.h"
#include "train/pauses.h"
#include "train/ranks/parallel.h"
#include "train/run.h"

typedef struct {
    const Job *job;
    const Settings *settings;
    const RunHooks *hooks;
    Series *series;
    RunRecord *record; // of the run that is going on
    double charged_until;

    PlanRequest request;
    Engine engine;
    State state;
    Evaluator tester, validator; // the second is empty without validation images
    size_t scored_images;        // by both, in this run
    Gauge *gauge;
    double last_training_seconds; // of the run before
    PauseWatch *pauses;

    size_t span_steps; // that take about a tenth of a second

    Parallel parallel; // with settings->across_ranks
    bool ranks_stop;   // one of them was interrupted, and all know it
} Trainer;

// Makes the plan. On failure too, the trainer is to be closed.
Status trainer_open(Trainer *trainer, Error *error);
void trainer_close(Trainer *trainer);

// Once the first run's state is drawn: checks that all ranks have the same, and joins them.
Status trainer_join_ranks(Trainer *trainer, Error *error);

// Makes each of `values` its sum over the ranks, and lets all know whether one was interrupted.
enum { MAX_POOLED = 2 };
Status trainer_pool(Trainer *trainer, float values[MAX_POOLED], Error *error);

bool trainer_is_interrupted(const Trainer *trainer);

// Charges the time since the last charge to `phase`, or to output, and returns it.
double charge(Trainer *trainer, Phase phase);
void charge_output(Trainer *trainer);

// What scores each epoch.
Evaluator *epoch_evaluator(Trainer *trainer);

// Leaves `score` empty if it was interrupted, or if it would take more than `most_seconds`.
Status score_images(Trainer *trainer, Evaluator *evaluator, size_t count, double most_seconds,
                    Phase phase, Score *score, Error *error);
