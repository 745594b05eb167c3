# The narrow path's sources, for the module, the tuner and the emulator.
set(fused_host
  accepts.c backward_launches.c builder.c choice.c cost.c launch.c launches.c narrow.c packing.c
  program.c queue.c tiling.c trunk/bands.c trunk/leases.c trunk/plan.c trunk/shares.c
  trunk_launches.c)
set(fused_kernels
  advance.cu dense_update.cu forward.cu gather.cu head.cu input_gradient.cu pointwise.cu
  sparse_input_gradient.cu sparse_weight_gradient.cu trunk/backward.cu trunk/forward.cu
  trunk/gradients.cu trunk/update.cu update.cu weight_gradient.cu winograd.cu)
list(TRANSFORM fused_host PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
list(TRANSFORM fused_kernels PREPEND ${CMAKE_CURRENT_LIST_DIR}/)
