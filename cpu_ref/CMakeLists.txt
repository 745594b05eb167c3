set(textbook activation.c add.c batchnorm.c conv.c dense.c dropout.c loss.c muon.c net.c
  optimizer.c pool.c scale.c)

add_library(epochal_cpu_ref STATIC ${textbook} ref.c)
target_link_libraries(epochal_cpu_ref PUBLIC epochal_model)
# Otherwise its short inner loops run a tenth faster or slower by where the linker puts them.
target_compile_options(epochal_cpu_ref PRIVATE -falign-loops=64)

# The same source in double precision, for the gradient check and the tests that anchor it. One
# program holds both, so here every function that the two headers declare gets the suffix _double.
foreach(header layers.h net.h)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${header})
  file(STRINGS ${header} declarations REGEX "^[A-Za-z][A-Za-z_ *]+\\(")
  string(REGEX MATCHALL "[a-z_]+\\(" functions "${declarations}")
  list(TRANSFORM functions REPLACE "(.+)\\(" "\\1=\\1_double")
  list(APPEND renamed ${functions})
endforeach()
add_library(epochal_cpu_ref_double STATIC EXCLUDE_FROM_ALL ${textbook})
target_compile_definitions(epochal_cpu_ref_double PUBLIC REF_DOUBLE ${renamed})
target_link_libraries(epochal_cpu_ref_double PUBLIC epochal_model)
