// The weights' gradient of problem.h on Hopper, in bf16:
//
//   sums[64 target channels, 3 strips] += target[64, 16 pixels] * source[16 pixels, 3 strips]
//
// where a strip is up to 64 source channels under one tap. The sum runs over pixels, so both
// operands lie across in shared memory.
//
// A block owns 64 target channels of nine strips, over one part of the boxes. Each of three
// warpgroups owns three strips: of a 3x3 kernel one row, whose strips are the same copy, shifted.
// A warp owns 16 target channels.
//
// Three copies of the source for each box would leave L2 no time for any other kernel. So where a
// box is one row of a 3x3 convolution that pads by 1, a stage holds only the source's same row. The
// kernel's top row then joins its target to the source of the stage before, and the bottom row its
// source to that stage's target.
#include "cuda/fused/wide/hopper_part.cuh"
#include "cuda/fused/wide/tensor_map.h"

namespace {

template <int CHUNK> struct DenseLoop;

#if HOPPER_CODE

// A row of the kernel that meets only padding is neither copied nor multiplied.
DEVICE bool is_needed(const GradientJob &job, const Strip &strip, int top) {
    if (!job.tiling.shares_copies) return strip.exists;
    int row = top - job.problem.y.pad + strip.row;
    return strip.exists && row + job.tiling.cover.box.height > 0 && row < job.problem.y.sources;
}

// A stage holds the target's box, and then the source's copies.
template <int CHUNK> struct DenseLoop {
    const GradientJob &job;
    const GradientTiling &tiling;
    const int number = (int)threadIdx.x - 1; // of the source's copy; the first lane has the target
    const int target_channel = Share(tiling).channel;
    const Strip copied, multiplied;
    const Operand targets, sources;
    const int depth;

    DEVICE DenseLoop(const GradientJob &job_, int warpgroup)
        : job(job_), tiling(job.tiling),
          copied(strip_of(job, Share(tiling).first_strip + own_strip())),
          multiplied(strip_of(job, Share(tiling).first_strip + warpgroup * SHARED_TAPS)),
          targets(2 * TILE_CHANNELS, 0),
          sources(
              Operand(2 * CHUNK, tiling.strip_step) +
              (tiling.target_bytes + (tiling.shares_rows ? 0 : warpgroup * tiling.warpgroup_step))),
          depth(uniform(box_pixels(tiling.cover.box) / WGMMA_DEPTH)) {}

    DEVICE int own_strip() const {
        if (tiling.shares_rows) return SHARED_TAPS;
        return tiling.shares_copies ? number * SHARED_TAPS : number;
    }

    static DEVICE int kept_stages(const GradientTiling &tiling) {
        return tiling.shares_rows;
    }

    static DEVICE int copier_count(const GradientTiling &tiling) {
        if (tiling.shares_rows) return 2;
        return 1 + (tiling.shares_copies ? GRADIENT_WARPGROUPS : BLOCK_STRIPS);
    }

    DEVICE void copy(const Corner &corner, const Ring &ring) const {
        const Problem &problem = job.problem;
        int bytes = is_needed(job, copied, corner.top) ? tiling.copy_bytes : 0;
        if (number < 0) bytes = tiling.target_bytes;
        const uint32_t barrier = ring.begin_filling(bytes);
        const int y = corner.top * problem.y.stride - problem.y.pad + copied.row;
        const int x = corner.left * problem.x.stride - problem.x.pad + copied.column;
        if (number < 0)
            copy_box(ring.at(), job.target, {target_channel, corner.image, corner.top, corner.left},
                     barrier);
        else if (bytes)
            copy_box(ring.at() + tiling.target_bytes + number * tiling.copy_bytes, job.source,
                     {copied.channel, corner.image, y, x}, barrier);
    }

    DEVICE void multiply(const Corner &corner, int at, int earlier, WarpgroupSums &sums) const {
        const bool target_lags = tiling.shares_rows && multiplied.row == 2;
        const bool source_lags = tiling.shares_rows && multiplied.row == 0;
        const int top = corner.top - target_lags;
        Operand target = targets + uniform(target_lags ? earlier : at);
        Operand source = sources + uniform(source_lags ? earlier : at);
        const bool has_target = top >= 0 && top < job.problem.y.targets;
        const int steps = uniform(has_target && is_needed(job, multiplied, top) ? depth : 0);
#pragma unroll 1
        for (int k = 0; k < steps; k++) {
            begin_products();
            multiply_async<SHARED_TAPS * CHUNK, true, true>(sums, target.bits(), source.bits());
            commit_products();
            target = target + WGMMA_DEPTH * 2 * TILE_CHANNELS;
            source = source + WGMMA_DEPTH * 2 * CHUNK;
        }
        await_products<0>(); // the other warpgroups keep the tensor cores busy
    }

    static DEVICE int channel_of(int row, int half) {
        return row + 8 * half;
    }
};

#endif

} // namespace

cudaError_t launch_hopper_gradient(const Queue *queue, const Problem *problem,
                                   const GradientTiling *tiling, float *parts) {
    GradientJob job = {{}, {}, {}, *problem, *tiling, parts};
    Box sources = {problem->x.sources, problem->y.sources, problem->batch},
        copied = tiling->cover.box;
    Box targets = {problem->x.targets, problem->y.targets, problem->batch};
    if (tiling->shares_copies) copied.width += SHARED_TAPS - 1;
    cudaError_t code = map_pixels(&job.source, &problem->source, sources, copied, tiling->chunk,
                                  problem->x.stride);
    if (code == cudaSuccess)
        code =
            map_pixels(&job.target, &problem->target, targets, tiling->cover.box, TILE_CHANNELS, 1);
    if (code != cudaSuccess) return code;
    return launch_parts<DenseLoop, 16>(queue, job);
}
