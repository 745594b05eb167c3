// What Hopper's kernels share: a ring of stages in shared memory, which a few threads fill by
// tensor copies and warpgroups empty by wgmma; and wgmma's descriptions of what lies there.
#pragma once

#include "cuda/fused/wide/hopper_instructions.cuh"
#include "cuda/fused/wide/hopper_tiling.h"

#if HOPPER_CODE

constexpr int WARPGROUP_WARPS = WARPGROUP / 32;

// Tells the compiler that a whole warp has this value, and keeps it from being worked out again.
// wgmma takes its operands from registers that a warp shares.
DEVICE int uniform(int value) {
    return __shfl_sync(~0u, value, 0);
}

DEVICE int own_warpgroup() {
    return uniform((int)threadIdx.x / WARPGROUP);
}

// One thread's place in the ring. Each stage has a barrier that ends a phase when it is full, and
// one when it is empty again.
struct Ring {
    const RingLayout &layout;
    uint32_t barriers = shared_address(layout.barriers_at);
    int stage = 0, lap = 0; // only the lap's parity is kept

    DEVICE uint32_t full(int which) const {
        return barriers + 8 * which;
    }

    DEVICE uint32_t empty(int which) const {
        return full(MAX_STAGES + which);
    }

    // There is room for two, which are the kernel's own to create.
    DEVICE uint32_t spare_barrier(int which) const {
        return full(2 * MAX_STAGES + which);
    }

    DEVICE int at() const {
        return layout.at + stage * layout.stage_bytes;
    }

    // By one thread, before the block meets.
    DEVICE void create(int filling_threads, int reading_warps) const {
        for (int i = 0; i < layout.stages; i++) {
            barrier_create(full(i), filling_threads);
            barrier_create(empty(i), reading_warps);
        }
        publish_barriers();
    }

    DEVICE void await_empty() const {
        barrier_await(empty(stage), lap ^ 1);
    }

    // By each filling thread, once the stage is empty. Returns the barrier that its copies name.
    DEVICE uint32_t begin_filling(int bytes) const {
        barrier_arrive_expecting(full(stage), bytes);
        return full(stage);
    }

    DEVICE void await_full() const {
        barrier_await(full(stage), lap);
    }

    // By each reading warp, once its products of that stage have ended.
    DEVICE void release(int which) const {
        if (threadIdx.x % 32 == 0) barrier_arrive(empty(which));
    }

    DEVICE Ring a_lap_later() const {
        return {layout, barriers, stage, lap ^ 1};
    }

    DEVICE void advance() {
        if (++stage < layout.stages) return;
        stage = 0;
        lap ^= 1;
    }
};

DEVICE Ring ring_for_warp(const RingLayout &layout) {
    return {layout, (uint32_t)uniform((int)shared_address(layout.barriers_at))};
}

// Describes to wgmma an operand made of rows of 32, 64 or 128 bytes, as a swizzled copy leaves
// them. If it lies across and is wider than a row, its next row's worth is `next_bytes` further on.
struct Operand {
    uint32_t low, high; // in units of 16 bytes: start and next; step between groups, and swizzle

    // By a whole warp. It starts at the beginning of shared memory, and its groups of eight rows
    // lie `group_step` rows apart.
    DEVICE Operand(int row_bytes, int next_bytes, int group_step = GROUP_ROWS) {
        uint32_t swizzle = 3 - row_bytes / 64; // 3 for 32 bytes, 2 for 64, 1 for 128
        low = uniform((int)(shared_address(0) % (1 << 18) / 16) | next_bytes / 16 << 16);
        high = uniform((int)(group_step * row_bytes / 16 | swizzle << 30));
    }

    DEVICE Operand operator+(int bytes) const {
        Operand moved = *this;
        moved.low += bytes >> 4;
        return moved;
    }

    DEVICE uint64_t bits() const {
        return (uint64_t)high << 32 | low;
    }
};

#endif
