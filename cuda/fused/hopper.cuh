// The instructions of compute capability 9.0a behind warpgroup.cuh, which says what they do: wgmma,
// and bulk copies that report to a barrier in shared memory.
#pragma once

#include "cuda/fused/instructions.cuh"

constexpr bool HAS_BULK_COPIES = true;

DEVICE void show_to_engines() {
    asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// --- Bulk copies

DEVICE void create_barrier(int at) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(shared_address(at)) : "memory");
}

// One lane asks for it.
DEVICE void copy_run(int at, const void *from, int bytes, int barrier_at) {
    if (threadIdx.x % 32) return;
    asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%3], %2;\n"
                 "cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes "
                 "[%0], [%1], %2, [%3];" ::"r"(shared_address(at)),
                 "l"(from), "r"(bytes), "r"(shared_address(barrier_at))
                 : "memory");
}

DEVICE void await_run(int barrier_at) {
    asm volatile("{ .reg .pred arrived;\n"
                 "AGAIN: mbarrier.try_wait.parity.shared::cta.b64 arrived, [%0], 0;\n"
                 "@!arrived bra AGAIN; }" ::"r"(shared_address(barrier_at))
                 : "memory");
}

// --- Products

// wgmma's descriptor, which counts in 16 bytes.
struct Blocks {
    uint32_t low, high;

    DEVICE Blocks(int at, int next_k, int next_across, bool is_wide = false) {
        constexpr uint32_t SWIZZLE_128 = 1u << 30;
        low = (shared_address(at) / 16 & 0x3FFF) +
              ((uint32_t)(is_wide ? next_across : next_k) / 16 << 16);
        high = is_wide ? (uint32_t)next_k / 16 | SWIZZLE_128 : (uint32_t)next_across / 16;
    }

    DEVICE Blocks operator+(int bytes) const {
        Blocks moved = *this;
        moved.low += (uint32_t)bytes / 16;
        return moved;
    }

    DEVICE uint64_t word() const {
        return (uint64_t)high << 32 | low;
    }
};

// Every form of wgmma here numbers its operands alike: these seven, and then the sums.
struct ProductOperands {
    uint64_t b, a;
    uint32_t values[4], places;
};

#define OPERANDS                                                                                   \
    "+l"(own.b), "+l"(own.a), "+r"(own.values[0]), "+r"(own.values[1]), "+r"(own.values[2]),       \
        "+r"(own.values[3]), "+r"(own.places)
#define SUMS_OF(j) "+f"(sums[j][0]), "+f"(sums[j][1]), "+f"(sums[j][2]), "+f"(sums[j][3])
#define SUMS_24 SUMS_OF(0), SUMS_OF(1), SUMS_OF(2)
#define SUMS_32 SUMS_24, SUMS_OF(3)
#define SUMS_48 SUMS_32, SUMS_OF(4), SUMS_OF(5)
#define SUMS_64 SUMS_48, SUMS_OF(6), SUMS_OF(7)
#define SUMS_96 SUMS_64, SUMS_OF(8), SUMS_OF(9), SUMS_OF(10), SUMS_OF(11)
#define NAMES_24 "%7, %8, %9, %10, %11, %12, %13, %14, %15, %16, %17, %18"
#define NAMES_32 NAMES_24 ", %19, %20, %21, %22"
#define NAMES_48 NAMES_32 ", %23, %24, %25, %26, %27, %28, %29, %30"
#define NAMES_64 NAMES_48 ", %31, %32, %33, %34, %35, %36, %37, %38"
#define NAMES_96                                                                                   \
    NAMES_64 ", %39, %40, %41, %42, %43, %44, %45, %46, %47, %48, %49, %50, %51, %52, %53, %54"
#define WGMMA_IF(N, SPARSE, K, REST)                                                               \
    if constexpr (8 * COLUMN_UNITS == N)                                                           \
    asm volatile("wgmma.mma_async" SPARSE ".sync.aligned.m64n" #N "k" #K                           \
                 ".f32.bf16.bf16 {" NAMES_##N "}, " REST ";"                                       \
                 : OPERANDS, SUMS_##N)

template <bool BY_K, int COLUMN_UNITS>
DEVICE void start_product(float (&sums)[COLUMN_UNITS][4], Blocks a, Blocks b) {
    static_assert(COLUMN_UNITS == 4 || (COLUMN_UNITS == 8 && !BY_K));
    ProductOperands own = {b.word(), a.word()};
    if constexpr (BY_K) {
        WGMMA_IF(32, "", 16, "%1, %0, 1, 1, 1, 1, 1");
    } else {
        WGMMA_IF(32, "", 16, "%1, %0, 1, 1, 1, 0, 0");
        WGMMA_IF(64, "", 16, "%1, %0, 1, 1, 1, 0, 0");
    }
}

template <int COLUMN_UNITS>
DEVICE void start_product(float (&sums)[COLUMN_UNITS][4], const uint32_t (&a)[4], Blocks b) {
    static_assert(COLUMN_UNITS == 3 || COLUMN_UNITS == 6 || COLUMN_UNITS == 12);
    ProductOperands own = {b.word(), 0, {a[0], a[1], a[2], a[3]}};
    WGMMA_IF(24, "", 16, "{%2, %3, %4, %5}, %0, 1, 1, 1, 1");
    WGMMA_IF(48, "", 16, "{%2, %3, %4, %5}, %0, 1, 1, 1, 1");
    WGMMA_IF(96, "", 16, "{%2, %3, %4, %5}, %0, 1, 1, 1, 1");
}

template <int COLUMN_UNITS>
DEVICE void start_sparse_product(float (&sums)[COLUMN_UNITS][4], const uint32_t (&a)[4],
                                 uint32_t places, Blocks b) {
    static_assert(COLUMN_UNITS == 3 || COLUMN_UNITS == 6 || COLUMN_UNITS == 12);
    ProductOperands own = {b.word(), 0, {a[0], a[1], a[2], a[3]}, places};
    WGMMA_IF(24, ".sp", 32, "{%2, %3, %4, %5}, %0, %6, 0, 1, 1, 1, 1");
    WGMMA_IF(48, ".sp", 32, "{%2, %3, %4, %5}, %0, %6, 0, 1, 1, 1, 1");
    WGMMA_IF(96, ".sp", 32, "{%2, %3, %4, %5}, %0, %6, 0, 1, 1, 1, 1");
}

// Keeps the compiler from moving any use of the sums past this place.
template <int COLUMN_UNITS> DEVICE void pin(float (&sums)[COLUMN_UNITS][4]) {
#pragma unroll
    for (int j = 0; j < COLUMN_UNITS; j++)
        asm volatile("" : SUMS_OF(j)::"memory");
}

template <int COLUMN_UNITS> DEVICE void begin_products(float (&sums)[COLUMN_UNITS][4]) {
    pin(sums);
    asm volatile("wgmma.fence.sync.aligned;" ::: "memory");
}

DEVICE void end_products() {
    asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int COLUMN_UNITS> DEVICE void await_products(float (&sums)[COLUMN_UNITS][4]) {
    asm volatile("wgmma.wait_group.sync.aligned 0;" ::: "memory");
    pin(sums);
}
