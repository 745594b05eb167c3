// What a tail's forward and backward kernels share.
#pragma once

#include "cuda/staged/activate.cuh"
#include "cuda/staged/channel_sums.cuh"
#include "cuda/staged/tail.h"

// v = scale x + shift
template <typename T> struct Affine { Channels<T> scale, shift; };

template <typename T> DEVICE Affine<T> bias_as_affine(const float *bias, const Seat &seat) {
    Affine<T> affine = {};
    if (bias) affine.shift = load_channels<T>(bias, seat.packet);
    FOR_EACH (i, PACKET_CHANNELS<T>)
        affine.scale.at[i] = 1;
    return affine;
}

template <typename T> DEVICE Channels<T> apply(const Affine<T> &affine, Packet x) {
    Channels<T> values = unpack<T>(x);
    FOR_EACH (i, PACKET_CHANNELS<T>)
        values.at[i] = fmaf(affine.scale.at[i], values.at[i], affine.shift.at[i]);
    return values;
}

DEVICE void begin_norm_kernel(const Seat &seat, const PartShare &parts) {
    begin_kernel_with(seat.first, seat.stride, seat.packet, parts.packet, parts.rows.groups);
}

// By a count. A float's is within two units of its last place, in a tenth of the instructions.
template <typename Sum> DEVICE Sum quotient(Sum sum, Sum count) {
    return sizeof(Sum) == 4 ? sum * rough_inverse(count) : sum / count;
}

// A step's real images come before its blank ones, and so do their pixels.
DEVICE int pixels_of(int images, const Maps &maps) {
    return images * maps.shape.height * maps.shape.width;
}

// Dropout and the constant factor, which do the same to a value and to its gradient.
template <int COUNT>
DEVICE void drop_and_scale(const TailSpec &tail, bool training, const Seat &seat, int pixel,
                           Floats<COUNT> &values) {
    if (training && tail.dropout_position != NO_VALUE) {
        unsigned pixels = tail.out.shape.height * tail.out.shape.width;
        uint64_t key = dropout_key(tail.current.samples[pixel / pixels].key, tail.dropout_position);
        uint32_t element = pixel % pixels * tail.out.shape.channels + seat.packet * COUNT;
        FOR_EACH (i, COUNT)
            values.at[i] *=
                dropout_keeps(key, element + i, tail.drop_threshold) ? tail.keep_scale : 0;
    }
    if (tail.factor != 1)
        FOR_EACH (i, COUNT)
            values.at[i] *= tail.factor;
}

// The 2x2 window under one pixel of `pooled`. Its places are numbered 2 * row + column.
struct PoolWindow {
    int corner;      // a pixel of the pool's input
    int right, down; // the steps to the others: 0 where the input ends, so that a place repeats
};

DEVICE PoolWindow window_under(Shape in, Shape pooled, unsigned pixel) {
    unsigned row = pixel / pooled.width, image = row / pooled.height;
    int x = 2 * (pixel - row * pooled.width), y = 2 * (row - image * pooled.height);
    return {(static_cast<int>(image) * in.height + y) * in.width + x, x + 1 < in.width,
            y + 1 < in.height ? in.width : 0};
}

DEVICE int window_pixel(const PoolWindow &window, int place) {
    return window.corner + place / 2 * window.down + place % 2 * window.right;
}

DEVICE bool window_has(const PoolWindow &window, int place) {
    return (place / 2 == 0 || window.down) && (place % 2 == 0 || window.right);
}

// A byte for each of a packet's channels.
template <typename T> struct alignas(PACKET_CHANNELS<T>) Routes {
    uint32_t words[PACKET_CHANNELS<T> / 4];
};

template <typename T> DEVICE bool leads_to(const Routes<T> &routes, int channel, unsigned place) {
    return (routes.words[channel / 4] >> channel % 4 * 8 & 0xFF) == place;
}

// Zeros all channels but those whose route is `place`.
template <typename T>
DEVICE Packet keep_routed(Packet packet, const Routes<T> &routes, unsigned place) {
    constexpr uint32_t ONES = sizeof(T) == 4 ? 1 : 0x10001, FULL = sizeof(T) == 4 ? ~0u : 0xFFFF;
    uint32_t words[] = {packet.x, packet.y, packet.z, packet.w};
    FOR_EACH (i, 4) {
        const uint32_t own = sizeof(T) == 4
                                 ? routes.words[0] >> 8 * i
                                 : __byte_perm(routes.words[i / 2], 0, i % 2 ? 0x4342 : 0x4140);
        const uint32_t is_right = (own & ONES) * FULL, is_lower = (own >> 1 & ONES) * FULL;
        words[i] &= (place % 2 ? is_right : ~is_right) & (place / 2 ? is_lower : ~is_lower);
    }
    return {words[0], words[1], words[2], words[3]};
}
