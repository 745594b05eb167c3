// A product kernel is compiled for a warp shape alone (General), or for one whole entry of tuned.h
// (Specialised). The code is the same: a specialised instance only knows its sizes as constants.
#pragma once

#include "cuda/fused/kernels.h"
#include "cuda/fused/numbers.cuh"
#include "cuda/fused/overlap.cuh"

#include <type_traits>

// SIDE, that of the convolution's kernel, matters only to the sparse kernels.
template <typename Number, int WARP_ROWS, int WARP_COLUMNS, int KERNEL_SIDE = 0> struct General {
    using T = Number;
    static constexpr int ROWS = WARP_ROWS, COLUMNS = WARP_COLUMNS, SIDE = KERNEL_SIDE;
    static constexpr int THREADS = MAX_THREADS, BOUND = THREADS;
    static constexpr bool KNOWN = false;

    static constexpr bool is_for(int architecture) {
        return architecture >= 80 || !IS_BF16<T>;
    }

    static DEVICE void fix(KernelJob &) {}
};

template <int ENTRY> struct Specialised {
    static constexpr Problem PROBLEM = TUNED[ENTRY].problem;
    static constexpr Tiling TILING = TUNED[ENTRY].tiling;
    using T = std::conditional_t<(PROBLEM.flags & BF16) != 0, Bf16, float>;
    static constexpr int ROWS = TILING.warp_rows, COLUMNS = TILING.warp_columns;
    static constexpr int SIDE = PROBLEM.kernel_rows;
    static constexpr int THREADS = WARP * TILING.warps_m * TILING.warps_n * TILING.warps_k;
    // Kernels overlap only if their registers fit together. A bound on threads is how to cap them.
    static constexpr bool GRADIENT = PROBLEM.kind == WEIGHT_GRADIENT;
    static constexpr int REGISTERS =
        TILING.method == SPARSE
            ? (GRADIENT ? ROWS * SIDE * SIDE * 4 + 28 : ROWS * ((SIDE + 1) * (SIDE + 1) + 4) + 24)
            : ROWS * COLUMNS / WARP + (!IS_BF16<T> ? 64
                                       : GRADIENT  ? 32
                                                   : 40);
    static constexpr int ROOM = REGISTERS <= 64 ? 1024 : 65536 / REGISTERS / 128 * 128;
    static constexpr int BOUND = ROOM > THREADS ? ROOM : THREADS;
    static constexpr bool KNOWN = true;

    static constexpr bool is_for(int architecture) {
        return TUNED[ENTRY].cards == CARD_CLASS(architecture);
    }

    static DEVICE void fix(KernelJob &job) {
        constexpr Problem problem = PROBLEM;
        constexpr Tiling tiling = TILING;
        job.plain_copies = false;
        shape_job(&job, &problem, &tiling);
    }
};

// On any other architecture an instance is an empty kernel, which the host never picks.
template <typename Instance>
constexpr bool IS_COMPILED =
#ifdef __CUDA_ARCH__
    Instance::is_for(__CUDA_ARCH__ / 10);
#else
    true;
#endif

// `Kernel<Instance>::address()` is the kernel.
template <template <typename> class Kernel, ProductKind KIND, Method METHOD, int... ENTRY>
const void *specialised_instance(int entry, std::integer_sequence<int, ENTRY...>) {
    const void *found = nullptr;
    auto consider = [&](auto candidate) {
        constexpr int CANDIDATE = decltype(candidate)::value;
        if constexpr (TUNED[CANDIDATE].problem.kind == KIND &&
                      TUNED[CANDIDATE].tiling.method == METHOD)
            if (entry == CANDIDATE) found = Kernel<Specialised<CANDIDATE>>::address();
    };
    (consider(std::integral_constant<int, ENTRY>()), ...);
    return found;
}

template <template <typename> class Kernel, ProductKind KIND, Method METHOD>
const void *find_instance(const Problem *problem, const Tiling *tiling, int entry) {
    if (entry >= 0)
        return specialised_instance<Kernel, KIND, METHOD>(
            entry, std::make_integer_sequence<int, COUNT_OF(TUNED)>());
#define RETURN_IF_WANTED(T, ROWS, COLUMNS)                                                         \
    if (number_bytes(problem) == sizeof(T) && tiling->warp_rows == (ROWS) &&                       \
        tiling->warp_columns == (COLUMNS))                                                         \
        return Kernel<General<T, ROWS, COLUMNS>>::address();
#define RETURN_IF_SPARSE_WANTED(ROWS, SIDE)                                                        \
    if (tiling->warp_rows == (ROWS) && problem->kernel_rows == (SIDE))                             \
        return Kernel<General<float, ROWS, 0, SIDE>>::address();
    if constexpr (METHOD == SPARSE && KIND == WEIGHT_GRADIENT) {
        SPARSE_GRADIENT_SHAPES(RETURN_IF_SPARSE_WANTED)
    } else if constexpr (METHOD == WINOGRAD) {
        WINOGRAD_SHAPES(RETURN_IF_WANTED)
    } else if constexpr (METHOD == SPARSE) {
        SPARSE_PRODUCT_SHAPES(RETURN_IF_SPARSE_WANTED)
    } else if constexpr (KIND == WEIGHT_GRADIENT) {
        GRADIENT_SHAPES(RETURN_IF_WANTED)
    } else {
        PRODUCT_SHAPES(RETURN_IF_WANTED)
    }
#undef RETURN_IF_WANTED
#undef RETURN_IF_SPARSE_WANTED
    return nullptr;
}

// Defines KERNEL_kernel() of kernels.h, and the __global__ function around KERNEL<Instance>(job).
#define DEFINE_PRODUCT_KERNEL(KERNEL, KIND, METHOD)                                                \
    template <typename Instance>                                                                   \
    static __global__ void __launch_bounds__(Instance::BOUND, 1)                                   \
        run_##KERNEL(const KernelJob given) {                                                      \
        if constexpr (IS_COMPILED<Instance>) {                                                     \
            KernelJob job = given;                                                                 \
            Instance::fix(job);                                                                    \
            __builtin_assume(threadIdx.x < Instance::THREADS);                                     \
            if (stays_spare(job)) return;                                                          \
            forget_cached_lines();                                                                 \
            KERNEL<Instance>(job);                                                                 \
            end_level(job);                                                                        \
        }                                                                                          \
    }                                                                                              \
    template <typename Instance> struct KERNEL##_instance {                                        \
        static const void *address() {                                                             \
            return (const void *)run_##KERNEL<Instance>;                                           \
        }                                                                                          \
    };                                                                                             \
    const void *KERNEL##_kernel(const Problem *problem, const Tiling *tiling, int entry) {         \
        return find_instance<KERNEL##_instance, KIND, METHOD>(problem, tiling, entry);             \
    }
