// Shares the card's multiprocessors among the weight gradients of the trunk's layers
// (gradients.cu).
#pragma once

#include "cuda/fused/geometry.h"
#include "cuda/fused/trunk/job.h"

// A layer's gradient as one part. False if the kernel cannot take it in `room` bytes of shared
// memory.
bool gradient_shape(const Problem *layer, int room, TrunkGradient *gradient);

// Cuts the layers that have a part into more, so that all end together, and numbers their blocks.
// Returns how many blocks that makes. Some multiprocessors are left to the dense layers' tiles.
int gradients_share(TrunkGradient *layers, int count, int multiprocessors, int dense_tiles);

int gradient_blocks(const TrunkGradient *layer);
int gradient_shared_bytes(const TrunkGradient *layer);
