// The forward and backward sums of problem.h for layers of few channels, in bf16:
//
//   sums[pixels, 16 or 32 target channels] += source[pixels, 16] * weights[16, channels]
//
// for each tap and each 16 source channels. A block keeps all its weights in shared memory and
// takes every `teams`-th box, fetching the next while it multiplies. A warp owns 64 pixels of 16
// channels, or 32 of 32. To store them, a thread owns one octet of channels of four of those
// pixels.
#include "cuda/fused/wide/launch.cuh"
#include "cuda/fused/wide/limits.cuh"
#include "cuda/fused/wide/patch.cuh"
#include "cuda/fused/wide/tail.cuh"

namespace {

constexpr int THREADS = 32 * THIN_WARPS;

struct ThinJob {
    Problem problem;
    ThinTiling tiling;
};

template <int CHANNELS, bool BACKWARD> struct Block {
    static constexpr int PIXELS = THIN_SUMS / CHANNELS, OCTETS = CHANNELS / OCTET; // of a warp
    static constexpr int OUTPUTS = PIXELS * OCTETS / 32; // octets, of a thread
    static constexpr int STAGED_BYTES = 16 * (OCTETS | 1);
    using Sums = float[PIXELS / 16][OCTETS][4];

    const Problem &problem;
    const ThinTiling &tiling;
    const int lane = threadIdx.x % 32, first_pixel = threadIdx.x / 32 * PIXELS;
    const int first_channel = blockIdx.x * CHANNELS;

    // The same in every tile, and worked out while the kernel before still runs.
    int source_places[PIXELS / 16];
    uint32_t output_offsets[OUTPUTS], output_coordinates[OUTPUTS];

    DEVICE int own_output(int i) const {
        return i * (32 / OCTETS) + lane / OCTETS;
    }

    DEVICE explicit Block(const ThinJob &job) : problem(job.problem), tiling(job.tiling) {
        const int step = source_step(&problem.x, BACKWARD),
                  apart = phase_count(&problem.x, BACKWARD);
#pragma unroll
        for (int i = 0; i < PIXELS / 16; i++)
            source_places[i] =
                lane / 16 * 16 + source_place(tiling.source, tiling.target, tiling.cover.box, step,
                                              first_pixel + 16 * i + lane % 16);
        const int octet = first_channel / OCTET + lane % OCTETS;
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++) {
            const Spot spot = spot_in(tiling.target, first_pixel + own_output(i));
            const bool exists =
                spot.image < tiling.cover.box.images && octet * OCTET < problem.target.channels;
            output_offsets[i] =
                octet_at(&problem.target, spot.image, spot.y * apart, spot.x * apart) + octet;
            output_coordinates[i] = exists ? pack_coordinates(spot.x, spot.y, spot.image) : NOWHERE;
        }
    }

    // --- Loading

    DEVICE void fetch_weights() const {
        const int inner = BACKWARD ? problem.target.channels : problem.source.channels;
        const int outer = BACKWARD ? problem.source.channels : problem.target.channels;
        const int taps = tap_count(&problem);
        const View weights = {problem.weight, inner, 0, (uint32_t)inner / OCTET * taps,
                              (uint32_t)inner / OCTET};
        fetch_patch(0, tiling.weights, weights, {0, BACKWARD ? 0 : first_channel, 0},
                    BACKWARD ? first_channel : 0, {taps, outer, 1});
    }

    DEVICE int stage_at(int stage) const {
        return tiling.sources_at + stage * patch_bytes(&tiling.source);
    }

    DEVICE void fetch_sources(const Tile &tile, int stage) const {
        fetch_patch(stage_at(stage), tiling.source, problem.source,
                    {tile.source_left, tile.source_top, tile.image}, 0,
                    {problem.x.sources, problem.y.sources, problem.batch});
        close_copy_group();
    }

    // --- The main loop

    DEVICE void multiply(const Tile &tile, int stage, Sums &sums) const {
        // The four matrices of one load: k's second eight, and then the second eight channels.
        const int line_bytes = tiling.weights.line_bytes, sixteen = BACKWARD ? 32 : 16 * line_bytes;
        const int own_weights = BACKWARD
                                    ? lane % 16 * line_bytes + lane / 16 * 16
                                    : (lane / 16 * 8 + lane % 8) * line_bytes + lane / 8 % 2 * 16;
        const int phase = tile.phase_y * tiling.cover.phases.value + tile.phase_x;
#pragma unroll 3
        for (int number = tiling.first_steps[phase]; number < tiling.first_steps[phase + 1];
             number++) {
            const ThinStep step = tiling.steps[number];
            uint32_t a[PIXELS / 16][4], b[OCTETS / 2][4];
#pragma unroll
            for (int j = 0; j < OCTETS / 2; j++)
                load_matrices<BACKWARD>(b[j], own_weights + j * sixteen + step.weights);
#pragma unroll
            for (int i = 0; i < PIXELS / 16; i++)
                load_matrices<false>(a[i], source_places[i] + (stage_at(stage) + step.source));
#pragma unroll
            for (int i = 0; i < PIXELS / 16; i++)
#pragma unroll
                for (int j = 0; j < OCTETS; j++)
                    multiply_matrices(sums[i][j], a[i], b[j / 2][j % 2 * 2],
                                      b[j / 2][j % 2 * 2 + 1]);
        }
    }

    // --- The epilogue

    DEVICE int staged_at(int pixel, int octet) const {
        return tiling.staging_at + (first_pixel + pixel) * STAGED_BYTES + 16 * octet;
    }

    DEVICE void stage_sums(const Sums &sums) const {
        const int first = staged_at(lane / 4, 0) + lane % 4 * 4;
#pragma unroll
        for (int i = 0; i < PIXELS / 8; i++)
#pragma unroll
            for (int j = 0; j < OCTETS; j++)
                shared<uint32_t>(first + 8 * i * STAGED_BYTES + 16 * j) =
                    pack_bf16(sums[i / 2][j][i % 2 * 2], sums[i / 2][j][i % 2 * 2 + 1]);
        __syncwarp();
    }

    DEVICE int own_channel() const {
        return first_channel + lane % OCTETS * OCTET;
    }

    DEVICE PackedOctet staged(int output) const {
        return shared<PackedOctet>(staged_at(own_output(0), lane % OCTETS) +
                                   output * (32 / OCTETS) * STAGED_BYTES);
    }

    template <bool MEASURES>
    DEVICE void store_plainly(const Destination &destination, Moments &moments) const {
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++) {
            PackedOctet value = staged(i);
            if (!BACKWARD)
                value = finish_forward<MEASURES>(problem.finish, value,
                                                 destination.counted.contain(output_coordinates[i]),
                                                 moments);
            store_if(destination.stored.contain(output_coordinates[i]), problem.target.data,
                     destination.first_octet + output_offsets[i], value);
        }
    }

    // Before the main loop. Registers would not hold them through it.
    DEVICE void prefetch_operands(const Destination &destination) const {
        const Finish &finish = problem.finish;
        const void *const operands[] = {finish.addend, finish.slope.x, finish.slope.early};
#pragma unroll
        for (const void *operand : operands)
#pragma unroll
            for (int i = 0; i < OUTPUTS; i++)
                if (operand && destination.stored.contain(output_coordinates[i]))
                    prefetch(static_cast<const PackedOctet *>(operand) +
                             (destination.first_octet + output_offsets[i]));
    }

    template <typename Work>
    DEVICE void store_through(const Work &work, const Destination &destination,
                              Moments &moments) const {
        typename Work::Operands operands[OUTPUTS];
        bool exists[OUTPUTS];
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++) {
            exists[i] = destination.stored.contain(output_coordinates[i]);
            operands[i] = work.fetch(exists[i], destination.first_octet + output_offsets[i]);
        }
#pragma unroll
        for (int i = 0; i < OUTPUTS; i++)
            store_if(exists[i], problem.target.data, destination.first_octet + output_offsets[i],
                     work.apply(staged(i), operands[i], exists[i], moments));
    }

    DEVICE void store(const Destination &destination, Moments &moments) const {
        const Finish &finish = problem.finish;
        if (own_channel() >= problem.target.channels) return;
        if (BACKWARD && finish.slope.is_taken)
            with_slope_kind(finish, [&](auto kind) {
                store_through(SlopeOf<decltype(kind)>(finish, own_channel()), destination, moments);
            });
        else if (BACKWARD && finish.addend)
            store_through(ScaledSum{finish}, destination, moments);
        else if (!BACKWARD && finish.moments)
            store_plainly<true>(destination, moments);
        else
            store_plainly<false>(destination, moments);
    }

    DEVICE float2 own_biases(int octet) const {
        const int channel = first_channel + octet * OCTET + lane % 4 * 2;
        if (BACKWARD || !problem.finish.bias || channel >= problem.target.channels) return {0, 0};
        return __ldcg((const float2 *)(problem.finish.bias + channel));
    }

    DEVICE void run() const {
        Tile next = tile_of(&problem, BACKWARD, &tiling.cover, blockIdx.y);
        if (problem.has_settled_weights) {
            forget_cached_memory();
            fetch_weights();
        }
        await_previous_kernel();
        release_next_kernel();
        if (!problem.has_settled_weights) fetch_weights();
        fetch_sources(next, 0);
        if (BACKWARD && own_channel() < problem.target.channels)
            prefetch_terms(problem.finish, own_channel());
        const int counted = !BACKWARD && problem.finish.moments ? __ldcg(problem.finish.count) : 0;
        float2 biases[OCTETS];
#pragma unroll
        for (int j = 0; j < OCTETS; j++)
            biases[j] = own_biases(j);

        Moments moments;
        for (int number = blockIdx.y, stage = 0; number < tiling.cover.count; stage ^= 1) {
            const Tile tile = next;
            const Destination destination =
                destination_of<BACKWARD>(problem, tiling.cover, tile, counted);
            if (BACKWARD) prefetch_operands(destination);
            await_copy_groups<0>();
            __syncthreads(); // this tile's sources are there, and the last tile's are free
            number += tiling.teams;
            if (number < tiling.cover.count) {
                next = tile_of(&problem, BACKWARD, &tiling.cover, number);
                fetch_sources(next, stage ^ 1);
            }
            Sums sums;
#pragma unroll
            for (int i = 0; i < PIXELS / 16 * OCTETS * 4; i++) {
                const float2 bias = biases[i / 4 % OCTETS];
                sums[i / 4 / OCTETS][i / 4 % OCTETS][i % 4] = i % 2 ? bias.y : bias.x;
            }
            if (first_pixel < box_pixels(tiling.cover.box)) multiply(tile, stage, sums);
            stage_sums(sums);
            store(destination, moments);
        }
        if (!problem.finish.moments) return;
        if (BACKWARD && own_channel() < problem.target.channels)
            standardise(problem.finish, own_channel(), moments);
        __syncthreads();
        moments.publish(tiling.staging_at, OCTETS);
        __syncthreads();
        Moments::store(problem, tiling.staging_at, OCTETS, first_channel, blockIdx.y);
    }
};

template <int CHANNELS, bool BACKWARD>
__global__ void __launch_bounds__(THREADS, 2)
    thin_correlation([[maybe_unused]] IN_PLACE ThinJob job) {
    if (HAS_BF16) Block<CHANNELS, BACKWARD>(job).run();
}

template <int CHANNELS> cudaError_t launch_as(const Queue *queue, const ThinJob &job) {
    auto kernel =
        job.problem.backward ? thin_correlation<CHANNELS, true> : thin_correlation<CHANNELS, false>;
    // A kernel that starts early would be given two blocks on each multiprocessor that is idle
    // then.
    int shared_bytes = job.tiling.shared_bytes;
    if (queue->overlaps && job.tiling.channel_tiles * job.tiling.teams <= queue->multiprocessors)
        shared_bytes = max_int(shared_bytes, queue->shared_limit / 2 + 1024);
    return launch(queue, kernel, {job.tiling.channel_tiles, job.tiling.teams}, THREADS,
                  shared_bytes, job);
}

} // namespace

cudaError_t launch_thin_correlation(const Queue *queue, const Problem *problem,
                                    const ThinTiling *tiling) {
    const ThinJob job = {*problem, *tiling};
    return tiling->channels == 16 ? launch_as<16>(queue, job) : launch_as<32>(queue, job);
}
