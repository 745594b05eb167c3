// The kernels, as addresses to launch.
#pragma once

#include "cuda/fused/tuned.h"

BEGIN_C

// The parts of a product that one warp can keep in registers: number type, rows, columns.
// clang-format off
#define PRODUCT_SHAPES(X)                                                                          \
    X(Bf16, 32, 32)  X(Bf16, 32, 16)  X(Bf16, 16, 32)  X(Bf16, 64, 32)  X(Bf16, 32, 64)            \
    X(float, 32, 32) X(float, 32, 16) X(float, 40, 32) X(float, 56, 32) X(float, 64, 32)
#define GRADIENT_SHAPES(X)                                                                         \
    X(Bf16, 32, 32)  X(Bf16, 32, 16)  X(Bf16, 32, 48)  X(Bf16, 64, 32)                             \
    X(float, 32, 32) X(float, 32, 16) X(float, 32, 48) X(float, 64, 32)
// The sparse kernels, fp32 only: a warp's pool windows or outputs, and the kernel's side.
#define SPARSE_PRODUCT_SHAPES(X)  X(2, 3) X(4, 3) X(5, 3) X(2, 5)
#define SPARSE_GRADIENT_SHAPES(X) X(1, 3) X(2, 3) X(1, 5)
#define WINOGRAD_SHAPES(X) X(float, 24, 32) X(float, 32, 32) X(float, 56, 32) X(float, 64, 32)
// clang-format on

// The instance for an entry of TUNED, or with an `entry` of -1 the general one for the tiling's
// warp shape. NULL if there is none.
const void *forward_kernel(const Problem *problem, const Tiling *tiling, int entry);
const void *input_gradient_kernel(const Problem *problem, const Tiling *tiling, int entry);
const void *weight_gradient_kernel(const Problem *problem, const Tiling *tiling, int entry);
const void *winograd_kernel(const Problem *problem, const Tiling *tiling, int entry);
const void *sparse_input_gradient_kernel(const Problem *problem, const Tiling *tiling, int entry);
const void *sparse_weight_gradient_kernel(const Problem *problem, const Tiling *tiling, int entry);

const void *dense_update_kernel(int slots); // the most that any layer has
const void *update_kernel(void);
const void *gather_kernel(bool bf16);
const void *advance_kernel(void);
const void *head_kernel(bool bf16);
const void *loss_kernel(bool bf16);
const void *pointwise_forward_kernel(bool bf16);
const void *pointwise_backward_kernel(bool bf16);

END_C
