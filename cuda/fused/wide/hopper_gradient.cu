// The weights' gradient of problem.h on Hopper, in bf16:
//
//   sums[64 target channels, 3 strips] += target[64, 16 pixels] * source[16 pixels, 3 strips]
//
// where a strip is up to 64 source channels under one tap. The sum runs over pixels, so both
// operands lie across in shared memory.
//
// A block owns 64 target channels of nine strips, over one part of the boxes. Each of three
// warpgroups owns three strips: of a 3x3 kernel one row, whose strips are the same copy, shifted.
// A warp owns 16 target channels. One thread of a thirteenth warp issues the copies.
#include "cuda/fused/wide/hopper_part.cuh"
#include "cuda/fused/wide/tensor_map.h"

namespace {

constexpr int THREADS = COPIER + 32;

#if HOPPER_CODE

// A row of the kernel that meets only padding is neither copied nor multiplied.
DEVICE bool is_needed(const GradientJob &job, const Strip &strip, int top) {
    if (!job.tiling.shares_copies) return strip.exists;
    int row = top - job.problem.y.pad + strip.row;
    return strip.exists && row + job.tiling.cover.box.height > 0 && row < job.problem.y.sources;
}

// --- Loading

template <int COPIES> DEVICE void load_boxes(const GradientJob &job) {
    const Problem &problem = job.problem;
    const GradientTiling &tiling = job.tiling;
    const Share share(tiling);
    Strip strips[COPIES];
#pragma unroll
    for (int i = 0; i < COPIES; i++)
        strips[i] = strip_of(job, share.first_strip + i * (BLOCK_STRIPS / COPIES));
    Ring ring = {tiling.ring};
    for (Walk walk(tiling); walk.boxes_left > 0; walk.advance(tiling)) {
        const int left = walk.left, top = walk.top, image = walk.image;
        int bytes = tiling.target_bytes;
#pragma unroll
        for (const Strip &strip : strips)
            bytes += is_needed(job, strip, top) ? tiling.copy_bytes : 0;
        const uint32_t barrier = ring.begin_filling(bytes);
        copy_box(ring.at(), job.target, {share.channel, image, top, left}, barrier);
        const int y = top * problem.y.stride - problem.y.pad;
        const int x = left * problem.x.stride - problem.x.pad;
#pragma unroll
        for (int i = 0; i < COPIES; i++)
            if (is_needed(job, strips[i], top))
                copy_box(ring.at() + tiling.target_bytes + i * tiling.copy_bytes, job.source,
                         {strips[i].channel, image, y + strips[i].row, x + strips[i].column},
                         barrier);
        ring.advance();
    }
}

// --- The main loop

struct DenseLoop {
    static DEVICE int channel_of(int row, int half) {
        return row + 8 * half;
    }

    template <int CHUNK>
    static DEVICE void multiply(const GradientJob &job, int warpgroup, WarpgroupSums &sums) {
        const GradientTiling &tiling = job.tiling;
        const Strip strip = strip_of(job, Share(tiling).first_strip + warpgroup * SHARED_TAPS);
        const Operand targets(2 * TILE_CHANNELS, 0);
        const Operand sources = Operand(2 * CHUNK, tiling.strip_step) +
                                (tiling.target_bytes + warpgroup * tiling.warpgroup_step);
        const int depth = uniform(box_pixels(tiling.cover.box) / WGMMA_DEPTH);
        Ring ring = ring_for_warp(tiling.ring);
        for (Walk walk(tiling); walk.boxes_left > 0; walk.advance(tiling)) {
            Operand target = targets + ring.at(), source = sources + ring.at();
            const int steps = uniform(is_needed(job, strip, walk.top) ? depth : 0);
            ring.await_full();
#pragma unroll 1
            for (int k = 0; k < steps; k++) {
                begin_products();
                multiply_async<SHARED_TAPS * CHUNK, true, true>(sums, target.bits(), source.bits());
                commit_products();
                target = target + WGMMA_DEPTH * 2 * TILE_CHANNELS;
                source = source + WGMMA_DEPTH * 2 * CHUNK;
            }
            await_products<0>(); // the other warpgroups keep the tensor cores busy
            ring.release(ring.stage);
            ring.advance();
        }
    }
};

#endif

__global__ void __launch_bounds__(THREADS, 1)
    hopper_gradient([[maybe_unused]] IN_PLACE GradientJob job) {
#if HOPPER_CODE
    begin_part(job);
    const int warpgroup = own_warpgroup();
    if (warpgroup == GRADIENT_WARPGROUPS) {
        if (!is_elected()) return;
        if (job.tiling.shares_copies)
            load_boxes<GRADIENT_WARPGROUPS>(job);
        else
            load_boxes<BLOCK_STRIPS>(job);
    } else if (job.tiling.chunk == 16) {
        compute_part<DenseLoop, 16>(job, warpgroup);
    } else if (job.tiling.chunk == 32) {
        compute_part<DenseLoop, 32>(job, warpgroup);
    } else {
        compute_part<DenseLoop, 64>(job, warpgroup);
    }
#endif
}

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
    return launch_parts(queue, hopper_gradient, THREADS, job);
}
