// Runs a kernel's blocks one after another on the CPU, each block's threads as fibers.
//
// A warp runs on alone until it meets a block-wide barrier, shared memory starts as NaN, and an
// asynchronous copy arrives only when it is awaited. A missing barrier or wait so gives a wrong
// answer every time, where a GPU would give one now and then.
#pragma once

#include <cstdint>
#include <functional>

#include <cuda_runtime_api.h>

extern dim3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulator {

void run_grid(dim3 grid, int threads, int shared_bytes, const std::function<void()> &kernel);

extern char *shared_memory;
extern int shared_size;
[[noreturn]] void fail(const char *what);

void block_barrier();

// What the lanes of a warp show each other.
struct Offer {
    uint32_t words[9];
};

// Waits for all 32 lanes, and returns their offers.
const Offer *exchange(const Offer &offer);

void start_copy(void *to, const void *from, int bytes); // zeros if `from` is null
void commit_copies();
void finish_copies(bool leaves_last_batch = false);

} // namespace emulator
