// Stands in for cuda/fused/instructions.cuh, and for the CUDA built-ins that the kernels use, so
// that a C++ compiler can build the kernels. Matrix fragments are laid out as in the PTX manual.
#pragma once

#include <cmath>
#include <cstring>

#include "tests/emulator/threads.h"

#define DEVICE inline
#define __global__
#define __builtin_assume(condition) ((condition) ? (void)0 : emulator::fail(#condition))
#define __launch_bounds__(...)

struct alignas(8) uint2 {
    uint32_t x, y;
};
struct alignas(16) uint4 {
    uint32_t x, y, z, w;
};
struct alignas(16) int4 {
    int x, y, z, w;
};
struct alignas(8) float2 {
    float x, y;
};
struct alignas(16) float4 {
    float x, y, z, w;
};

template <typename To, typename From> To same_bits(From from) {
    To to;
    memcpy(&to, &from, sizeof to);
    return to;
}

inline float __uint_as_float(uint32_t bits) {
    return same_bits<float>(bits);
}

inline uint32_t __float_as_uint(float value) {
    return same_bits<uint32_t>(value);
}

inline float __int_as_float(int bits) {
    return same_bits<float>(bits);
}

template <typename T> T __ldcg(const T *from) {
    if ((uintptr_t)from % sizeof(T)) emulator::fail("a misaligned load");
    return *from;
}

inline void __threadfence() {}

inline void __syncthreads() {
    emulator::block_barrier();
}

inline void __syncwarp() {
    emulator::exchange({});
}

template <typename T> T __shfl_sync(unsigned, T value, int lane) {
    return same_bits<T>(emulator::exchange({{same_bits<uint32_t>(value)}})[lane % 32].words[0]);
}

template <typename T> T __shfl_xor_sync(unsigned lanes, T value, int distance) {
    return __shfl_sync(lanes, value, (int)threadIdx.x ^ distance);
}

inline unsigned __ballot_sync(unsigned, bool vote) {
    const emulator::Offer *lanes = emulator::exchange({{vote}});
    unsigned votes = 0;
    for (int lane = 0; lane < 32; lane++)
        votes |= lanes[lane].words[0] << lane;
    return votes;
}

inline uint32_t __byte_perm(uint32_t low, uint32_t high, uint32_t choices) {
    uint32_t word = 0;
    for (int i = 0; i < 4; i++)
        word |= (uint32_t)(((uint64_t)high << 32 | low) >> 8 * (choices >> 4 * i & 7) & 0xFF)
                << 8 * i;
    return word;
}

inline int __ffs(unsigned word) {
    return __builtin_ffs((int)word);
}

inline int __clz(unsigned word) {
    return word ? __builtin_clz(word) : 32;
}

template <typename T> T &shared(int at) {
    if (at < 0 || at + (int)sizeof(T) > emulator::shared_size || at % alignof(T))
        emulator::fail("a shared access out of bounds, or misaligned");
    return *reinterpret_cast<T *>(emulator::shared_memory + at);
}

template <bool CACHED = false, typename T>
void copy_async(int at, const T *from, bool present, bool plain) {
    T value = present ? __ldcg(from) : T{};
    if (plain)
        shared<T>(at) = value;
    else
        emulator::start_copy(&shared<T>(at), &value, sizeof value);
}

inline void await_copies() {
    emulator::finish_copies();
}

inline void commit_copies() {
    emulator::commit_copies();
}

inline void await_batches_but_last() {
    emulator::finish_copies(true);
}

inline void await_previous_kernel() {}
inline void release_next_kernel() {}
inline void forget_cached_lines() {}
inline void prefetch(const void *) {}
inline void linger(int) {}

template <bool TRANSPOSE> void load_matrices(uint32_t (&to)[4], int at) {
    shared<uint4>(at);
    const emulator::Offer *rows = emulator::exchange({{(uint32_t)at}});
    const int group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4;
    for (int i = 0; i < 4; i++, rows += 8) {
        auto element = [&](int row, int column) -> uint32_t {
            return same_bits<uint16_t>(
                *(const uint16_t *)(emulator::shared_memory + rows[row].words[0] + 2 * column));
        };
        to[i] = TRANSPOSE ? element(2 * pair, group) | element(2 * pair + 1, group) << 16
                          : element(group, 2 * pair) | element(group, 2 * pair + 1) << 16;
    }
}

inline void multiply_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
    const emulator::Offer *lanes = emulator::exchange({{a[0], a[1], a[2], a[3], b0, b1}});
    const int group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4;
    for (int i = 0; i < 4; i++) {
        float sum = 0;
        for (int k = 0; k < 8; k++) { // in pairs
            uint32_t left = lanes[4 * group + k % 4].words[i / 2 + k / 4 * 2];
            uint32_t right = lanes[4 * (2 * pair + i % 2) + k % 4].words[4 + k / 4];
            sum += __uint_as_float(left << 16) * __uint_as_float(right << 16) +
                   __uint_as_float(left & 0xFFFF0000u) * __uint_as_float(right & 0xFFFF0000u);
        }
        sums[i] += sum;
    }
}

inline void multiply_sparse_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t places,
                                     const uint32_t (&b)[4]) {
    const emulator::Offer *lanes =
        emulator::exchange({{a[0], a[1], a[2], a[3], b[0], b[1], b[2], b[3], places}});
    const int group = threadIdx.x % 32 / 4, pair = threadIdx.x % 4;
    auto half_of = [](uint32_t word, int half) { return __uint_as_float(word >> 16 * half << 16); };
    for (int i = 0; i < 4; i++)
        for (int four = 0; four < 8; four++) {
            const uint32_t kept = lanes[4 * group + four % 4].words[i / 2 + four / 4 * 2];
            const uint32_t nibble =
                lanes[4 * group + four / 4].words[8] >> (i / 2 * 16 + four % 4 * 4);
            if ((nibble & 3) >= (nibble >> 2 & 3)) emulator::fail("sparse places out of order");
            for (int half = 0; half < 2; half++) {
                const int k = 4 * four + (int)(nibble >> 2 * half & 3);
                const uint32_t right = lanes[4 * (2 * pair + i % 2) + k % 8 / 2].words[4 + k / 8];
                sums[i] += half_of(kept, half) * half_of(right, k % 2);
            }
        }
}

inline uint32_t halves_above_zero(uint32_t pair) {
    return (__uint_as_float(pair << 16) <= 0 ? 0 : 0xFFFFu) |
           (__uint_as_float(pair & 0xFFFF0000u) <= 0 ? 0 : 0xFFFF0000u);
}

inline uint32_t pack_bf16(float low, float high) {
    auto rounded = [](float value) {
        uint32_t bits = same_bits<uint32_t>(value);
        return std::isnan(value) ? 0x7FFFu : (bits + 0x7FFF + (bits >> 16 & 1)) >> 16;
    };
    return rounded(low) | rounded(high) << 16;
}

inline uint32_t and_or(uint32_t bits, uint32_t kept, uint32_t added) {
    return (bits & kept) | added;
}

template <uint32_t BYTES> uint32_t spread_top_bits(uint32_t word) {
    uint32_t mask = 0;
    for (int i = 0; i < 4; i++)
        if (word >> 8 * (BYTES >> 4 * i & 3) & 0x80) mask |= 0xFFu << 8 * i;
    return mask;
}
