// Launching a kernel. Each takes one struct, and has blocks of BLOCK_THREADS unless its Sweep has
// fewer.
#pragma once

#include "cuda/staged/instructions.cuh"
#include "cuda/staged/sweep.h"

template <typename Work>
static cudaError_t launch(const Lane *lane, void (*kernel)(Work), size_t blocks, int grid_rows,
                          Work work, unsigned threads = BLOCK_THREADS) {
    cudaLaunchAttribute overlap = {};
    overlap.id = cudaLaunchAttributeProgrammaticStreamSerialization;
    overlap.val.programmaticStreamSerializationAllowed = 1;
    cudaLaunchConfig_t config = {};
    config.gridDim = {static_cast<unsigned>(blocks), static_cast<unsigned>(grid_rows), 1};
    config.blockDim = {threads, 1, 1};
    config.stream = lane->stream;
    config.attrs = &overlap;
    config.numAttrs = lane->overlaps;
    return cudaLaunchKernelEx(&config, kernel, work);
}

static inline size_t blocks_for(size_t threads) {
    return (threads + BLOCK_THREADS - 1) / BLOCK_THREADS;
}

DEVICE size_t thread_in_grid() {
    return static_cast<size_t>(blockIdx.x) * BLOCK_THREADS + threadIdx.x;
}

constexpr int WARP_LANES = 32;

template <typename T> DEVICE T warp_sum(T value) {
    for (int distance = WARP_LANES / 2; distance > 0; distance /= 2)
        value += __shfl_xor_sync(~0u, value, distance);
    return value;
}
