// Stands in for cuda/fused/wide/hopper_instructions.cuh; tests/emulator/hopper.cpp has the rest.
#pragma once

#include <cuda.h>

#include "cuda/fused/instructions.cuh"

#define HOPPER_CODE 1

struct WarpgroupSums {
    float at[128];
};

struct SparseOperand {
    uint32_t values[4], places;
};

namespace emulator {

struct Product {
    WarpgroupSums *sums;
    uint64_t a, b;
    int columns;
    bool a_across, b_across;
    bool is_sparse = false;
    float expanded[2][32] = {}; // a thread's two rows of a sparse `a`
};

void start_product(const Product &product);
void start_sparse_product(Product product, const SparseOperand &a);
void finish_products(unsigned pending_groups);

} // namespace emulator

inline bool is_elected() {
    return threadIdx.x % 32 == 0;
}

inline uint32_t shared_address(int at) {
    return at;
}

void barrier_create(uint32_t barrier, int arrivals);
void barrier_arrive(uint32_t barrier);
void barrier_arrive_expecting(uint32_t barrier, int bytes);
void barrier_await(uint32_t barrier, int parity);
void meet(int name, int threads);
void pass_by(int name, int threads);
void copy_box(int at, const CUtensorMap &map, int4 corner, uint32_t barrier);
void store_transposed(int at, const uint32_t (&from)[4]);
uint32_t greater_halves(uint32_t a, uint32_t b);

void commit_products();

inline void publish_barriers() {}
inline void prefetch_map(const CUtensorMap &) {}
inline void prefetch_to_l2(const void *) {}
inline void begin_products() {}
inline void pin(WarpgroupSums &) {}
inline void pin(SparseOperand &) {}
template <int COUNT> void shrink_registers() {}
template <int COUNT> void grow_registers() {}

template <int PENDING> void await_products() {
    emulator::finish_products(PENDING);
}

template <int COLUMNS, bool A_ACROSS, bool B_ACROSS>
void multiply_async(WarpgroupSums &sums, uint64_t a, uint64_t b) {
    emulator::start_product({&sums, a, b, COLUMNS, A_ACROSS, B_ACROSS});
}

template <int COLUMNS>
void multiply_sparse_async(WarpgroupSums &sums, const SparseOperand &a, uint64_t b) {
    emulator::start_sparse_product({&sums, 0, b, COLUMNS, false, true, true}, a);
}
