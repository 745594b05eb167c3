// The few GPU instructions that plain C++ cannot say. Shared memory is addressed by byte offsets.
// tests/emulator has a second implementation of this file, which runs the kernels on a CPU.
#pragma once

#include <cuda_runtime.h>
#include <stdint.h>

#define DEVICE __device__ __forceinline__

template <typename T> DEVICE T &shared(int at) {
    extern __shared__ __align__(1024) char shared_memory[];
    return *reinterpret_cast<T *>(shared_memory + at);
}

DEVICE uint32_t shared_address(int at) {
    return (uint32_t)__cvta_generic_to_shared(&shared<char>(0)) + at;
}

// Starts copying a T of 4, 8 or 16 bytes to shared memory, or zeros if it is not `present`.
// Copies of 16 bytes bypass the L1 cache unless they are CACHED. That takes up to five times as
// long where units do not keep their places in 32 bytes, as with an odd pitch.
template <bool CACHED = false, typename T>
DEVICE void copy_async(int at, const T *from, bool present, bool plain) {
#if __CUDA_ARCH__ >= 800
    if (!plain) {
        int bytes = present ? sizeof(T) : 0;
        if (sizeof(T) == 16 && !CACHED)
            asm volatile("cp.async.cg.shared.global [%0], [%1], 16, %2;" ::"r"(shared_address(at)),
                         "l"(from), "r"(bytes));
        else
            asm volatile("cp.async.ca.shared.global [%0], [%1], %2, %3;" ::"r"(shared_address(at)),
                         "l"(from), "n"(sizeof(T)), "r"(bytes));
        return;
    }
#endif
    shared<T>(at) = present ? __ldcg(from) : T{};
}

DEVICE void prefetch(const void *address) {
    asm volatile("prefetch.global.L1 [%0];" ::"l"(address));
}

// Waits for this thread's copies.
DEVICE void await_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

// Closes a batch of this thread's copies.
DEVICE void commit_copies() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.commit_group;" ::: "memory");
#endif
}

DEVICE void await_batches_but_last() {
#if __CUDA_ARCH__ >= 800
    asm volatile("cp.async.wait_group 1;" ::: "memory");
#endif
}

// Programmatic dependent launch: see overlap.cuh.
DEVICE void await_previous_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
}

DEVICE void release_next_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// Empties the L1 cache, which another multiprocessor's writes do not.
DEVICE void forget_cached_lines() {
#if __CUDA_ARCH__ >= 900 && CUDART_VERSION >= 12080
    asm volatile("fence.acquire.gpu;" ::: "memory");
#elif __CUDA_ARCH__ >= 900
    __threadfence();
#endif
}

// Does nothing for about so many cycles.
DEVICE void linger([[maybe_unused]] int cycles) {
#if __CUDA_ARCH__ >= 900
    for (const long long start = clock64(); clock64() - start < cycles;)
        __nanosleep(200);
#endif
}

// Four 8x8 matrices of bf16. Lane 8i + r gives the place of row r of matrix i.
template <bool TRANSPOSE> DEVICE void load_matrices(uint32_t (&to)[4], int at) {
#if __CUDA_ARCH__ >= 800
    if (TRANSPOSE)
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(shared_address(at)));
    else
        asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                     : "=r"(to[0]), "=r"(to[1]), "=r"(to[2]), "=r"(to[3])
                     : "r"(shared_address(at)));
#endif
}

// sums (16x8, fp32) += a (16x16, bf16) times b (16x8, bf16), on the tensor cores.
DEVICE void multiply_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t b0, uint32_t b1) {
#if __CUDA_ARCH__ >= 800
    asm("mma.sync.aligned.m16n8k16.row.col.f32.bf16.bf16.f32 "
        "{%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9}, {%0, %1, %2, %3};"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1));
#endif
}

// The same with K = 32, where each four of a row of A hold two numbers that may not be zero. `a` is
// those, laid out as above. A nibble of `places` has the two's positions among their four: lane 0
// of a row's four lanes gives the first 16 k and lane 1 the rest, each for rows g and g + 8.
DEVICE void multiply_sparse_matrices(float (&sums)[4], const uint32_t (&a)[4], uint32_t places,
                                     const uint32_t (&b)[4]) {
#if __CUDA_ARCH__ >= 800
#if CUDART_VERSION >= 12050
#define MMA_SPARSE "mma.sp::ordered_metadata"
#else
#define MMA_SPARSE "mma.sp"
#endif
    asm(MMA_SPARSE ".sync.aligned.m16n8k32.row.col.f32.bf16.bf16.f32 {%0, %1, %2, %3}, "
                   "{%4, %5, %6, %7}, {%8, %9, %10, %11}, {%0, %1, %2, %3}, %12, 0;"
        : "+f"(sums[0]), "+f"(sums[1]), "+f"(sums[2]), "+f"(sums[3])
        : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b[0]), "r"(b[1]), "r"(b[2]), "r"(b[3]),
          "r"(places));
#endif
}

// Each half is all ones if that bf16 is above zero, or NaN.
DEVICE uint32_t halves_above_zero(uint32_t pair) {
#if __CUDA_ARCH__ >= 900
    uint32_t mask;
    asm("set.gtu.u32.bf16x2 %0, %1, %2;" : "=r"(mask) : "r"(pair), "r"(0));
    return mask;
#else
    return (__uint_as_float(pair << 16) <= 0 ? 0 : 0xFFFFu) |
           (__uint_as_float(pair & 0xFFFF0000u) <= 0 ? 0 : 0xFFFF0000u);
#endif
}

// Two floats, rounded to the nearest bf16. The host runs no bf16 kernel on cards without this.
DEVICE uint32_t pack_bf16(float low, float high) {
    uint32_t pair = 0;
#if __CUDA_ARCH__ >= 800
    asm("cvt.rn.bf16x2.f32 %0, %1, %2;" : "=r"(pair) : "f"(high), "f"(low));
#endif
    return pair;
}

// (bits & kept) | added, which the compiler would make two instructions of.
DEVICE uint32_t and_or(uint32_t bits, uint32_t kept, uint32_t added) {
    asm("lop3.b32 %0, %0, %1, %2, 0xEA;" : "+r"(bits) : "r"(kept), "r"(added));
    return bits;
}

// Byte i of the result is 0xFF if the byte of `word` that nibble i of BYTES names has its top bit.
template <uint32_t BYTES> DEVICE uint32_t spread_top_bits(uint32_t word) {
    uint32_t mask;
    asm("prmt.b32 %0, %1, 0, %2;" : "=r"(mask) : "r"(word), "n"(BYTES | 0x8888));
    return mask;
}
