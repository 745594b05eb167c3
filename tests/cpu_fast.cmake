cpu_kernel_set(wide -Wno-psabi -O1)
unit_test(cpu_kernels epochal_cpu_fast epochal_kernels_wide)
unit_test(cpu_backend epochal_cpu_fast epochal_kernels_wide epochal_verify)
unit_test(cpu_threads epochal_cpu_fast)
unit_test(cpu_exchange epochal_cpu_fast epochal_verify)

# A benchmark, so no test runs it.
add_executable(cpu_profile bench/cpu_profile.c)
target_link_libraries(cpu_profile PRIVATE epochal_cpu_fast epochal_data)
