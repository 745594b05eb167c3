add_library(epochal_verify STATIC verify/verify.c verify/difference.c verify/fixture.c
  verify/cases.c verify/fixed_cases.c verify/random_cases.c)
target_link_libraries(epochal_verify PUBLIC epochal_cpu_ref)

set(build_facts ${CMAKE_CURRENT_BINARY_DIR}/build_facts.c)
add_custom_target(epochal_build_facts BYPRODUCTS ${build_facts} VERBATIM
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUTPUT=${build_facts}
    "-DCOMPILER=${CMAKE_C_COMPILER_ID} ${CMAKE_C_COMPILER_VERSION}"
    -P ${PROJECT_SOURCE_DIR}/scripts/cmake/build_facts.cmake)

add_library(epochal_train STATIC
  backends.c changes.c checkpoint.c evaluate.c gauge.c hazards.c inference.c
  job.c job_create.c job_data.c job_recipe.c loop.c one_image.c pauses.c projection.c record.c
  resume.c run_json.c safetensors.c series.c settings.c spans.c summary.c trainer.c validation.c
  weights.c ranks/parallel.c ranks/ranks.c ${build_facts})
add_dependencies(epochal_train epochal_build_facts)
target_link_libraries(epochal_train PUBLIC
  epochal_verify epochal_cpu_fast epochal_data ZLIB::ZLIB)

if(EPOCHAL_MPI)
  find_package(MPI QUIET COMPONENTS C)
endif()
if(EPOCHAL_MPI AND MPI_C_FOUND)
  add_library(epochal_mpi MODULE ranks/mpi_link.c)
  target_link_libraries(epochal_mpi PRIVATE epochal_base MPI::MPI_C)
elseif(EPOCHAL_MPI)
  message(STATUS "Leaving out MPI, which only mpirun needs: libopenmpi-dev was not found")
endif()
