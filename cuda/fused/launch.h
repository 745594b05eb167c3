// One launch of a kernel, and handing it to CUDA.
#pragma once

#include "cuda/common/gpu.h"
#include "cuda/fused/choice.h"
#include "cuda/fused/trunk/job.h"

typedef struct {
    char name[48];
    const Choice *choice; // a product's
    const void *kernel;
    int grid[2], threads, shared_bytes;
    int level; // see overlap.cuh
    bool leads, early, late;
    bool joins; // it leads a level that needs what earlier followers have made
    bool has_trunk_job;
    KernelJob job;
    TrunkJob trunk;
} Launch;

enum { MAX_LAUNCHES = 5 * MAX_LAYERS };

typedef struct {
    int count;
    Launch launches[MAX_LAUNCHES];
} Launches;

int launch_blocks(const Launch *launch); // without the spare ones

// Lets each kernel have its shared memory. This also loads it, so it is done before any timing.
Status launches_prepare(const Launches *list, const Card *card, Error *error);

Status launch_enqueue(const Launch *launch, cudaStream_t stream, Error *error);
