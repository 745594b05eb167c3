// The narrow path's launches, which name a kernel and its jobs by address.
#include "cuda/fused/trunk/job.h"
#include "tests/emulator/threads.h"

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t *config, const void *kernel,
                                void **arguments) {
    const KernelJob job = *static_cast<KernelJob *>(arguments[0]);
    const bool follows = job.order >= ORDER_FOLLOWS;
    if (!arguments[1])
        return emulated_launch(
            config, [=] { ((void (*)(KernelJob))kernel)(job); }, follows);
    const TrunkJob trunk = *static_cast<TrunkJob *>(arguments[1]);
    return emulated_launch(
        config, [=] { ((void (*)(KernelJob, TrunkJob))kernel)(job, trunk); }, follows);
}
