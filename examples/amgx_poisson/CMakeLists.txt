# A project of its own, because it must be built with the MPI that AmgX was built with.
cmake_minimum_required(VERSION 3.22)
project(amgx_poisson LANGUAGES C)

find_path(AMGX_INCLUDE amgx_c.h HINTS ${AMGX_ROOT} PATH_SUFFIXES include)
find_library(AMGX_LIBRARY amgxsh HINTS ${AMGX_ROOT} PATH_SUFFIXES lib build)
if(NOT AMGX_INCLUDE OR NOT AMGX_LIBRARY)
  message(FATAL_ERROR "AmgX was not found. Build its target amgxsh with MPI, and pass -DAMGX_ROOT=<its directory>.")
endif()
find_package(MPI REQUIRED)
find_package(OpenMP REQUIRED)
set(OFFLOAD_FLAGS -foffload=nvptx-none -foffload-options=nvptx-none=-misa=sm_80 -fcf-protection=none -no-pie
    CACHE STRING "What makes the compiler offload to the GPU; the default is for GCC")

add_executable(amgx_poisson amgx_poisson.c)
target_include_directories(amgx_poisson PRIVATE ${AMGX_INCLUDE})
target_compile_options(amgx_poisson PRIVATE ${OFFLOAD_FLAGS})
target_link_options(amgx_poisson PRIVATE ${OpenMP_C_FLAGS} ${OFFLOAD_FLAGS})
target_link_libraries(amgx_poisson PRIVATE ${AMGX_LIBRARY} MPI::MPI_C OpenMP::OpenMP_C)
