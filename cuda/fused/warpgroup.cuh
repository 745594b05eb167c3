// What the bf16 kernels ask of Hopper, and the same by older instructions for any other card: the
// product of a warpgroup, and copies of long runs of bytes.
//
// A product is sums (64 x 8 COLUMN_UNITS) += A (64 x 16) B. Warp w of the four has rows 16 w to
// 16 w + 15. Its lane l has sums[j][i] for row 16 w + l / 4 + 8 (i / 2) and column
// 8 j + 2 (l % 4) + i % 2. Products are started between begin_products() and end_products(), and
// may run on until await_products(); till then their sums and operands must be left alone.
#pragma once

#include "cuda/fused/numbers.cuh"

// No card without bf16 is given these kernels, so its code leaves them empty.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ < 800
constexpr bool HAS_BF16 = false;
#else
constexpr bool HAS_BF16 = true;
#endif

// Said so that the compiler knows it to be the same in all lanes.
DEVICE int warp_index() {
    return __shfl_sync(~0u, (int)threadIdx.x / WARP, 0);
}

// Which of the job's layers this block is for. The numbers lie together, since the first read of
// each 64 bytes of a kernel's arguments takes some 200 cycles.
template <typename Job> DEVICE int layer_of_block(const Job &job) {
    int which = 0;
#pragma unroll
    for (int i = 1; i < COUNT_OF(job.layers); i++)
        which += (i < job.count) & ((int)blockIdx.x >= job.first_blocks[i]);
    return which;
}

// Where a byte goes among lines of 16, 32, 64 or 128 bytes, so that one unit of eight lines in a
// row spans the banks. It stays in its 128 bytes, so copy_async need not be CACHED.
DEVICE int swizzled(int at, int line_bytes) {
    return at ^ (at >> 3 & (line_bytes - UNIT_BYTES));
}

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#include "cuda/fused/hopper.cuh"
#else

constexpr bool HAS_BULK_COPIES = false;

// Orders this thread's use of shared memory with that of the products and the copy engine.
DEVICE void show_to_engines() {}

// --- Bulk copies. Each has a barrier of eight bytes; without them it comes with await_copies().

DEVICE void create_barrier(int) {}
DEVICE void await_run(int) {}

// By one warp; or without bulk copies, by the whole block.
DEVICE void copy_run(int at, const void *from, int bytes, int) {
    for (int unit = threadIdx.x; unit < bytes / UNIT_BYTES; unit += blockDim.x)
        copy_async(at + unit * UNIT_BYTES, static_cast<const uint4 *>(from) + unit, true, false);
}

// --- Products

// An operand in shared memory, as blocks of eight lines. A line is a unit of k, or if BY_K there is
// one for each k. Such a line may be wide: all the operand's eight units across, swizzled.
struct Blocks {
    int at, next_k,
        next_across; // bytes: to the next block along k, and along A's rows or B's columns
    bool is_wide;

    DEVICE Blocks(int at, int next_k, int next_across, bool is_wide = false)
        : at(at), next_k(next_k), next_across(next_across), is_wide(is_wide) {}

    DEVICE Blocks operator+(int bytes) const {
        return {at + bytes, next_k, next_across, is_wide};
    }

    // This lane's line of the matrix that lies so many eights across and along k.
    DEVICE int line(int across, int k) const {
        const int first = at + k * next_k, own = threadIdx.x % 8;
        if (is_wide) return swizzled(first + (8 * own + across) * UNIT_BYTES, 8 * UNIT_BYTES);
        return first + across * next_across + own * UNIT_BYTES;
    }
};

template <typename Sums> DEVICE void begin_products(Sums &) {}
DEVICE void end_products() {}
template <typename Sums> DEVICE void await_products(Sums &) {}

// A is in registers, as load_matrices leaves a warp's rows.
template <bool BY_K = true, int COLUMN_UNITS>
DEVICE void start_product(float (&sums)[COLUMN_UNITS][4], const uint32_t (&a)[4], Blocks b) {
    const int lane = threadIdx.x % WARP;
#pragma unroll
    for (int j = 0; j < COLUMN_UNITS; j += 2) {
        const bool is_pair = j + 1 < COLUMN_UNITS;
        uint32_t own[4];
        load_matrices<BY_K>(own, b.line(j + (is_pair ? lane / 16 : 0), lane / 8 % 2));
        multiply_matrices(sums[j], a, own[0], own[1]);
        if (is_pair) multiply_matrices(sums[j + is_pair], a, own[2], own[3]);
    }
}

template <bool BY_K, int COLUMN_UNITS>
DEVICE void start_product(float (&sums)[COLUMN_UNITS][4], Blocks a, Blocks b) {
    const int lane = threadIdx.x % WARP, warp = threadIdx.x / WARP % 4;
    uint32_t own[4];
    load_matrices<BY_K>(own, a.line(2 * warp + lane / 8 % 2, lane / 16));
    start_product<BY_K>(sums, own, b);
}

// K is 32, and B is BY_K. A is as multiply_sparse_matrices takes it.
template <int COLUMN_UNITS>
DEVICE void start_sparse_product(float (&sums)[COLUMN_UNITS][4], const uint32_t (&a)[4],
                                 uint32_t places, Blocks b) {
#pragma unroll
    for (int j = 0; j < COLUMN_UNITS; j++) {
        uint32_t own[4];
        load_matrices<true>(own, b.line(j, threadIdx.x % WARP / 8));
        multiply_sparse_matrices(sums[j], a, places, own);
    }
}

#endif
