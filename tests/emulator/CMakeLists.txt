# The fused backend's own kernels and host code, built for the CPU and held to `ref`.
include(CheckLanguage)
check_language(CXX)
if(NOT CMAKE_CXX_COMPILER)
  message(STATUS "Leaving out the GPU emulator's tests: no C++ compiler was found")
  return()
endif()
enable_language(CXX)
include(${PROJECT_SOURCE_DIR}/cuda/fused/sources.cmake)

# Each kernel file is included from a .cpp, as the compiler does not know .cu.
set(kernels "")
foreach(kernel ${fused_kernels})
  file(RELATIVE_PATH name ${PROJECT_SOURCE_DIR}/cuda/fused ${kernel})
  file(CONFIGURE OUTPUT ${name}.cpp CONTENT "#include \"${kernel}\"\n")
  list(APPEND kernels ${CMAKE_CURRENT_BINARY_DIR}/${name}.cpp)
endforeach()

add_executable(fused_emulated card.cpp conformance.c launch.cpp streams.cpp threads.cpp
  ${kernels} ${fused_host} ${PROJECT_SOURCE_DIR}/cuda/common/feed.c ${PROJECT_SOURCE_DIR}/cuda/common/gpu.c)
set_target_properties(fused_emulated PROPERTIES
  CXX_STANDARD 17 RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_include_directories(fused_emulated BEFORE PRIVATE include)
target_compile_definitions(fused_emulated PRIVATE EPOCHAL_CUDA_ARCHITECTURES="90")
target_compile_options(fused_emulated PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O2 -fno-strict-aliasing>)
target_link_options(fused_emulated PRIVATE LINKER:--wrap=tiling_cost,--wrap=trunk_plan)
target_link_libraries(fused_emulated PRIVATE epochal_verify)

# The specialised kernels are for whole recipes, which take minutes here.
option(EPOCHAL_EMULATE_LARGE "Also emulate the built-in recipes, with their specialised kernels" OFF)
if(EPOCHAL_EMULATE_LARGE)
  add_test(NAME fused_emulated_large COMMAND fused_emulated large)
else()
  target_compile_definitions(fused_emulated PRIVATE
    TUNED_ENTRIES="tests/emulator/tuned.inc" KNOWN_TRUNK_ENTRIES="tests/emulator/known.inc")
endif()
add_test(NAME fused_emulated_common COMMAND fused_emulated common)
add_test(NAME fused_emulated_own COMMAND fused_emulated own)
add_test(NAME fused_emulated_trunk COMMAND fused_emulated trunk)

add_executable(fused_tuned_entries tuned_entries.c)
set_target_properties(fused_tuned_entries PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(fused_tuned_entries PRIVATE epochal_model)
add_test(NAME fused_tuned_entries COMMAND fused_tuned_entries)

add_subdirectory(staged)
