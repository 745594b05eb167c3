// All of Hopper's two kernels for the weights' gradient but what they do with one box. That is a
// Loop<CHUNK>, which has
//
//   copier_count(tiling)        how many lanes of the block's first warp start copies
//   copy(corner, ring)          by each of those: its share of filling a stage
//   kept_stages(tiling)         1 if a box needs the stage of the box before too, else 0
//   multiply(corner, at, earlier, sums)    adds a box to a warpgroup's sums, from those stages
//   channel_of(row, half)       which of a warp's 16 channels is in row + 8 half of its sums
//
// Only the update waits for this gradient, while the backward pass goes on with a pass over memory.
// So that the two run side by side, a block leaves a quarter of the registers and some shared
// memory free. That is why it has no warp that only copies.
#pragma once

#include "cuda/fused/wide/hopper_ring.cuh"
#include "cuda/fused/wide/launch.cuh"

constexpr int PART_THREADS = GRADIENT_WARPGROUPS * WARPGROUP;

struct GradientJob {
    CUtensorMap source, target, routes;
    Problem problem;
    GradientTiling tiling;
    float *parts; // [parts, weights]
};

#if HOPPER_CODE

// A block's share of the work. Blocks of one part are neighbours, and read the same pixels.
struct Share {
    int channel, first_strip, part;

    DEVICE explicit Share(const GradientTiling &tiling)
        : channel((int)blockIdx.x % tiling.channel_tiles * TILE_CHANNELS),
          first_strip((int)blockIdx.x / tiling.channel_tiles * BLOCK_STRIPS),
          part((int)blockIdx.y) {}
};

struct Strip {
    bool exists;
    int channel, row, column;
};

DEVICE Strip strip_of(const GradientJob &job, int number) {
    int taps = tap_count(&job.problem), tap = number % taps, width = job.problem.x.kernel;
    return {number < job.tiling.strips, number / taps * job.tiling.chunk, tap / width, tap % width};
}

struct Corner {
    int left, top, image;
};

// These kernels go down a map first.
DEVICE Corner corner_of(const Cover &cover, int number) {
    const int row = take_digit(&number, cover.down), column = take_digit(&number, cover.across);
    return {column * cover.box.width, row * cover.box.height, number * cover.box.images};
}

// The number of a part's first box.
DEVICE int first_box(const GradientTiling &tiling, int part) {
    return part * (tiling.cover.count / tiling.parts) +
           min_int(part, tiling.cover.count % tiling.parts);
}

template <int CHUNK, typename Loop>
DEVICE void store_part(const GradientJob &job, int warpgroup, const WarpgroupSums &sums) {
    const Problem &problem = job.problem;
    const Share share(job.tiling);
    const int lane = threadIdx.x % 32, sources = problem.source.channels;
    float *part = job.parts + share.part * weight_count(&problem);
#pragma unroll
    for (int s = 0; s < SHARED_TAPS; s++) {
        const Strip strip = strip_of(job, share.first_strip + warpgroup * SHARED_TAPS + s);
        const int tap = strip.row * problem.x.kernel + strip.column;
#pragma unroll
        for (int half = 0; half < 2; half++) {
            int target = share.channel + threadIdx.x % WARPGROUP / 32 * 16 +
                         Loop::channel_of(lane / 4, half);
            if (!strip.exists || target >= problem.target.channels) continue;
            float *row = part + ((size_t)target * tap_count(&problem) + tap) * sources;
#pragma unroll
            for (int column = 0; column < CHUNK; column += 8) {
                const int own = (s * CHUNK + column) / 2 + 2 * half;
                const float2 pair = {sums.at[own], sums.at[own + 1]};
                if (strip.channel + column < sources)
                    *(float2 *)(row + strip.channel + column + lane % 4 * 2) = pair;
            }
        }
    }
}

// By the first warp, once the stage is free.
template <typename Loop>
DEVICE void fill_stage(const Loop &loop, const Ring &ring, const GradientTiling &tiling,
                       int number) {
    ring.await_empty();
    __syncwarp();
    if ((int)threadIdx.x < Loop::copier_count(tiling))
        loop.copy(corner_of(tiling.cover, number), ring);
    __syncwarp();
}

template <template <int> class Loop, int CHUNK> DEVICE void compute_part(const GradientJob &job) {
    const GradientTiling &tiling = job.tiling;
    if constexpr (CHUNK < TILE_CHANNELS)
        if (tiling.chunk > CHUNK) return compute_part<Loop, 2 * CHUNK>(job);
    const int warpgroup = own_warpgroup();
    if (threadIdx.x == 0) {
        prefetch_map(job.source);
        prefetch_map(job.target);
        Ring{tiling.ring}.create(Loop<CHUNK>::copier_count(tiling), PART_THREADS / 32);
    }
    const Loop<CHUNK> loop(job, warpgroup);
    const int first = first_box(tiling, Share(tiling).part),
              kept = Loop<CHUNK>::kept_stages(tiling);
    const int first_copied = max_int(0, first - kept);
    const int end = first_box(tiling, Share(tiling).part + 1);
    const int copied_end = uniform(threadIdx.x < 32 ? end : 0);
    __syncthreads();
    await_previous_kernel();

    Ring ring = ring_for_warp(tiling.ring), oldest = ring;
    for (Ring empty = ring; empty.lap == 0 && first_copied + empty.stage < copied_end;
         empty.advance())
        fill_stage(loop, empty, tiling, first_copied + empty.stage);
    WarpgroupSums sums = {};
    pin(sums);
    for (int number = first_copied; number < end; number++, ring.advance()) {
        ring.await_full();
        if (number >= first)
            loop.multiply(corner_of(tiling.cover, number), ring.at(), oldest.at(), sums);
        if (number - kept < first_copied) continue;
        oldest.release(oldest.stage);
        const int later = number - kept + tiling.ring.stages;
        if (later < copied_end) fill_stage(loop, oldest.a_lap_later(), tiling, later);
        oldest.advance();
    }
    pin(sums);
    release_next_kernel(); // any sooner, and its waiting blocks would take the room that is left
    store_part<CHUNK, Loop<CHUNK>>(job, warpgroup, sums);
}

#endif

// Bounds of a warpgroup more than there is keep it to three quarters of the registers.
template <template <int> class Loop, int LEAST_CHUNK>
__global__ void __launch_bounds__(PART_THREADS + WARPGROUP, 1)
    hopper_part([[maybe_unused]] IN_PLACE GradientJob job) {
#if HOPPER_CODE
    compute_part<Loop, LEAST_CHUNK>(job);
#endif
}

template <template <int> class Loop, int LEAST_CHUNK>
cudaError_t launch_parts(const Queue *queue, const GradientJob &job) {
    const GradientTiling &tiling = job.tiling;
    const Blocks blocks = {tiling.channel_tiles * tiling.strip_tiles, tiling.parts};
    return launch(queue, hopper_part<Loop, LEAST_CHUNK>, blocks, PART_THREADS, tiling.shared_bytes,
                  job);
}
