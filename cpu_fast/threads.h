// A team of threads that runs numbered tasks. The caller is thread 0.
#pragma once

#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>

#include "base/error.h"

typedef struct Team Team;
typedef void TaskFunction(void *context, int task, int thread);

// The new threads block every signal and flush denormals.
Status team_create(int threads, Team **team, Error *error);
void team_destroy(Team *team);

// Runs tasks 0 to count - 1, and returns when all are done. Each thread starts on its own share,
// the same every time, so it finds that share's data in its cache; then it helps the others.
void team_run(Team *team, int count, TaskFunction *function, void *context);

typedef struct {
    int count;
    TaskFunction *function;
    void *context;
    bool in_order; // no task begins before the earlier ones of its share, so it may wait for them
} Tasks;

// Runs both sets, which must not depend on each other. A thread turns to the filler when all the
// main tasks are taken, so short tasks there use the time that it would wait for the long ones.
void team_run_filled(Team *team, Tasks main_tasks, Tasks filler);

// For tasks that use something one after another. All that was written before a turn was passed is
// visible to the task that waited for it.
void team_await_turn(Team *team, atomic_uint *turn, unsigned mine);
void team_pass_turn(Team *team, atomic_uint *turn, unsigned next);

// Makes this thread treat denormal numbers as zero, and returns the mode to restore. Optimiser
// state decays into that range, where arithmetic can take a hundred times as long.
uint64_t denormals_flush(void);
void denormals_restore(uint64_t mode);
