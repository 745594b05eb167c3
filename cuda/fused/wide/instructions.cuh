// The instructions that the wide path needs on every card, besides the narrow path's.
// tests/emulator has a second implementation of this file.
#pragma once

#include "cuda/fused/instructions.cuh"

// That this pass of the compiler builds for.
#ifdef __CUDA_ARCH__
constexpr int ARCHITECTURE = __CUDA_ARCH__;
#else
constexpr int ARCHITECTURE = 0;
#endif

// Starts copying 16 bytes to shared memory, or zeros if they are not `present`. They go through the
// L1 cache: a copy that bypasses it takes up to three times as long to fill padded rows.
DEVICE void copy_in_group(int at, const void *from, bool present) {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.ca.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(at)),
                 "l"(from), "r"(present ? 16 : 0));
#else
    copy_async(at, static_cast<const uint4 *>(from), present, false);
#endif
}

// Before a copy that comes ahead of await_previous_kernel(): the L1 cache may still hold what that
// memory had in an earlier kernel.
DEVICE void forget_cached_memory() {
#if __CUDA_ARCH__ >= 900
    asm volatile("fence.acq_rel.gpu;" ::: "memory");
#endif
}

DEVICE void close_copy_group() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

// Waits for all but this thread's latest PENDING groups.
template <int PENDING> DEVICE void await_copy_groups() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
#endif
}

// For two pairs of bf16: the larger in each half, or NaN if either is.
DEVICE uint32_t larger_halves(uint32_t a, [[maybe_unused]] uint32_t b) {
#if __CUDA_ARCH__ >= 800
    asm("max.NaN.bf16x2 %0, %0, %1;" : "+r"(a) : "r"(b));
#endif
    return a;
}
