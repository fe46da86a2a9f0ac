find_program(PYTEST NAMES pytest-3 pytest REQUIRED)

# shoal_pytest(NAME [LIGHT] [ARGUMENT...]): pytest in the current directory, run by CTest as NAME.
# A LIGHT one mostly waits.
function(shoal_pytest name)
  cmake_parse_arguments(ARG LIGHT "" "" ${ARGN})
  add_test(NAME ${name} COMMAND ${PYTEST} -q ${ARG_UNPARSED_ARGUMENTS} WORKING_DIRECTORY ${CMAKE_CURRENT_SOURCE_DIR})
  set_tests_properties(${name} PROPERTIES
    ENVIRONMENT "TEST_BUILD_DIR=${PROJECT_BINARY_DIR};TEST_SANITIZE=${SHOAL_SANITIZE};PYTHONDONTWRITEBYTECODE=1")
  if(NOT ARG_LIGHT)
    shoal_heavy_test(${name})
  endif()
endfunction()
