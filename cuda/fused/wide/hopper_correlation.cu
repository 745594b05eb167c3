// The forward and backward sums of problem.h on Hopper, in bf16:
//
//   sums[64 target channels, a box of up to 256 pixels] += weights[64, 16] * source[16, pixels]
//
// for each tap and each 16 source channels. With pixels as wgmma's N, even a layer of 64 channels
// issues the widest instruction, which alone does not starve for shared memory.
//
// A block stays on its multiprocessor, keeps one tile of channels, and takes every `teams`-th box.
// Two threads of its third warpgroup issue the copies. The other two take the boxes in turn, so
// that one multiplies while the other stores: a warp owns 16 channels, and a thread 2 channels of
// a quarter of the pixels.
#include "cuda/fused/wide/hopper_finish.cuh"
#include "cuda/fused/wide/kernels.h"
#include "cuda/fused/wide/launch.cuh"
#include "cuda/fused/wide/tensor_map.h"

namespace {

constexpr int THREADS = 3 * WARPGROUP;

#if HOPPER_CODE

// Named meetings. Each is followed by the second warpgroup's.
enum { TURN_TO_MULTIPLY = 1, TURN_TO_STORE = 3, STAGED = 5 };

enum { STAYING_WEIGHTS, MOMENTS }; // the spare barriers

// --- Loading

// A stage holds its taps' weights, unless they stay, and then the source.
DEVICE int source_offset(const CorrelationTiling &tiling) {
    return tiling.weights_stay ? 0 : tiling.taps * tiling.tap_bytes;
}

// Calls visit(row, channel, column) with the first tap and channel of each of a tile's stages.
template <typename Visit>
DEVICE void for_each_stage(const CorrelationTiling &tiling, const Tile &tile, Visit visit) {
    const int step = tiling.depth * WGMMA_DEPTH, channels = tiling.chunks * step;
#pragma unroll 1
    for (int row = tile.rows.first; row < tile.rows.end; row++)
#pragma unroll 1
        for (int channel = 0; channel < channels; channel += step)
#pragma unroll 1
            for (int column = 0; column < tile.across.count; column += tiling.taps)
                visit(row, channel, column);
}

template <bool BACKWARD> DEVICE void load_sources(const CorrelationJob &job) {
    const CorrelationTiling &tiling = job.tiling;
    Ring ring = {tiling.ring};
    for (int number = own_team(); number < tiling.cover.count; number += tiling.teams) {
        const Tile tile = tile_of<BACKWARD>(job, number);
        for_each_stage(tiling, tile, [&](int row, int channel, int column) {
            ring.await_empty();
            copy_box(ring.at() + source_offset(tiling), job.source,
                     {channel, tile.image, tile.source_top + row, tile.source_left + column},
                     ring.begin_filling(tiling.source_bytes));
            ring.advance();
        });
    }
}

DEVICE int stage_taps(const CorrelationTiling &tiling, const Tile &tile, int column) {
    return min_int(tiling.taps, tile.across.count - column);
}

template <bool BACKWARD>
DEVICE void copy_weights(const CorrelationJob &job, const Tile &tile, int at, int row, int channel,
                         int column, uint32_t barrier) {
    int tap = job.problem.matrix_step ? tile.top : kernel_tap(&job.problem, &tile, row, column);
    const int taps = stage_taps(job.tiling, tile, column), target = first_channel();
#pragma unroll
    for (int i = 0; i < SHARED_TAPS; i++, tap += tile.across.weight_step) {
        int4 corner = BACKWARD ? int4{target, channel, tap, 0} : int4{channel, target, tap, 0};
        if (i < taps) copy_box(at + i * job.tiling.tap_bytes, job.weights, corner, barrier);
    }
}

template <bool BACKWARD> DEVICE void load_weights(const CorrelationJob &job) {
    const CorrelationTiling &tiling = job.tiling;
    Ring ring = {tiling.ring};
    for (int number = own_team(); number < tiling.cover.count; number += tiling.teams) {
        const Tile tile = tile_of<BACKWARD>(job, number);
        for_each_stage(tiling, tile, [&](int row, int channel, int column) {
            ring.await_empty();
            uint32_t barrier =
                ring.begin_filling(stage_taps(tiling, tile, column) * tiling.tap_bytes);
            copy_weights<BACKWARD>(job, tile, ring.at(), row, channel, column, barrier);
            ring.advance();
        });
    }
}

// In the order of the stages. Weights stay only where there is one phase, so any tile will do.
template <bool BACKWARD> DEVICE void load_staying_weights(const CorrelationJob &job) {
    const CorrelationTiling &tiling = job.tiling;
    Tile tile = tile_of<BACKWARD>(job, 0);
    tile.rows = {0, tile.down.count};
    const uint32_t barrier = Ring{tiling.ring}.spare_barrier(STAYING_WEIGHTS);
    barrier_arrive_expecting(barrier, tiling.ring.at);
    int at = 0;
    for_each_stage(tiling, tile, [&](int row, int channel, int column) {
        copy_weights<BACKWARD>(job, tile, at, row, channel, column, barrier);
        at += stage_taps(tiling, tile, column) * tiling.tap_bytes;
    });
}

// One thread is slow at working out copies, so the sources and the weights have one each.
template <bool BACKWARD> DEVICE void load_tiles(const CorrelationJob &job) {
    const int warp = uniform((int)threadIdx.x % WARPGROUP / 32);
    await_previous_kernel();
    release_next_kernel();
    if (warp > 1 || !is_elected()) return;
    if (warp == 0)
        load_sources<BACKWARD>(job);
    else if (job.tiling.weights_stay)
        load_staying_weights<BACKWARD>(job);
    else
        load_weights<BACKWARD>(job);
}

// --- The main loop

// What differs from tile to tile. One warp is slow at such arithmetic, so its lanes work it out for
// 32 of the block's tiles at once.
struct Leg {
    int stages, row_taps;
    int skipped_weights; // bytes of those that stay, under rows of taps that the tile leaves out
    int first_stage, first_lap;
    Destination destination;

    DEVICE Leg of_lane(int lane) const {
        auto get = [&](auto value) { return __shfl_sync(~0u, value, lane); };
        Leg leg = {get(stages),      get(row_taps),  get(skipped_weights),
                   get(first_stage), get(first_lap), {}};
        leg.destination.first_octet = get(destination.first_octet);
        leg.destination.stored.guarded = get(destination.stored.guarded);
        leg.destination.counted.guarded = get(destination.counted.guarded);
        return leg;
    }
};

// Of the block's tile `first` + lane. `stages_before` counts, up to two laps, all earlier stages.
template <bool BACKWARD>
DEVICE Leg find_legs(const CorrelationJob &job, int first, int &stages_before) {
    const CorrelationTiling &tiling = job.tiling;
    const int lane = threadIdx.x % 32;
    const int number = min_int(own_team() + (first + lane) * tiling.teams, tiling.cover.count - 1);
    const Tile tile = tile_of<BACKWARD>(job, number);
    const int counted =
        !BACKWARD && job.problem.finish.moments ? __ldcg(job.problem.finish.count) : 0;
    Leg leg = {stage_count(tiling, tile),
               tile.across.count * tiling.rows,
               tile.rows.first * tiling.chunks * tile.across.count * tiling.tap_bytes,
               0,
               0,
               destination_of<BACKWARD>(job.problem, tiling.cover, tile, counted)};
    int through = leg.stages;
#pragma unroll
    for (int distance = 1; distance < 32; distance *= 2) {
        const int earlier = __shfl_sync(~0u, through, (lane - distance) & 31);
        through += lane >= distance ? earlier : 0;
    }
    int laps = stages_before + through - leg.stages;
    leg.first_stage = take_digit(&laps, tiling.stages);
    leg.first_lap = laps & 1;
    stages_before =
        __shfl_sync(~0u, leg.first_lap * tiling.stages.value + leg.first_stage + leg.stages, 31);
    return leg;
}

// All that the main loop needs, made ready while the other warpgroup multiplies: one warpgroup
// feeds the tensor cores alone, so they wait for whatever it does between two products.
template <bool BACKWARD> struct Course {
    const Operand weights, source;
    const int stage_taps;
    const int column_bytes, row_bytes; // from one tap's sources to the next's
    Leg leg;
    int next_turn; // the meeting that the other warpgroup waits at, or 0

    // Backward, a row of weights holds the tile's channels, and the sum runs from row to row.
    DEVICE explicit Course(const CorrelationTiling &tiling)
        : weights(2 * (BACKWARD ? TILE_CHANNELS : tiling.chunk), 0),
          source(Operand(2 * tiling.chunk, 0) + source_offset(tiling)),
          stage_taps(uniform(tiling.taps * tiling.rows)),
          column_bytes(uniform(tiling.pitch * 2 * tiling.chunk)),
          row_bytes(uniform(2 * tiling.chunk)) {}
};

template <int COLUMNS, int DEPTH, bool BACKWARD>
DEVICE void multiply_tile(const CorrelationTiling &tiling, const Course<BACKWARD> &course,
                          Ring &ring, WarpgroupSums &sums) {
    constexpr int SOURCE_STEP = 2 * WGMMA_DEPTH;
    constexpr int WEIGHT_STEP = BACKWARD ? WGMMA_DEPTH * 2 * TILE_CHANNELS : SOURCE_STEP;
    Operand weights = course.weights + course.leg.skipped_weights, source = course.source;
    auto multiply_tap = [&] {
        begin_products();
#pragma unroll
        for (int k = 0; k < DEPTH; k++)
            multiply_async<COLUMNS, BACKWARD, false>(sums, (weights + k * WEIGHT_STEP).bits(),
                                                     (source + k * SOURCE_STEP).bits());
        commit_products();
        weights = weights + tiling.tap_bytes;
        source = source + course.column_bytes;
    };
    int held = -1; // the stage that products in flight still read
    int row_taps = course.leg.row_taps;
#pragma unroll 1
    for (int stage = 0; stage < course.leg.stages; stage++) {
        if (!tiling.weights_stay) weights = course.weights + ring.at();
        source = course.source + ring.at();
        ring.await_full();
        multiply_tap();
        await_products<1>();
        if (held >= 0) ring.release(held);
        const int taps = min_int(course.stage_taps, row_taps);
#pragma unroll 1
        for (int tap = 1; tap < taps; tap++) {
            if (tap == SHARED_TAPS || tap == 2 * SHARED_TAPS)
                source = source + (course.row_bytes - SHARED_TAPS * course.column_bytes);
            multiply_tap();
        }
        row_taps = row_taps == taps ? course.leg.row_taps : row_taps - taps;
        held = ring.stage;
        ring.advance();
    }
    if (course.next_turn) pass_by(course.next_turn, 2 * WARPGROUP);
    await_products<0>();
    if (held >= 0) ring.release(held);
}

template <int COLUMNS, bool BACKWARD>
DEVICE void multiply_at_depth(const CorrelationTiling &tiling, const Course<BACKWARD> &course,
                              Ring &ring, WarpgroupSums &sums) {
    switch (tiling.depth) {
    case 1: return multiply_tile<COLUMNS, 1>(tiling, course, ring, sums);
    case 2: return multiply_tile<COLUMNS, 2>(tiling, course, ring, sums);
    case 3: return multiply_tile<COLUMNS, 3>(tiling, course, ring, sums);
    default: return multiply_tile<COLUMNS, 4>(tiling, course, ring, sums);
    }
}

template <bool BACKWARD>
DEVICE void multiply(const CorrelationTiling &tiling, const Course<BACKWARD> &course, Ring &ring,
                     WarpgroupSums &sums) {
    switch (tiling.columns) {
    case 64: return multiply_at_depth<64>(tiling, course, ring, sums);
    case 128: return multiply_at_depth<128>(tiling, course, ring, sums);
    case 192: return multiply_at_depth<192>(tiling, course, ring, sums);
    case 224: return multiply_at_depth<224>(tiling, course, ring, sums);
    case 240: return multiply_at_depth<240>(tiling, course, ring, sums);
    default: return multiply_at_depth<256>(tiling, course, ring, sums);
    }
}

DEVICE float own_bias(const CorrelationJob &job, int half) {
    int row = threadIdx.x % WARPGROUP / 32 * 16 + threadIdx.x % 32 / 4 + 8 * half;
    int channel = first_channel() + row;
    const float *bias = job.problem.finish.bias;
    return bias && channel < job.problem.target.channels ? __ldcg(bias + channel) : 0;
}

template <bool BACKWARD> DEVICE void compute_tiles(const CorrelationJob &job, int warpgroup) {
    const CorrelationTiling &tiling = job.tiling;
    const int other = 1 - warpgroup,
              tiles = divide_up(tiling.cover.count - own_team(), tiling.teams);
    Finisher<BACKWARD> finisher(job);
    Course<BACKWARD> course(tiling);
    Ring ring = ring_for_warp(tiling.ring);
    await_previous_kernel();
    release_next_kernel();
    if (BACKWARD && finisher.outputs) prefetch_terms(job.problem.finish, finisher.own_channel());
    const float biases[2] = {own_bias(job, 0), own_bias(job, 1)};

    Leg legs = {};
    for (int own = warpgroup, stages_before = 0; own < tiles; own += 2) {
        if (own % 32 < 2) legs = find_legs<BACKWARD>(job, own - warpgroup, stages_before);
        const bool follows = own > 0, leads = own + 1 < tiles;
        course.leg = legs.of_lane(own % 32);
        course.next_turn = leads ? TURN_TO_MULTIPLY + other : 0;
        ring.stage = course.leg.first_stage;
        ring.lap = course.leg.first_lap;
        if (BACKWARD) finisher.prefetch_operands(course.leg.destination);
        WarpgroupSums sums;

#pragma unroll
        for (int i = 0; i < COUNT_OF(sums.at); i++)
            sums.at[i] = BACKWARD ? 0 : biases[i / 2 % 2];
        pin(sums);
        if (own < 2 && tiling.weights_stay) barrier_await(ring.spare_barrier(STAYING_WEIGHTS), 0);

        if (follows) meet(TURN_TO_MULTIPLY + warpgroup, 2 * WARPGROUP);
        multiply(tiling, course, ring, sums);
        pin(sums);

        if (follows) meet(TURN_TO_STORE + warpgroup, 2 * WARPGROUP);
        stage_sums(tiling, sums);
        meet(STAGED + warpgroup, WARPGROUP);
        finisher.store(course.leg.destination);
        if (leads) pass_by(TURN_TO_STORE + other, 2 * WARPGROUP);
    }
    if (job.problem.finish.moments) finisher.store_moments(ring.spare_barrier(MOMENTS));
}

#endif

template <bool BACKWARD>
__global__ void __launch_bounds__(THREADS, 1)
    hopper_correlation([[maybe_unused]] IN_PLACE CorrelationJob job) {
#if HOPPER_CODE
    if (threadIdx.x == 2 * WARPGROUP) {
        prefetch_map(job.source);
        prefetch_map(job.weights);
        const Ring ring = {job.tiling.ring};
        barrier_create(ring.spare_barrier(STAYING_WEIGHTS), 1);
        barrier_create(ring.spare_barrier(MOMENTS), Moments::THREADS);
        ring.create(job.tiling.weights_stay ? 1 : 2, WARPGROUP_WARPS);
    }
    list_places<BACKWARD>(job);
    __syncthreads();

    const int warpgroup = own_warpgroup();
    if (warpgroup == 2) {
        shrink_registers<56>();
        load_tiles<BACKWARD>(job);
    } else {
        grow_registers<224>();
        compute_tiles<BACKWARD>(job, warpgroup);
    }
#endif
}

} // namespace

cudaError_t launch_hopper_correlation(const Queue *queue, const Problem *problem,
                                      const CorrelationTiling *tiling) {
    CorrelationJob job = {{}, {}, *problem, *tiling};
    Box extent = {problem->x.sources, problem->y.sources, problem->batch},
        copied = tiling->cover.box;
    copied.width += tiling->taps - 1;
    copied.height += tiling->rows - 1;
    cudaError_t code = map_pixels(&job.source, &problem->source, extent, copied, tiling->chunk,
                                  source_step(&problem->x, problem->backward));
    if (code == cudaSuccess) code = map_weights(&job.weights, problem, tiling->chunk);
    if (code != cudaSuccess) return code;
    auto kernel = problem->backward ? hopper_correlation<true> : hopper_correlation<false>;
    return launch(queue, kernel, {tiling->channel_tiles, tiling->teams}, THREADS,
                  tiling->shared_bytes, job);
}
