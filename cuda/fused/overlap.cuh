// How kernels in one stream overlap, on cards with programmatic dependent launch.
//
// A kernel may start once every block of the kernel before it has released it. A level's leader
// releases only after it has waited, so whatever starts later knows that all earlier levels are
// complete: a follower needs no wait to begin, and the next leader can prepare itself, and fetch
// anything two levels old, while this level runs. A follower waits at its end instead, so that its
// completion stands for the whole level's.
//
// Other cards keep the same levels with streams (queue.h).
//
// Data that another kernel wrote is read past the L1 cache, except after a leader's wait or
// forget_cached_lines().
#pragma once

#include "cuda/fused/instructions.cuh"
#include "cuda/fused/job.h"

// In the tuner's build, each block notes when it reaches each KernelPhase.
DEVICE void note_phase([[maybe_unused]] const KernelJob &job, [[maybe_unused]] KernelPhase phase) {
#ifdef EPOCHAL_FUSED_TIMELINE
    if (threadIdx.x || !job.timeline) return;
    Timeline &own = job.timeline[blockIdx.y * gridDim.x + blockIdx.x];
    asm volatile("mov.u32 %0, %%globaltimer_lo;" : "=r"(own.nanoseconds[phase])::"memory");
    if (phase == PHASE_BEGUN) asm volatile("mov.u32 %0, %%smid;" : "=r"(own.multiprocessor));
#endif
}

// First of all, in a kernel that the host may have lead early. The next kernel then knows one level
// less to be complete.
DEVICE void start_block(const KernelJob &job) {
    if (job.order == ORDER_LEADS_EARLY) release_next_kernel();
}

// Before the first read of anything that the level before wrote, and before any write.
DEVICE void begin_level(const KernelJob &job) {
    note_phase(job, PHASE_PREPARED);
    if (job.order != ORDER_SERIAL && job.order < ORDER_FOLLOWS) await_previous_kernel();
    if (job.order == ORDER_LEADS || job.order == ORDER_FOLLOWS) release_next_kernel();
    note_phase(job, PHASE_BEGUN);
}

DEVICE void end_arithmetic(const KernelJob &job) {
    if (job.order == ORDER_LEADS_LATE || job.order == ORDER_FOLLOWS_LATE) release_next_kernel();
    note_phase(job, PHASE_MULTIPLIED);
}

// A kernel that starts early finds the multiprocessors that the one before left idle the emptiest,
// and is given two blocks on each, which then end late. So a product has spare blocks, to make up a
// multiple of the multiprocessors; they hold their places until the next kernel has been dealt out.
DEVICE bool stays_spare(const KernelJob &job) {
    if ((int)blockIdx.x < job.grid.x * job.grid.y * job.grid.z) return false;
    if (job.order == ORDER_LEADS || job.order == ORDER_LEADS_LATE) await_previous_kernel();
    release_next_kernel();
    linger(job.linger_cycles);
    return true;
}

// This block's place in a product's grid.
DEVICE Grid block_index(const KernelJob &job) {
    unsigned row = blockIdx.x / job.grid.x, z = job.grid.z == 1 ? 0 : row / job.grid.y;
    if (job.grid.y * job.grid.z == 1) row = 0;
    return {(int)(blockIdx.x - row * job.grid.x), (int)(row - z * job.grid.y), (int)z};
}

// Only kernels that can follow need this.
DEVICE void end_level(const KernelJob &job) {
    note_phase(job, PHASE_ENDED);
    bool first_thread = (blockIdx.x | blockIdx.y | threadIdx.x) == 0;
    if (job.order >= ORDER_FOLLOWS && first_thread) await_previous_kernel();
}
