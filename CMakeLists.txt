cmake_minimum_required(VERSION 3.22)
project(Shoal VERSION 0.1.0 LANGUAGES C CXX)

option(BUILD_TESTING "Build the tests" ON)
option(SHOAL_WERROR "Treat compiler warnings as errors" OFF)
option(SHOAL_DIAGNOSIS "Explain hangs and crashes; off only to measure what that costs" ON)
set(SHOAL_SANITIZE "" CACHE STRING "Build everything with these sanitizers: address,undefined or thread")

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
endif()

include(cmake/conventions.cmake)

foreach(dir src/base src/job src/net src/datatype src/gpu src/shm src/diagnosis src/p2p src/coll src/comm src/rma src/io
            src/dynamic bindings bindings/fortran tools tools/bench tools/check python examples)
  add_subdirectory(${dir})
endforeach()

if(NOT SKBUILD)
  add_subdirectory(tools/manual)
  add_subdirectory(packaging)
endif()

if(BUILD_TESTING)
  enable_testing()
  add_subdirectory(tests)
endif()
