// A thread's place in a Sweep.
#pragma once

#include "cuda/staged/packet.cuh"

constexpr int MOST_BLOCK_CHANNELS = MOST_COLUMNS * PACKET_CHANNELS<Bf16>;

struct Seat {
    int row, column;   // in the block
    int packet;        // in a pixel
    int first, stride; // its pixels are first, first + stride, ... as long as there is one
};

DEVICE Seat own_seat(const Sweep &sweep) {
    unsigned columns = sweep.columns;
    int row = threadIdx.x / columns, column = threadIdx.x % columns;
    Seat seat = {row, column, static_cast<int>(blockIdx.y) * sweep.columns + column,
                 static_cast<int>(blockIdx.x) * sweep.rows + row, sweep.parts * sweep.rows};
    if (sweep.is_reversed) {
        seat.first = sweep.pixels - 1 - seat.first;
        seat.stride = -seat.stride;
    }
    // A block's last threads may have no packet.
    if (row >= sweep.rows || seat.packet >= sweep.packets) seat = {row, column, 0, -1, 0};
    return seat;
}

DEVICE bool has_pixel(const Sweep &sweep, unsigned pixel) {
    return pixel < static_cast<unsigned>(sweep.pixels);
}

DEVICE size_t packet_index(const Sweep &sweep, const Seat &seat, unsigned pixel) {
    return static_cast<size_t>(pixel) * static_cast<unsigned>(sweep.packets) +
           static_cast<unsigned>(seat.packet);
}

// The seat's channels of a vector that has a float for each.
template <typename T> DEVICE Channels<T> load_channels(const float *vector, int packet) {
    constexpr int QUADS = PACKET_CHANNELS<T> / 4;
    Channels<T> values;
    FOR_EACH (q, QUADS) {
        Quad quad = load_quad(vector, false, packet * QUADS + q);
        FOR_EACH (i, 4)
            values.at[4 * q + i] = quad.at[i];
    }
    return values;
}
