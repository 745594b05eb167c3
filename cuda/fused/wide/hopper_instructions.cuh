// Hopper's own instructions: barriers in shared memory, tensor copies and wgmma. They exist only
// where HOPPER_CODE is 1. tests/emulator has a second implementation of this file.
#pragma once

#include <cuda.h>

#include "cuda/fused/instructions.cuh"

#ifdef __CUDA_ARCH_FEAT_SM90_ALL
#define HOPPER_CODE 1
#else
#define HOPPER_CODE 0
#endif

#if HOPPER_CODE

// A barrier is named by its shared_address(). Its phase ends when so many threads have arrived, and
// all expected bytes.
DEVICE void barrier_create(uint32_t barrier, int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(barrier), "r"(arrivals));
}

// Shows new barriers to the copy engine.
DEVICE void publish_barriers() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

DEVICE void barrier_arrive(uint32_t barrier) {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(barrier) : "memory");
}

DEVICE void barrier_arrive_expecting(uint32_t barrier, int bytes) {
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(barrier), "r"(bytes)
                 : "memory");
}

// Waits until the latest phase that has ended has this parity; before any has, that is 1. A wait
// that would never end stops the kernel instead.
DEVICE void barrier_await(uint32_t barrier, int parity) {
    asm volatile("{\n"
                 ".reg .pred ended, patient;\n"
                 ".reg .u32 tries;\n"
                 "mov.u32 tries, 0;\n"
                 "AGAIN:\n"
                 "mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;\n"
                 "@ended bra.uni ENDED;\n"
                 "add.u32 tries, tries, 1;\n"
                 "setp.lt.u32 patient, tries, 0x4000000;\n"
                 "@patient bra.uni AGAIN;\n"
                 "trap;\n"
                 "ENDED:\n"
                 "}" ::"r"(barrier),
                 "r"(parity)
                 : "memory");
}

// True in one lane of the warp. The compiler then knows that a copy is issued only once.
DEVICE bool is_elected() {
    uint32_t elected;
    asm volatile("{\n"
                 ".reg .pred chosen;\n"
                 "elect.sync _|chosen, 0xFFFFFFFF;\n"
                 "selp.u32 %0, 1, 0, chosen;\n"
                 "}"
                 : "=r"(elected));
    return elected;
}

// Meeting `name`, from 1 to 15, is over when `threads` have come to it, waiting or not.
DEVICE void meet(int name, int threads) {
    asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

DEVICE void pass_by(int name, int threads) {
    asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

DEVICE void prefetch_map(const CUtensorMap &map) {
    asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

DEVICE void prefetch_to_l2(const void *address) {
    asm volatile("prefetch.global.L2 [%0];" ::"l"(address));
}

// Starts copying the box with this corner to `at`. Its bytes count towards `barrier`.
DEVICE void copy_box(int at, const CUtensorMap &map, int4 corner, uint32_t barrier) {
    asm volatile("cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1, {%2, %3, %4, %5}], [%6];" ::"r"(shared_address(at)),
                 "l"(&map), "r"(corner.x), "r"(corner.y), "r"(corner.z), "r"(corner.w), "r"(barrier)
                 : "memory");
}

// A warpgroup gives registers back, or takes them, so that each thread has COUNT.
template <int COUNT> DEVICE void shrink_registers() {
    asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT> DEVICE void grow_registers() {
    asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

// Four 8x8 matrices of bf16, each transposed. Lane 8i + r gives the place of row r of matrix i.
DEVICE void store_transposed(int at, const uint32_t (&from)[4]) {
    asm volatile("stmatrix.sync.aligned.m8n8.x4.trans.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(
                     shared_address(at)),
                 "r"(from[0]), "r"(from[1]), "r"(from[2]), "r"(from[3])
                 : "memory");
}

// For two pairs of bf16: 0xFFFF in each half where a's is greater.
DEVICE uint32_t greater_halves(uint32_t a, uint32_t b) {
    uint32_t mask;
    asm("set.gt.u32.bf16x2 %0, %1, %2;" : "=r"(mask) : "r"(a), "r"(b));
    return mask;
}

// A warpgroup's 64 x N sums. In warp w, lane l's at[4j + i] is that of row 16w + l / 4 + 8 (i / 2)
// and column 8j + 2 (l % 4) + i % 2. What a narrower product leaves unused costs no registers.
struct WarpgroupSums {
    float at[128];
};

// Products are issued between these two, and run in the background.
DEVICE void begin_products() {
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void commit_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

// Waits for all but the latest PENDING commits.
template <int PENDING> DEVICE void await_products() {
    asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// Keeps the compiler from moving a use of the sums across this point.
DEVICE void pin(WarpgroupSums &sums) {
#pragma unroll
    for (int i = 0; i < 128; i++)
        asm volatile("" : "+f"(sums.at[i])::"memory");
}

#define SUMS_48                                                                                    \
    "%0, %1, %2, %3, %4, %5, %6, %7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18,"         \
    " %19, %20, %21, %22, %23"
#define SUMS_64 SUMS_48 ", %24, %25, %26, %27, %28, %29, %30, %31"
#define SUMS_96                                                                                    \
    SUMS_64 ", %32, %33, %34, %35, %36, %37, %38, %39, %40, %41, %42, %43, %44, %45, %46, %47"
#define SUMS_128                                                                                   \
    SUMS_96 ", %48, %49, %50, %51, %52, %53, %54, %55, %56, %57, %58, %59, %60, %61, %62, %63"
#define SUMS_192                                                                                   \
    SUMS_128 ", %64, %65, %66, %67, %68, %69, %70, %71, %72, %73, %74, %75, %76, %77, %78, %79, "  \
             "%80, %81, %82, %83, %84, %85, %86, %87, %88, %89, %90, %91, %92, %93, %94, %95"
#define SUMS_224                                                                                   \
    SUMS_192 ", %96, %97, %98, %99, %100, %101, %102, %103, %104, %105, %106, %107, %108, %109, "  \
             "%110, %111"
#define SUMS_240 SUMS_224 ", %112, %113, %114, %115, %116, %117, %118, %119"
#define SUMS_256 SUMS_240 ", %120, %121, %122, %123, %124, %125, %126, %127"
#define BIND_4(i) "+f"(sums.at[i]), "+f"(sums.at[i + 1]), "+f"(sums.at[i + 2]), "+f"(sums.at[i + 3])
#define BIND_16(i) BIND_4(i), BIND_4(i + 4), BIND_4(i + 8), BIND_4(i + 12)
#define BIND_64(i) BIND_16(i), BIND_16(i + 16), BIND_16(i + 32), BIND_16(i + 48)
#define WGMMA_IF(N)                                                                                \
    if constexpr (COLUMNS == N)                                                                    \
    asm volatile("wgmma.mma_async.sync.aligned.m64n" #N "k16.f32.bf16.bf16 {" SUMS_##N             \
                 "}, %128, %129, 1, 1, 1, %130, %131;"                                             \
                 : BIND_64(0), BIND_64(64)                                                         \
                 : "l"(a), "l"(b), "n"((int)A_ACROSS), "n"((int)B_ACROSS))

// sums += a (64 x 16) times b (16 x COLUMNS), both described in shared memory. An operand lies
// "across" if its rows in memory run along M or N, not along the sum.
template <int COLUMNS, bool A_ACROSS, bool B_ACROSS>
DEVICE void multiply_async(WarpgroupSums &sums, uint64_t a, uint64_t b) {
    WGMMA_IF(48);
    WGMMA_IF(64);
    WGMMA_IF(96);
    WGMMA_IF(128);
    WGMMA_IF(192);
    WGMMA_IF(224);
    WGMMA_IF(240);
    WGMMA_IF(256);
}

// 64 x 32 values, of which two in each four are kept. values[i] is the kept pair of four number
// l % 4 + 4 (i / 2), in row l / 4 + 8 (i % 2) of a warp's 16. In lanes with l % 4 under 2, each
// half of `places` is one of those rows, and its nibble j holds the two places in four 4 (l % 4) +
// j.
struct SparseOperand {
    uint32_t values[4], places;
};

DEVICE void pin(SparseOperand &a) {
    asm volatile(""
                 : "+r"(a.values[0]), "+r"(a.values[1]), "+r"(a.values[2]), "+r"(a.values[3]),
                   "+r"(a.places)::"memory");
}

#define SPARSE_WGMMA_IF(N)                                                                         \
    if constexpr (COLUMNS == N)                                                                    \
    asm volatile("wgmma.mma_async.sp.sync.aligned.m64n" #N "k32.f32.bf16.bf16 {" SUMS_##N          \
                 "}, {%128, %129, %130, %131}, %132, %133, 0, 1, 1, 1, 1;"                         \
                 : BIND_64(0), BIND_64(64)                                                         \
                 : "r"(a.values[0]), "r"(a.values[1]), "r"(a.values[2]), "r"(a.values[3]), "l"(b), \
                   "r"(a.places))

// sums += a times b (32 x COLUMNS), which lies across. `a` must not change until that has ended.
template <int COLUMNS>
DEVICE void multiply_sparse_async(WarpgroupSums &sums, const SparseOperand &a, uint64_t b) {
    SPARSE_WGMMA_IF(96);
    SPARSE_WGMMA_IF(192);
}

#endif
