find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

# shoal_pytest(NAME [FILE...]): those files of the current directory, or all of it, run by CTest as NAME.
function(shoal_pytest name)
  add_test(NAME ${name} COMMAND ${PYTEST} -q ${ARGN} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES ENVIRONMENT "TEST_BUILD_DIR=${PROJECT_BINARY_DIR};PYTHONDONTWRITEBYTECODE=1")
endfunction()
