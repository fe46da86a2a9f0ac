# The double is found in place of the real driver through LD_LIBRARY_PATH.
add_library(cuda_double SHARED double/contexts.cpp double/kernels.cpp double/memory.cpp)
target_link_libraries(cuda_double PRIVATE shoal_options Threads::Threads)
# Kernels read the same memory as several types.
target_compile_options(cuda_double PRIVATE -O1 -g0 -fno-strict-aliasing)
set_target_properties(cuda_double PROPERTIES OUTPUT_NAME cuda SOVERSION 1 CXX_VISIBILITY_PRESET hidden
                                             LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/double)

add_executable(gpu_checks program/collectives.cpp program/cuda.cpp program/hazards.cpp program/main.cpp
                          program/messages.cpp program/partitions.cpp)
target_sources(gpu_checks PRIVATE program/files.cpp program/windows.cpp)
target_link_libraries(gpu_checks PRIVATE shoal_options shoal_mpi Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(gpu_checks PRIVATE -O1 -g0)

get_target_property(has_kernels shoal_gpu SHOAL_HAS_KERNELS)
file(GENERATE OUTPUT ${CMAKE_CURRENT_BINARY_DIR}/options CONTENT "$<$<NOT:$<BOOL:${has_kernels}>>:--no-kernels>")

shoal_pytest(gpu)
