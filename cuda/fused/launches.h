// One step of a program as a list of kernel launches, in levels (overlap.cuh).
#pragma once

#include "cuda/fused/program.h"
#include "cuda/fused/queue.h"

// Step `step` of `steps` that are queued together. The first gathers its own inputs, each training
// step gathers the next one's, and the last moves the cursor on.
void launches_of_step(const Program *program, Split split, int step, int steps, Launches *list);

// These queue work, with `list` as scratch space: `steps` steps; and the making of the trunk's
// copies of weights that the host has written.
Status launches_enqueue(const Program *program, Split split, int steps, Launches *list,
                        const Queue *queue, Error *error);
Status launches_copy_weights(const Program *program, Launches *list, cudaStream_t stream,
                             Error *error);
