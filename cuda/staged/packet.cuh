// Reading and writing Maps as floats. A packet is 16 bytes of one pixel's neighbouring channels, 8
// in bf16 and 4 in fp32: the most that one instruction moves for a thread.
#pragma once

#include "cuda/staged/launch.cuh"

struct Bf16 {
    uint16_t bits; // the upper half of a float
};

template <typename T> constexpr int PACKET_CHANNELS = PACKET_BYTES / sizeof(T);

using Packet = uint4;

template <int COUNT> struct Floats { float at[COUNT]; };

template <typename T> using Channels = Floats<PACKET_CHANNELS<T>>;

// Unrolled, so that the arrays that `i` indexes stay in registers.
#define FOR_EACH(i, count) _Pragma("unroll") for (int i = 0; i < (count); i++)

// `index` counts packets.
DEVICE Packet load_packet(const void *data, size_t index) {
    return static_cast<const Packet *>(data)[index];
}

DEVICE void store_packet(void *data, size_t index, Packet packet) {
    static_cast<Packet *>(data)[index] = packet;
}

template <typename T> DEVICE Channels<T> unpack(Packet packet) {
    const uint32_t words[] = {packet.x, packet.y, packet.z, packet.w};
    Channels<T> values;
    FOR_EACH (i, PACKET_CHANNELS<T>) {
        if constexpr (sizeof(T) == 4)
            values.at[i] = __uint_as_float(words[i]);
        else
            values.at[i] = __uint_as_float(i % 2 ? words[i / 2] & 0xFFFF0000u : words[i / 2] << 16);
    }
    return values;
}

DEVICE Packet pack(const Floats<4> &v) {
    return {__float_as_uint(v.at[0]), __float_as_uint(v.at[1]), __float_as_uint(v.at[2]),
            __float_as_uint(v.at[3])};
}

DEVICE Packet pack(const Floats<8> &v) {
    return {round_pair(v.at[0], v.at[1]), round_pair(v.at[2], v.at[3]),
            round_pair(v.at[4], v.at[5]), round_pair(v.at[6], v.at[7])};
}

template <typename T> DEVICE void add_packet(Channels<T> &values, Packet packet) {
    Channels<T> more = unpack<T>(packet);
    FOR_EACH (i, PACKET_CHANNELS<T>)
        values.at[i] += more.at[i];
}

// The rest is for kernels that learn the type as they run. It is the same for a whole launch, so
// the branches cost next to nothing.

DEVICE float load_one(const void *data, bool bf16, size_t index) {
    if (!bf16) return static_cast<const float *>(data)[index];
    return __uint_as_float(static_cast<uint32_t>(static_cast<const Bf16 *>(data)[index].bits)
                           << 16);
}

DEVICE void store_one(void *data, bool bf16, size_t index, float value) {
    if (bf16)
        static_cast<Bf16 *>(data)[index].bits = static_cast<uint16_t>(round_pair(value, 0));
    else
        static_cast<float *>(data)[index] = value;
}

using Quad = Floats<4>;

// `index` counts quads.
DEVICE Quad load_quad(const void *data, bool bf16, size_t index) {
    if (!bf16) return unpack<float>(load_packet(data, index));
    uint2 pairs = static_cast<const uint2 *>(data)[index];
    Channels<Bf16> values = unpack<Bf16>({pairs.x, pairs.y, 0, 0});
    return {{values.at[0], values.at[1], values.at[2], values.at[3]}};
}

DEVICE void store_quad(void *data, bool bf16, size_t index, const Quad &quad) {
    if (bf16)
        static_cast<uint2 *>(data)[index] = {round_pair(quad.at[0], quad.at[1]),
                                             round_pair(quad.at[2], quad.at[3])};
    else
        store_packet(data, index, pack(quad));
}

// A launch with `ways` neighbouring threads for each run of `channels` channels, and where each
// thread then is.
static inline size_t blocks_over(const Maps &maps, int channels, int ways = 1) {
    return blocks_for(maps_values(&maps) / channels * ways);
}

struct Spot {
    int image, y, x, channel;
    bool is_inside;
};

DEVICE Spot own_spot(const Maps &maps, int channels, unsigned ways = 1) {
    unsigned threads = maps.padded / channels * ways; // of a pixel
    unsigned width = maps.shape.width, height = maps.shape.height;
    unsigned pixel = thread_in_grid() / threads, row = pixel / width, image = row / height;
    unsigned run = (static_cast<unsigned>(thread_in_grid()) - pixel * threads) / ways;
    return {static_cast<int>(image), static_cast<int>(row - image * height),
            static_cast<int>(pixel - row * width), static_cast<int>(run * channels),
            static_cast<int>(image) < maps.batch};
}

// Counted in values.
DEVICE size_t index_of(const Maps &maps, int image, int y, int x, int channel) {
    size_t first_pixel = static_cast<size_t>(image) * (maps.shape.height * maps.shape.width);
    return (first_pixel + (y * maps.shape.width + x)) * maps.padded + channel;
}
