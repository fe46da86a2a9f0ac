# Each of these is found in place of the real library, through LD_LIBRARY_PATH.
function(shoal_stand_in target output directory)
  add_library(${target} SHARED ${ARGN})
  set_target_properties(${target} PROPERTIES OUTPUT_NAME ${output} SOVERSION 1 CXX_VISIBILITY_PRESET hidden
                                             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/${directory})
endfunction()

# It has only functions that an R470 driver has. Kernels read the same memory as several types.
shoal_stand_in(cuda_double cuda double double/contexts.cpp double/kernels.cpp double/memory.cpp)
target_link_libraries(cuda_double PRIVATE shoal_options Threads::Threads)
target_compile_options(cuda_double PRIVATE -O1 -g0 -fno-strict-aliasing)

# Shoal as it is built without the toolkit: this copy of kernel_image.cpp comes before the one in shoal_gpu.
set(abi_tables ${PROJECT_BINARY_DIR}/bindings/generated/standard_tables.cpp)
set_source_files_properties(${abi_tables} PROPERTIES GENERATED ON)
shoal_stand_in(shoal_mpi_without_kernels mpi_abi without_kernels
  ${PROJECT_SOURCE_DIR}/src/gpu/kernel_image.cpp ${PROJECT_SOURCE_DIR}/bindings/abis/standard.cpp ${abi_tables})
target_link_libraries(shoal_mpi_without_kernels PRIVATE shoal_bindings)
target_link_options(shoal_mpi_without_kernels PRIVATE $<TARGET_PROPERTY:shoal_mpi,LINK_OPTIONS>)

add_executable(gpu_checks program/collectives.cpp program/cuda.cpp program/hazards.cpp program/main.cpp
                          program/messages.cpp program/partitions.cpp program/streams.cpp)
target_sources(gpu_checks PRIVATE program/files.cpp program/windows.cpp)
target_link_libraries(gpu_checks PRIVATE shoal_options shoal_mpi Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(gpu_checks PRIVATE -O1 -g0)

get_target_property(has_kernels shoal_gpu SHOAL_HAS_KERNELS)
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/options CONTENT "$<$<NOT:$<BOOL:${has_kernels}>>:--no-kernels>")

shoal_pytest(gpu)

shoal_unit_test(turns SOURCES turns_test.cpp USES shoal_gpu)
