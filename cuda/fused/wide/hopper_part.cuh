// What Hopper's two kernels for the weights' gradient share: which channels, strips and boxes a
// block has, how it stores its part, and the launch.
#pragma once

#include "cuda/fused/wide/hopper_ring.cuh"
#include "cuda/fused/wide/launch.cuh"

constexpr int COPIER = GRADIENT_WARPGROUPS * WARPGROUP; // the first thread of the warp that copies

struct GradientJob {
    CUtensorMap source, target, routes;
    Problem problem;
    GradientTiling tiling;
    float *parts; // [parts, weights]
};

inline cudaError_t launch_parts(const Queue *queue, void (*kernel)(GradientJob), int threads,
                                const GradientJob &job) {
    const GradientTiling &tiling = job.tiling;
    const Blocks blocks = {tiling.channel_tiles * tiling.strip_tiles, tiling.parts};
    return launch(queue, kernel, blocks, threads, tiling.shared_bytes, job);
}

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

// Goes through the boxes of the block's part.
struct Walk {
    int boxes_left, left, top, image;

    DEVICE explicit Walk(const GradientTiling &tiling) {
        const int part = Share(tiling).part;
        const int each = tiling.cover.count / tiling.parts,
                  extra = tiling.cover.count % tiling.parts;
        const int first = part * each + min_int(part, extra),
                  row = first / tiling.cover.across.value;
        boxes_left = each + (part < extra);
        left = first % tiling.cover.across.value * tiling.cover.box.width;
        top = row % tiling.cover.down.value * tiling.cover.box.height;
        image = row / tiling.cover.down.value * tiling.cover.box.images;
    }

    DEVICE void advance(const GradientTiling &tiling) {
        boxes_left--;
        left += tiling.cover.box.width;
        if (left < tiling.cover.across.value * tiling.cover.box.width) return;
        left = 0;
        top += tiling.cover.box.height;
        if (top < tiling.cover.down.value * tiling.cover.box.height) return;
        top = 0;
        image += tiling.cover.box.images;
    }
};

// By every thread, first.
DEVICE void begin_part(const GradientJob &job) {
    if (threadIdx.x == COPIER) {
        prefetch_map(job.source);
        prefetch_map(job.target);
        Ring{job.tiling.ring}.create(1, GRADIENT_WARPGROUPS * WARPGROUP_WARPS);
    }
    __syncthreads();
    await_previous_kernel();
    release_next_kernel();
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

// All of a warpgroup's work. A Loop has multiply(), which goes through the part's boxes, and
// channel_of(), which says which of its warp's 16 channels lies in row `row` + 8 `half` of the
// sums.
template <typename Loop, int CHUNK>
DEVICE void compute_part(const GradientJob &job, int warpgroup) {
    WarpgroupSums sums = {};
    pin(sums);
    Loop::template multiply<CHUNK>(job, warpgroup, sums);
    pin(sums);
    store_part<CHUNK, Loop>(job, warpgroup, sums);
}

#endif
