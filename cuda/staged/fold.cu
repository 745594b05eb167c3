// Adds up the parts of a channel's sums: totals[i] = the sum over p of sums[p, i], for sums of
// [parts, 2 * padded]. A block owns four packets of i, a thread one of those in every 64th part.
#include "cuda/staged/channel_sums.cuh"
#include "cuda/staged/tail.h"

constexpr int BLOCK_PACKETS = 4;

template <typename Sum> static __global__ void fold_kernel(FoldWork work) {
    constexpr int BLOCK_SUMS = BLOCK_PACKETS * SumPacket<Sum>::COUNT;
    const RowShare share = share_of_rows(BLOCK_PACKETS);
    const auto *own =
        static_cast<const SumPacket<Sum> *>(work.sums.data) + blockIdx.x * BLOCK_PACKETS;
    begin_kernel();
    const Sum *totals =
        add_rows(share, own + share.column, work.sums.parts, gridDim.x * BLOCK_PACKETS);
    if (threadIdx.x < BLOCK_SUMS)
        static_cast<Sum *>(work.totals)[blockIdx.x * BLOCK_SUMS + threadIdx.x] =
            totals[threadIdx.x];
}

cudaError_t launch_fold(const Lane *lane, const FoldWork *work) {
    bool is_double = work->sums.is_double;
    size_t bytes = 2 * (is_double ? sizeof(double) : sizeof(float)) * work->sums.padded;
    return launch(lane, is_double ? fold_kernel<double> : fold_kernel<float>,
                  bytes / (BLOCK_PACKETS * PACKET_BYTES), 1, *work);
}
