find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(generator ${CMAKE_CURRENT_SOURCE_DIR}/generator)
file(GLOB generator_inputs CONFIGURE_DEPENDS ${generator}/*.py)
add_custom_command(OUTPUT ${SHOAL_INCLUDE}/mpi.h
  COMMAND Python3::Interpreter -B ${generator}/generate.py --version ${PROJECT_VERSION} --header ${SHOAL_INCLUDE}/mpi.h
  DEPENDS ${generator_inputs} functions.txt constants.txt)
add_custom_target(shoal_generated DEPENDS ${SHOAL_INCLUDE}/mpi.h)

add_library(shoal_mpi INTERFACE)
target_include_directories(shoal_mpi INTERFACE ${SHOAL_INCLUDE})
add_dependencies(shoal_mpi shoal_generated)
