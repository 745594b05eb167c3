// Ends a graph: takes each of its steps' mean loss, and moves the cursor to where the next goes on.
//
// There is one block. A warp owns a step at a time, and a thread every 32nd of its images.
#include "cuda/fused/kernels.h"
#include "cuda/fused/numbers.cuh"
#include "cuda/fused/overlap.cuh"

static __global__ void __launch_bounds__(MAX_THREADS) advance(const KernelJob whole) {
    const AdvanceJob &job = whole.advance;
    begin_level(whole);
    const int first = __ldcg(job.cursor), end = first + job.step_count, lane = threadIdx.x % WARP;
    for (int step = first + threadIdx.x / WARP; step < end; step += blockDim.x / WARP) {
        const int count = job.steps[step].count;
        float sum = 0;
#pragma unroll 4
        for (int image = lane; image < count; image += WARP)
            sum += __ldcg(job.sample_losses + (size_t)step * job.batch + image);
        sum = warp_sum(sum);
        if (lane == 0) job.losses[step] = sum / (float)count;
    }
    __syncthreads();
    if (threadIdx.x == 0) *job.cursor = end;
}

const void *advance_kernel(void) {
    return (const void *)advance;
}
