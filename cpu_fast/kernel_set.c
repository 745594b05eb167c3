// Compiled once for each instruction set, with -DKERNEL_SET=name and the macro that vector.h tests.
#include "cpu_fast/kernel_columns.h"
#include "cpu_fast/kernel_planes.h"
#include "cpu_fast/kernel_pooled.h"
#include "cpu_fast/kernel_sparse.h"
#include "cpu_fast/kernel_spread.h"
#include "cpu_fast/kernel_winograd.h"

#define TABLE_NAMED(set) kernels_##set
#define TABLE(set) TABLE_NAMED(set)
#define QUOTED(set) #set
#define NAME(set) QUOTED(set)

const Kernels TABLE(KERNEL_SET) = {
    .name = NAME(KERNEL_SET),
    .lanes = LANES,
    .multiply = multiply,
    .multiply_sparse = multiply_sparse,
    .spread = spread,
    .count_nonzero = count_nonzero,
    .list_nonzero = list_nonzero,
    .transpose = transpose,
    .winograd = winograd,
    .multiply_planes = multiply_planes,
    .tail_forward = tail_forward,
    .tail_backward = tail_backward,
    .pooled_forward = pooled_forward,
    .pooled_backward = pooled_backward,
    .gather_windows = gather_windows,
    .list_winners = list_winners,
    .add_rows = add_rows,
    .moments = moments,
    .affine = affine,
    .update = update,
};
