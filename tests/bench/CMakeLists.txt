find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

foreach(name statistics runs)
  add_test(NAME bench_${name}
    COMMAND Python3::Interpreter -B -m pytest -q -p no:cacheprovider ${CMAKE_CURRENT_SOURCE_DIR}/test_${name}.py)
  set_tests_properties(bench_${name} PROPERTIES
    ENVIRONMENT "TEST_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONPATH=${PROJECT_SOURCE_DIR}/tools/bench")
endforeach()
