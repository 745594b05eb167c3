# cpu_kernel_set(NAME FLAG...) compiles the kernels' one source for an instruction set. Only these
# objects get such flags, and they are called only on a processor that has the set.
function(cpu_kernel_set name)
  string(TOUPPER ${name} upper)
  add_library(epochal_kernels_${name} OBJECT ${CMAKE_CURRENT_FUNCTION_LIST_DIR}/kernel_set.c)
  target_compile_definitions(epochal_kernels_${name} PRIVATE KERNEL_SET=${name} KERNELS_${upper})
  target_compile_options(epochal_kernels_${name} PRIVATE ${ARGN})
  if(EPOCHAL_SANITIZE) # see INLINE in vector.h
    target_compile_options(epochal_kernels_${name} PRIVATE -O1)
  endif()
endfunction()

add_library(epochal_cpu_fast STATIC batchnorm.c conv.c conv_direct.c conv_layout.c conv_lists.c
            conv_sparse.c conv_spread.c cpu.c dense.c dense_layout.c ends.c engine.c graph.c
            kernel_choice.c lists.c muon.c scratch.c shards.c small_dense.c step.c storage.c tail.c
            threads.c update.c winograd.c)
target_link_libraries(epochal_cpu_fast PUBLIC epochal_model Threads::Threads)

include(CheckSymbolExists)
check_symbol_exists(__x86_64__ "" EPOCHAL_X86_64)
check_symbol_exists(__aarch64__ "" EPOCHAL_ARM64)
cpu_kernel_set(plain)
set(kernel_sets plain)
if(EPOCHAL_X86_64)
  cpu_kernel_set(avx2 -mavx2 -mfma)
  cpu_kernel_set(avx512 -mavx512f -mfma)
  list(APPEND kernel_sets avx2 avx512)
elseif(EPOCHAL_ARM64)
  cpu_kernel_set(neon)
  list(APPEND kernel_sets neon)
endif()
foreach(name IN LISTS kernel_sets)
  target_sources(epochal_cpu_fast PRIVATE $<TARGET_OBJECTS:epochal_kernels_${name}>)
endforeach()
