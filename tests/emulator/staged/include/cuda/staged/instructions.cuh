// Stands in for cuda/staged/instructions.cuh. The built-ins are those of the fused backend's.
#pragma once

#include "cuda/fused/instructions.cuh"

#define __shared__ static // blocks run one after another

inline double __shfl_xor_sync(unsigned, double value, int distance) {
    uint2 halves = same_bits<uint2>(value);
    const emulator::Offer &other =
        emulator::exchange({{halves.x, halves.y}})[(threadIdx.x ^ distance) % 32];
    return same_bits<double>(uint2{other.words[0], other.words[1]});
}

inline void begin_kernel() {}
template <typename... Places> void begin_kernel_with(Places...) {}

inline uint32_t round_pair(float low, float high) {
    return pack_bf16(low, high);
}
