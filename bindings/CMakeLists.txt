find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(abis standard mpich ompi)
set(generator ${CMAKE_CURRENT_SOURCE_DIR}/generator)
set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(entries hot.cpp collectives.cpp files.cpp messages.cpp objects.cpp occasional.cpp rma.cpp unbuilt.cpp)
list(TRANSFORM entries PREPEND ${generated}/)
set(products ${SHOAL_INCLUDE}/mpi.h ${generated}/constants.hpp ${generated}/calls.hpp ${entries})
foreach(abi IN LISTS abis)
  list(APPEND products ${generated}/${abi}_tables.cpp ${generated}/${abi}.map)
endforeach()

# The generator leaves unchanged files untouched, so a stamp records that it has run.
file(GLOB generator_sources CONFIGURE_DEPENDS ${generator}/*.py)
add_custom_command(OUTPUT generated.stamp BYPRODUCTS ${products}
  COMMAND Python3::Interpreter -B ${generator}/generate.py --version ${PROJECT_VERSION}
          --header ${SHOAL_INCLUDE}/mpi.h --sources ${generated}
  COMMAND ${CMAKE_COMMAND} -E touch generated.stamp
  DEPENDS ${generator_sources} functions.txt constants.txt
  COMMENT "Generating mpi.h and the entry points"
  VERBATIM)
add_custom_target(shoal_generated DEPENDS generated.stamp)

# All entry points and their glue, compiled once for the three libraries.
add_library(shoal_bindings OBJECT abi.cpp arguments.cpp completion.cpp crash.cpp entry.cpp failure.cpp
                                  handles.cpp generalized.cpp last_census.cpp profiler.cpp relations.cpp
                                  runtime.cpp strict.cpp tickets.cpp tool_variables.cpp ${entries})
add_dependencies(shoal_bindings shoal_generated)
target_include_directories(shoal_bindings PUBLIC ${CMAKE_CURRENT_SOURCE_DIR} ${generated})
target_link_libraries(shoal_bindings PUBLIC shoal_dynamic shoal_io shoal_rma)
set_target_properties(shoal_bindings PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
set_source_files_properties(${generated}/unbuilt.cpp PROPERTIES COMPILE_OPTIONS -Wno-unused-parameter)

# shoal_abi(TARGET ABI DIRECTORY): the library of one ABI, in that directory of the build and the installation.
function(shoal_abi target abi directory)
  add_library(${target} SHARED abis/${abi}.cpp ${generated}/${abi}_tables.cpp)
  target_link_libraries(${target} PRIVATE shoal_bindings)
  # Not -Bsymbolic: an executable may hold its own copy of a data object, and then that one is the handle.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--version-script=${generated}/${abi}.map,-Bsymbolic-functions,--gc-sections,--as-needed,-z,defs,-z,nodelete)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory}
    LINK_DEPENDS ${generated}/${abi}.map)
  install(TARGETS ${target} LIBRARY DESTINATION ${directory})
endfunction()

# What a program links to be built against Shoal.
shoal_abi(shoal_mpi standard lib)
set_target_properties(shoal_mpi PROPERTIES OUTPUT_NAME mpi_abi SOVERSION 1)
target_include_directories(shoal_mpi INTERFACE ${SHOAL_INCLUDE})
install(FILES ${SHOAL_INCLUDE}/mpi.h DESTINATION include)

shoal_abi(shoal_mpich mpich lib/shoal)
shoal_abi(shoal_ompi ompi lib/shoal)

add_library(shoal_ompi_cxx SHARED abis/ompi_cxx.cpp)
target_link_libraries(shoal_ompi_cxx PRIVATE shoal_options shoal_ompi)
target_link_options(shoal_ompi_cxx PRIVATE LINKER:--as-needed)
set_target_properties(shoal_ompi_cxx PROPERTIES
  OUTPUT_NAME mpi_cxx SOVERSION 40 LIBRARY_OUTPUT_DIRECTORY ${SHOAL_LIB}/shoal
  BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN)
install(TARGETS shoal_ompi_cxx LIBRARY DESTINATION lib/shoal NAMELINK_SKIP)
