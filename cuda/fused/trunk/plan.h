// Decides which of a network's first convolutions are its trunk, and lays out the trunk's kernels.
// The jobs get every size here; their buffers are filled in as they are launched.
#pragma once

#include "cuda/fused/card.h"
#include "cuda/fused/geometry.h"
#include "cuda/fused/trunk/job.h"

// A convolution's stage, at the batch of the run.
typedef struct {
    Problem problem;
    bool learns, needs_input_gradient;
} TrunkStage;

typedef struct {
    ConvolveJob job; // with no passes if there is nothing to do
    int bands, shared_bytes;
} ConvolvePlan;

typedef struct {
    int count; // of stages; their weight gradients and updates are the trunk's
    // The first so many also run an image to a block. The rest run a layer to a kernel.
    int resident;
    int entry, gradient_entry; // in KNOWN_TRUNKS, or -1: for those two kernels, and the gradients'
    ConvolvePlan forward, backward;            // backward's passes begin with stage resident - 1
    TrunkGradient gradients[TRUNK_MAX_LAYERS]; // by stage; no parts for one that is frozen
    int gradient_blocks, gradient_shared_bytes;
} Trunk;

// `stages` are all the leading convolutions, or the first TRUNK_MAX_LAYERS. The trunk may be empty.
// So many tiles of dense layers are updated beside its gradients.
void trunk_plan(const Card *card, const TrunkStage *stages, int count, int dense_tiles,
                Trunk *trunk);
