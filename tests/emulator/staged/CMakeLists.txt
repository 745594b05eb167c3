# The staged engine's own kernels and host code, and the cudnn backend's planning, built for the CPU.
include(${PROJECT_SOURCE_DIR}/cuda/staged/sources.cmake)

# The kernel files are included from one .cpp, as the compiler does not know .cu.
list(TRANSFORM staged_kernels REPLACE "(.+)" "#include \"\\1\"\n")
string(JOIN "" includes ${staged_kernels})
file(CONFIGURE OUTPUT kernels.cpp CONTENT "${includes}")

set(cuda ${PROJECT_SOURCE_DIR}/cuda)
add_library(staged_in_emulator STATIC
  ../streams.cpp ../card.cpp ../threads.cpp ${CMAKE_CURRENT_BINARY_DIR}/kernels.cpp ${staged_host}
  ${cuda}/common/feed.c ${cuda}/common/gpu.c)
set_target_properties(staged_in_emulator PROPERTIES CXX_STANDARD 17)
target_include_directories(staged_in_emulator BEFORE PUBLIC include ../include)
target_compile_definitions(staged_in_emulator PRIVATE EPOCHAL_CUDA_ARCHITECTURES="90")
target_compile_options(staged_in_emulator PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1 -fno-strict-aliasing>)
target_link_libraries(staged_in_emulator PUBLIC epochal_verify)

add_executable(staged_emulated
  conformance.c libraries.c planning.c products.c ${cuda}/cudnn/backend.c ${cuda}/cudnn/tuner.c)
set_target_properties(staged_emulated PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
target_link_libraries(staged_emulated PRIVATE staged_in_emulator)
set(parts own planning)
if(NOT EPOCHAL_SANITIZE) # the same code as `own` reaches, for ten times as long
  list(APPEND parts common)
endif()
foreach(part ${parts})
  add_test(NAME staged_emulated_${part} COMMAND staged_emulated ${part})
endforeach()
