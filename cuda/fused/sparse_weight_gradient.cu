// The weight gradient of a pooled fp32 convolution, from its nonzero gradients alone. With g the
// pooled gradient, [batch, height / 2, width / 2, channels], and `winner` the pixel that a route
// names:
//
//   dW[n][tap][c] = sum over windows of g[window][n] X[winner(window, n) + tap][c]
//
// A block owns 32 of c and a range of n, over a share of the pixels. A warp owns one or two n. It
// looks at 32 pool windows at once, and hands those with a gradient to its four quarters in turn.
// A thread owns four c of every tap, over the windows that its quarter gets.
#include "cuda/fused/box.cuh"
#include "cuda/fused/deliver.cuh"
#include "cuda/fused/instance.cuh"

// Returns the lowest four set bits' `quarter`-th, from 1, or 0 if there is none; and clears all
// four.
DEVICE int take_four(unsigned &waiting, int quarter) {
    unsigned own = 0;
#pragma unroll
    for (int i = 0; i < 4; i++, waiting &= waiting - 1)
        if (i == quarter) own = waiting;
    return __ffs(own);
}

template <int SIDE> struct OutputSums {
    Quad taps[SIDE * SIDE] = {};
    float bias = 0;

    // This lane's window has `gradient` if it is `routed`, at the pixel `offset` from `input_at`.
    DEVICE void add(const SharedBox &input, int input_at, bool routed, float gradient, int offset) {
        if (routed) bias += gradient;
#pragma unroll 1
        for (unsigned waiting = __ballot_sync(~0u, routed); waiting;) {
            const int taken = take_four(waiting, lane_index() / SPARSE_UNITS);
            const int at = input_at + __shfl_sync(~0u, offset, taken + WARP - 1);
            const float factor = __shfl_sync(~0u, gradient, taken + WARP - 1);
            if (!taken) continue;
#pragma unroll
            for (int tap = 0; tap < SIDE * SIDE; tap++) {
                Quad values = shared_quad(at + box_offset(input, {0, tap / SIDE, tap % SIDE}));
                for (int i = 0; i < 4; i++)
                    taps[tap].at[i] += factor * values.at[i];
            }
        }
    }

    // Adds the quarters up, halving what each lane holds at each exchange: it ends with one
    // channel.
    DEVICE void store(int row_at, int bias_at) const {
        const int lane = lane_index(), low = lane >> 3 & 1, high = lane >> 4;
#pragma unroll
        for (int tap = 0; tap < SIDE * SIDE; tap++) {
            const float *own = taps[tap].at;
            float pair[2];
            for (int i = 0; i < 2; i++)
                pair[i] = (high ? own[2 + i] : own[i]) +
                          __shfl_xor_sync(~0u, high ? own[i] : own[2 + i], 16);
            shared<float>(row_at + tap * SPARSE_ROW_BYTES + lane % 8 * UNIT_BYTES + lane / 8 * 4) =
                (low ? pair[1] : pair[0]) + __shfl_xor_sync(~0u, low ? pair[0] : pair[1], 8);
        }
        const float total = warp_sum(bias);
        if (lane == 0) shared<float>(bias_at) = total;
    }
};

// The routes of the box that copy_box brings of the pooled gradient.
template <bool KNOWN>
DEVICE void copy_routes(const SharedBox &box, Place corner, int first_output, int at, bool plain) {
    for_each_pixel<KNOWN>(box, [&](Place local, int first_quad) {
        const Place place = corner + local;
#pragma unroll 1
        for (int quad = first_quad; quad < box.units; quad += 1 << box.lane_bits) {
            const int output = first_output + 4 * quad;
            copy_async(at + box_offset(box, local) / 4 + 4 * quad,
                       (const uint32_t *)(box.routes + index_of(box.source, place, output)),
                       contains(box.source, place) && output < box.source.channels, plain);
        }
    });
}

template <typename Instance> DEVICE void sparse_weight_gradient(const KernelJob &whole) {
    constexpr int OUTPUTS = Instance::ROWS, SIDE = Instance::SIDE;
    const GradientJob &job = whole.gradient;
    const BlockProduct &block = job.block;
    const SharedBox &pooled = job.gradient;
    const int outputs = block.warps_m.value * OUTPUTS, windows = pooled.source_pixels;
    const Grid index = block_index(whole);
    const Share share = {index.y * outputs, outputs, index.x * WARP, 0, index.z};
    const int first_chunk = index.z * block.chunks_per_block, lane = lane_index();
    const int own_output = threadIdx.x / WARP * OUTPUTS;
    const int routes_at = block.a_at + windows * pooled.pixel_pitch;
    auto fetch = [&](int chunk, int buffer) {
        const Place origin = tile_origin(job.tiles, chunk);
        const Place corner = {origin.image, origin.y >> 1, origin.x >> 1};
        const bool plain = whole.plain_copies;
        copy_box<Instance>(pooled, corner, share.first_output, block.a_at + buffer, plain);
        copy_routes<Instance::KNOWN>(pooled, corner, share.first_output, routes_at + buffer, plain);
        copy_box<Instance>(job.input, origin, share.first_channel, block.b_at + buffer, plain);
    };

    begin_level(whole);
    fetch(first_chunk, 0);
    for_each_item(windows, block.threads, [&](int window) {
        Place place = place_of(window, pooled.source_rows, pooled.source_columns);
        shared<int>(block.table_at + 4 * window) =
            box_offset(job.input, {place.image, 2 * place.y, 2 * place.x});
    });
    OutputSums<SIDE> sums[OUTPUTS];
    run_chunks(whole, block, first_chunk, fetch, [&](int buffer) {
        const int input_at = block.b_at + buffer + lane % SPARSE_UNITS * UNIT_BYTES;
#pragma unroll 1
        for (int first = 0; first < windows; first += WARP) {
            const int window = min_int(first + lane, windows - 1);
            const int corner = shared<int>(block.table_at + 4 * window);
#pragma unroll
            for (int i = 0; i < OUTPUTS; i++) {
                const int number = window * pooled.pixel_pitch / 4 + own_output + i;
                const unsigned route = shared<uint8_t>(routes_at + buffer + number);
                const int p = __clz(route) - __clz(ROUTE_FIRST);
                sums[i].add(job.input, input_at, route && first + lane < windows,
                            shared<float>(block.a_at + buffer + 4 * number),
                            corner + box_offset(job.input, {0, p >> 1, p & 1}));
            }
        }
    });
    end_arithmetic(whole);
    __syncthreads();
#pragma unroll
    for (int i = 0; i < OUTPUTS; i++)
        sums[i].store(block.sums_at + (own_output + i) * block.sums_pitch,
                      block.extra_at + 4 * (own_output + i));
    __syncthreads();
    deliver<Instance>(job, share, job.has_bias && index.x == 0);
}

DEFINE_PRODUCT_KERNEL(sparse_weight_gradient, WEIGHT_GRADIENT, SPARSE)
