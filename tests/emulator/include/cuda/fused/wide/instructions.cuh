// Stands in for cuda/fused/wide/instructions.cuh. A copy arrives only when its group is awaited.
#pragma once

#include <deque>
#include <utility>
#include <vector>

#include "cuda/fused/instructions.cuh"

#define __device__
#define __grid_constant__

constexpr int ARCHITECTURE = 900;

template <typename T> cudaError_t cudaMemcpyFromSymbol(void *to, const T &symbol, size_t bytes) {
    memcpy(to, &symbol, bytes);
    return cudaSuccess;
}

namespace emulator {

struct CopyGroups {
    using Group = std::vector<std::pair<int, uint4>>;
    Group open;
    std::deque<Group> closed;
};

inline CopyGroups copy_groups[1024];

} // namespace emulator

inline void copy_in_group(int at, const void *from, bool present) {
    const uint4 value = __ldcg(static_cast<const uint4 *>(from));
    emulator::copy_groups[threadIdx.x].open.emplace_back(at, present ? value : uint4{});
    shared<uint4>(at) = {~0u, ~0u, ~0u, ~0u};
}

inline void forget_cached_memory() {}

inline void close_copy_group() {
    emulator::CopyGroups &own = emulator::copy_groups[threadIdx.x];
    own.closed.push_back(std::exchange(own.open, {}));
}

template <int PENDING> void await_copy_groups() {
    auto &closed = emulator::copy_groups[threadIdx.x].closed;
    for (; closed.size() > PENDING; closed.pop_front())
        for (const auto &[at, value] : closed.front())
            shared<uint4>(at) = value;
}

inline uint32_t larger_halves(uint32_t a, uint32_t b) {
    auto larger = [](float x, float y) { return x > y || std::isnan(x) ? x : y; };
    return pack_bf16(larger(__uint_as_float(a << 16), __uint_as_float(b << 16)),
                     larger(__uint_as_float(a & 0xFFFF0000u), __uint_as_float(b & 0xFFFF0000u)));
}
