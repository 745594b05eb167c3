// Any pool but the one that a tail does, and an activation before it. An output is the largest or
// the mean of the part of its window that lies inside the input. The gradient goes to the winner,
// or in equal shares to all, and then through the slope.
//
// Maps are [batch, height, width, padded]. A block owns a run of packets, a warp 32 neighbours
// among them, and a thread one: of the output going forward, and of the input going back, where it
// gathers from each window that covers it and so needs no atomic addition. Going forward,
// neighbouring lanes share out the rows of a large window's mean.
#include "cuda/staged/activate.cuh"
#include "cuda/staged/kernels.h"

// The part of an output's window that lies inside the input.
struct Covered {
    int top, left, height, width;
};

DEVICE Covered covered_by(const PoolWork &work, int y, int x) {
    const Footprint &window = work.window;
    int top = y * window.stride - window.pad_top, left = x * window.stride - window.pad_left;
    int bottom = min_int(top + window.height, work.in.shape.height);
    int right = min_int(left + window.width, work.in.shape.width);
    top = max_int(top, 0);
    left = max_int(left, 0);
    return {top, left, bottom - top, right - left};
}

template <typename T> struct alignas(PACKET_BYTES) Winners { int at[PACKET_CHANNELS<T>]; };

HOST_DEVICE int lanes_to_a_window(const PoolWork &work) {
    int lanes = 1;
    bool is_shared = work.averages && work.window.height > 3;
    while (is_shared && lanes < WARP_LANES && lanes < work.window.height)
        lanes *= 2;
    return lanes;
}

template <typename T> static __global__ void pool_kernel(PoolWork work) {
    constexpr int CHANNELS = PACKET_CHANNELS<T>, AT_ONCE = 4; // loads in flight
    const int ways = lanes_to_a_window(work), way = threadIdx.x % ways;
    Spot spot = own_spot(work.out, CHANNELS, ways);
    const Covered covered = covered_by(work, spot.y, spot.x);
    const int area = covered.height * covered.width, right = covered.left + covered.width;
    const int bottom = spot.is_inside ? covered.top + covered.height : 0;
    begin_kernel();

    Channels<T> result = {};
    Winners<T> winners = {};
    for (int y = covered.top + way; y < bottom; y += ways)
        for (int x = covered.left; x < right; x += AT_ONCE) {
            Packet packets[AT_ONCE];
            FOR_EACH (k, AT_ONCE) {
                size_t index =
                    index_of(work.in, spot.image, y, min_int(x + k, right - 1), spot.channel);
                packets[k] = load_packet(work.in.data, index / CHANNELS);
            }
            FOR_EACH (k, AT_ONCE) {
                if (x + k >= right) break;
                const bool is_first = y == covered.top && x + k == covered.left;
                Channels<T> values = unpack<T>(packets[k]);
                activate<T>(work.activation, values);
                FOR_EACH (i, CHANNELS) {
                    float value = values.at[i];
                    if (work.averages) {
                        result.at[i] += value;
                    } else if (is_first || value > result.at[i] || value != value) {
                        result.at[i] = value;
                        winners.at[i] = y * work.in.shape.width + x + k;
                    }
                }
            }
        }
    for (int distance = ways / 2; distance > 0; distance /= 2)
        FOR_EACH (i, CHANNELS)
            result.at[i] += __shfl_xor_sync(~0u, result.at[i], distance);
    if (!spot.is_inside || way > 0) return;
    if (work.averages)
        FOR_EACH (i, CHANNELS)
            result.at[i] /= area;
    zero_from(work.out.shape.channels - spot.channel, result);
    size_t index = index_of(work.out, spot.image, spot.y, spot.x, spot.channel) / CHANNELS;
    store_packet(work.out.data, index, pack(result));
    if (work.winners) reinterpret_cast<Winners<T> *>(work.winners)[index] = winners;
}

// The first output along an axis whose window reaches `at`, which counts the padding.
DEVICE int first_to_reach(int at, int size, int stride) {
    return at < size ? 0 : (at - size) / stride + 1;
}

template <typename T> static __global__ void pool_gradient_kernel(PoolWork work) {
    constexpr int CHANNELS = PACKET_CHANNELS<T>;
    const Footprint &window = work.window;
    Spot spot = own_spot(work.in, CHANNELS);
    begin_kernel();
    if (!spot.is_inside) return;
    int row = spot.y + window.pad_top, column = spot.x + window.pad_left;
    int last_y = min_int(row / window.stride, work.out.shape.height - 1);
    int last_x = min_int(column / window.stride, work.out.shape.width - 1);
    int own_pixel = spot.y * work.in.shape.width + spot.x;

    Channels<T> sum = {};
    for (int y = first_to_reach(row, window.height, window.stride); y <= last_y; y++)
        for (int x = first_to_reach(column, window.width, window.stride); x <= last_x; x++) {
            size_t index = index_of(work.out, spot.image, y, x, spot.channel) / CHANNELS;
            Channels<T> gradient = unpack<T>(load_packet(work.out.data, index));
            if (work.averages) {
                Covered covered = covered_by(work, y, x);
                float share = 1.0f / (covered.height * covered.width);
                FOR_EACH (i, CHANNELS)
                    sum.at[i] += share * gradient.at[i];
            } else {
                Winners<T> winners = reinterpret_cast<const Winners<T> *>(work.winners)[index];
                FOR_EACH (i, CHANNELS)
                    sum.at[i] += winners.at[i] == own_pixel ? gradient.at[i] : 0;
            }
        }
    size_t own = index_of(work.in, spot.image, spot.y, spot.x, spot.channel) / CHANNELS;
    if (work.activation != ACTIVATION_NONE)
        multiply_by_slope<T>(work.activation, unpack<T>(load_packet(work.x, own)), sum);
    store_packet(work.in.data, own, pack(sum));
}

cudaError_t launch_pool(const Lane *lane, const PoolWork *work) {
    auto kernel = work->in.bf16 ? pool_kernel<Bf16> : pool_kernel<float>;
    size_t blocks = blocks_over(work->out, packet_channels(&work->out), lanes_to_a_window(*work));
    return launch(lane, kernel, blocks, 1, *work);
}

cudaError_t launch_pool_gradient(const Lane *lane, const PoolWork *work) {
    return launch(lane, work->in.bf16 ? pool_gradient_kernel<Bf16> : pool_gradient_kernel<float>,
                  blocks_over(work->in, packet_channels(&work->in)), 1, *work);
}
