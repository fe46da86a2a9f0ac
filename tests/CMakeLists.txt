find_package(GTest REQUIRED)
include(${PROJECT_SOURCE_DIR}/cmake/pytest.cmake)

# shoal_unit_test(NAME SOURCES ... USES ...): one GoogleTest program, NAME_test, run by CTest as NAME.
function(shoal_unit_test name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_executable(${name}_test ${ARG_SOURCES})
  target_include_directories(${name}_test PRIVATE ${PROJECT_SOURCE_DIR}/tests)
  target_compile_options(${name}_test PRIVATE $<$<COMPILE_LANGUAGE:CXX>:-O1 -g0>)
  target_link_libraries(${name}_test PRIVATE shoal_options GTest::gtest_main ${ARG_USES})
  add_test(NAME ${name} COMMAND ${name}_test --gtest_brief=1)
endfunction()

# For a test whose tool this machine lacks.
function(shoal_skipped_test name)
  add_test(NAME ${name} COMMAND false)
  set_tests_properties(${name} PROPERTIES SKIP_RETURN_CODE 1)
endfunction()

foreach(dir datatype net sim comm launch cluster gpu diagnosis profile abi mpi fortran dynamic bench check models faults fuzz)
  add_subdirectory(${dir})
endforeach()
