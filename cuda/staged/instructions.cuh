// What the engine's kernels need that is not plain CUDA C++. tests/emulator has its own.
#pragma once

#include <cuda_bf16.h>
#include <stdint.h>

#define DEVICE static __device__ __forceinline__

// Every kernel's first statement. With programmatic dependent launch its blocks may be on the card
// before the kernel ahead has ended, so they wait here, and then let the next kernel's come.
DEVICE void begin_kernel() {
#if __CUDA_ARCH__ >= 900
    asm volatile("griddepcontrol.wait; griddepcontrol.launch_dependents;" ::: "memory");
#endif
}

// The same, once these places, whose sum is never INT32_MIN, have been worked out. The assembler
// would otherwise put the wait first, and that arithmetic on the step's longest path.
template <typename... Places> DEVICE void begin_kernel_with(Places... places) {
    int sum = (places + ...);
    asm("" : "+r"(sum));
    if (sum != INT32_MIN) begin_kernel();
}

// Both rounded to bf16, the first in the low half.
DEVICE uint32_t round_pair(float low, float high) {
    __nv_bfloat162_raw pair = __floats2bfloat162_rn(low, high);
    return pair.x | static_cast<uint32_t>(pair.y) << 16;
}
