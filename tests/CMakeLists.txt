# unit_test(NAME LIBRARY...) builds unit/NAME.c and registers it with CTest.
function(unit_test name)
  add_executable(${name} unit/${name}.c)
  target_link_libraries(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR})
  add_test(NAME ${name} COMMAND ${name} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
endfunction()
include(cpu_fast.cmake)

unit_test(verify_test epochal_verify)
if(NOT EPOCHAL_SANITIZE) # it reaches no code that verify_test does not, and would take a minute
  unit_test(verify_rounding_test epochal_verify)
endif()
unit_test(fetch_test epochal_data)
unit_test(ref_gradient_test epochal_gradcheck)
unit_test(ref_pytorch_test epochal_cpu_ref_double)
unit_test(projection_test epochal_train)
unit_test(spans_test epochal_train)
unit_test(text_test epochal_base)
unit_test(model_test epochal_model)
unit_test(stages_test epochal_model)
unit_test(recipe_test epochal_verify)
unit_test(library_test epochal_library m)

add_executable(train_arrays ${PROJECT_SOURCE_DIR}/examples/train_arrays.c)
target_link_libraries(train_arrays PRIVATE epochal_library)
add_test(NAME train_arrays COMMAND train_arrays)
set_tests_properties(train_arrays PROPERTIES PASS_REGULAR_EXPRESSION "epoch 3: [^\n]* 100.0%")
add_subdirectory(emulator)
add_subdirectory(wide)

# The program again, with calls that can be made to fail.
add_executable(epochal_faulty faults/faults.c $<TARGET_OBJECTS:epochal>)
target_link_libraries(epochal_faulty PRIVATE $<TARGET_PROPERTY:epochal,LINK_LIBRARIES>)
target_link_options(epochal_faulty PRIVATE
  LINKER:--wrap=malloc,--wrap=calloc,--wrap=realloc,--wrap=fsync,--wrap=write)

unit_test(burn_record_test epochal_burn_in)
unit_test(machine_test epochal_base)
target_link_options(machine_test PRIVATE LINKER:--wrap=fopen)
add_subdirectory(mocks)
