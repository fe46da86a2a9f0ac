# The Fortran libraries are C++ and are always built. Only the two module files need gfortran.
find_package(Python3 3.10 REQUIRED COMPONENTS Interpreter)

set(generated ${CMAKE_CURRENT_BINARY_DIR}/generated)
set(procedures ${generated}/fortran.cpp ${generated}/fortran_large.cpp)
set(products ${SHOAL_INCLUDE}/mpif.h ${generated}/modules.f90 ${procedures})
foreach(abi standard mpich ompi)
  list(APPEND products ${generated}/${abi}_fortran.cpp ${generated}/${abi}_fortran.map)
endforeach()
file(GLOB inputs CONFIGURE_DEPENDS ../generator/*.py ../*.txt)
add_custom_command(OUTPUT generated.stamp BYPRODUCTS ${products}
  COMMAND Python3::Interpreter -B ${PROJECT_SOURCE_DIR}/bindings/generator/generate_fortran.py
          --header ${SHOAL_INCLUDE}/mpif.h --sources ${generated}
  COMMAND ${CMAKE_COMMAND} -E touch generated.stamp
  DEPENDS ${inputs}
  COMMENT "Generating mpif.h and the Fortran procedures"
  VERBATIM)
add_custom_target(shoal_fortran_generated DEPENDS generated.stamp)

target_sources(shoal_bindings PRIVATE host.cpp)

add_library(shoal_fortran_procedures OBJECT arguments.cpp attributes.cpp callbacks.cpp loading.cpp sections.cpp
                                            strings.cpp ${procedures})
add_dependencies(shoal_fortran_procedures shoal_generated shoal_fortran_generated)
target_include_directories(shoal_fortran_procedures PUBLIC $<TARGET_PROPERTY:shoal_bindings,INCLUDE_DIRECTORIES>)
target_link_libraries(shoal_fortran_procedures PUBLIC shoal_options ${CMAKE_DL_LIBS})
# With line tables, a report that knows only the procedure would show a line of generated code.
target_compile_options(shoal_fortran_procedures PRIVATE -fno-exceptions $<$<CONFIG:Release>:-g0>)
set_target_properties(shoal_fortran_procedures PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)

# shoal_fortran(TARGET ABI C_LIBRARY DIRECTORY): the Fortran library of one ABI, beside its C library.
function(shoal_fortran target abi c_library directory)
  add_library(${target} SHARED abis/${abi}.cpp ${generated}/${abi}_fortran.cpp)
  target_link_libraries(${target} PRIVATE shoal_fortran_procedures PUBLIC ${c_library})
  # Not even -Bsymbolic-functions: MPI_CONVERSION_FN_NULL is recognised by the address that the program sees.
  target_link_options(${target} PRIVATE -static-libstdc++ -static-libgcc
    LINKER:--version-script=${generated}/${abi}_fortran.map,--gc-sections,--as-needed,-z,defs,-z,nodelete)
  set_target_properties(${target} PROPERTIES
    CXX_VISIBILITY_PRESET hidden
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/${directory}
    BUILD_WITH_INSTALL_RPATH ON INSTALL_RPATH $ORIGIN
    LINK_DEPENDS ${generated}/${abi}_fortran.map)
  install(TARGETS ${target} LIBRARY DESTINATION ${directory})
endfunction()

shoal_fortran(shoal_fortran standard shoal_mpi lib)
set_target_properties(shoal_fortran PROPERTIES SOVERSION 1)
shoal_fortran(shoal_mpich_fortran mpich shoal_mpich lib/shoal)
shoal_fortran(shoal_ompi_fortran ompi shoal_ompi lib/shoal)
install(FILES ${SHOAL_INCLUDE}/mpif.h DESTINATION include)

add_library(shoal_ilp64 MODULE ilp64.c)
target_link_libraries(shoal_ilp64 PRIVATE shoal_options)
target_compile_definitions(shoal_ilp64 PRIVATE _GNU_SOURCE)
set_target_properties(shoal_ilp64 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SHOAL_LIB}/shoal)
install(TARGETS shoal_ilp64 DESTINATION lib/shoal)

# The modules hold only declarations, so there is no object to keep. gfortran leaves an unchanged one untouched.
find_program(SHOAL_GFORTRAN gfortran DOC "The compiler of the modules mpi and mpi_f08")
if(SHOAL_GFORTRAN)
  set(modules ${SHOAL_INCLUDE}/mpi.mod ${SHOAL_INCLUDE}/mpi_f08.mod)
  add_custom_command(OUTPUT modules.stamp BYPRODUCTS ${modules}
    COMMAND ${SHOAL_GFORTRAN} -cpp -fsyntax-only -ffree-line-length-none -J ${SHOAL_INCLUDE} ${generated}/modules.f90
    COMMAND ${CMAKE_COMMAND} -E touch modules.stamp
    DEPENDS ${generated}/modules.f90
    COMMENT "Compiling the modules mpi and mpi_f08"
    VERBATIM)
  add_custom_target(shoal_modules ALL DEPENDS modules.stamp)
  add_dependencies(shoal_modules shoal_fortran_generated)
  install(FILES ${modules} DESTINATION include)
else()
  message(STATUS "There is no gfortran, so new Fortran programs get mpif.h but not the modules mpi and mpi_f08")
endif()
