// Places the maps and weights of a kernel's passes (convolve.cuh) in shared memory.
#pragma once

#include "cuda/fused/trunk/job.h"

// For a job that is cut into bands. Returns the bytes that they take, or 0 if they do not fit
// `room`.
int place_passes(ConvolveJob *job, bool forward, int room);
