// The sums over each channel that a Sweep's blocks make and read.
#pragma once

#include "cuda/staged/seat.cuh"

template <typename Sum> struct alignas(PACKET_BYTES) SumPacket {
    static constexpr int COUNT = PACKET_BYTES / sizeof(Sum);
    Sum at[COUNT];
};

// A thread's share when the whole block adds rows of `width` packets: one column of every
// `groups`-th row, from `row`.
struct RowShare {
    int width, groups, row, column;
};

DEVICE RowShare share_of_rows(unsigned width) {
    return {static_cast<int>(width), static_cast<int>(blockDim.x / width),
            static_cast<int>(threadIdx.x / width), static_cast<int>(threadIdx.x % width)};
}

// Adds `count` rows that lie `row_step` packets apart, in an order that depends on the sizes alone.
// `column` is the thread's packet in the first. Returns the row of totals, in shared memory.
template <typename Sum>
DEVICE const Sum *add_rows(const RowShare &share, const SumPacket<Sum> *column, int count,
                           int row_step) {
    constexpr int COUNT = SumPacket<Sum>::COUNT, AT_ONCE = 8;
    __shared__ SumPacket<Sum> shares[BLOCK_THREADS];
    __shared__ Sum totals[BLOCK_THREADS / 2 * COUNT];
    const int groups = share.groups, values = share.width * COUNT;
    SumPacket<Sum> own = {};
#pragma unroll 1
    for (int row = share.row < groups ? share.row : count; row < count; row += AT_ONCE * groups) {
        SumPacket<Sum> loaded[AT_ONCE];
        FOR_EACH (k, AT_ONCE)
            loaded[k] = column[min_int(row + k * groups, count - 1) * row_step];
        FOR_EACH (k, AT_ONCE)
            FOR_EACH (i, COUNT)
                if (row + k * groups < count) own.at[i] += loaded[k].at[i];
    }
    shares[threadIdx.x] = own;
    __syncthreads();
#pragma unroll 1
    for (int value = threadIdx.x; value < values; value += blockDim.x) {
        Sum total = 0;
#pragma unroll 8
        for (int other = 0; other < groups; other++)
            total += reinterpret_cast<const Sum *>(shares)[other * values + value];
        totals[value] = total;
    }
    __syncthreads();
    return totals;
}

// Adds up the two sums that each thread has for each of its channels, as this block's part.
template <typename Sum, int CHANNELS>
DEVICE void write_part(const Sweep &sweep, const Seat &seat, const Sum (&own)[2][CHANNELS],
                       const ChannelSums &sums) {
    constexpr int COUNT = SumPacket<Sum>::COUNT, PACKETS = CHANNELS / COUNT;
    __shared__ SumPacket<Sum> all[BLOCK_THREADS * 2 * PACKETS]; // [rows, 2, columns, PACKETS]
    if (seat.row < sweep.rows)
        FOR_EACH (which, 2)
            FOR_EACH (i, CHANNELS)
                all[((seat.row * 2 + which) * sweep.columns + seat.column) * PACKETS + i / COUNT]
                    .at[i % COUNT] = own[which][i];
    __syncthreads();
    int width = 2 * sweep.columns * PACKETS, channels = sweep.columns * CHANNELS;
    const RowShare share = share_of_rows(width);
    const Sum *totals = add_rows(share, all + share.column, sweep.rows, width);
    int channel = blockIdx.y * channels + threadIdx.x;
    if (static_cast<int>(threadIdx.x) >= channels || channel >= sums.padded) return;
    Sum *part = static_cast<Sum *>(sums.data) + static_cast<size_t>(blockIdx.x) * 2 * sums.padded;
    part[channel] = totals[threadIdx.x];
    part[sums.padded + channel] = totals[channels + threadIdx.x];
}

// A thread's share when a block adds up all parts for its `channels` channels.
struct PartShare {
    RowShare rows;
    int packet; // in a part
};

template <typename Sum> DEVICE PartShare share_of_parts(const ChannelSums &sums, int channels) {
    int half = channels / SumPacket<Sum>::COUNT, in_a_row = sums.padded / SumPacket<Sum>::COUNT;
    RowShare rows = share_of_rows(2 * half);
    int which = rows.column >= half, packet = blockIdx.y * half + rows.column - which * half;
    // The last slice may reach past the last channel, and those totals are never used.
    return {rows, which * in_a_row + min_int(packet, in_a_row - 1)};
}

// Returns [2, channels].
template <typename Sum>
DEVICE const Sum *add_parts(const ChannelSums &sums, const PartShare &share) {
    return add_rows(share.rows, static_cast<const SumPacket<Sum> *>(sums.data) + share.packet,
                    sums.parts, 2 * sums.padded / SumPacket<Sum>::COUNT);
}
