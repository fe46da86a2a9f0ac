set(program_sources
    program/buffers_gpu.c program/buffers_host.c program/case.c program/collectives.c program/datatypes.c
    program/files.c program/floor.c program/gpu.c program/idle.c program/main.c program/matching.c program/measure.c
    program/messages.c program/objects.c program/options.c program/one_sided.c program/packing.c
    program/point_to_point.c program/support.c)
set(program_headers
    program/buffers.h program/case.h program/floor.h program/forms.h program/gpu.h program/measure.h
    program/options.h program/support.h program/round_trip.f90)
set(driver_modules
    shoal_bench/__init__.py shoal_bench/arguments.py shoal_bench/comparison.py shoal_bench/contenders.py
    shoal_bench/job.py shoal_bench/main.py shoal_bench/model.py shoal_bench/plan.py shoal_bench/report.py
    shoal_bench/plot.py shoal_bench/rounds.py shoal_bench/stored.py shoal_bench/terminal.py)

# shoal_portable_tool(NAME PROGRAM FILE... PYTHON FILE...): a Python driver, shoal-NAME, and the plain MPI program that it
# runs. The program's sources are installed too, so that it can be built for any other MPI.
function(shoal_portable_tool name)
  cmake_parse_arguments(ARG "" "" "PROGRAM;PYTHON" ${ARGN})
  set(program shoal-${name}-program)
  add_executable(${program} ${ARG_PROGRAM})
  target_link_libraries(${program} PRIVATE shoal_options shoal_mpi ${CMAKE_DL_LIBS})
  # The driver builds the other MPIs' copies at this level too.
  target_compile_options(${program} PRIVATE -O3)
  set_target_properties(${program} PROPERTIES
    RUNTIME_OUTPUT_DIRECTORY ${SHOAL_LIBEXEC}
    INSTALL_RPATH "$ORIGIN/../../lib"
    BUILD_WITH_INSTALL_RPATH ON)
  install(TARGETS ${program} DESTINATION libexec/shoal)

  configure_file(shoal-${name} ${SHOAL_LIBEXEC}/shoal-${name} COPYONLY)
  install(PROGRAMS shoal-${name} DESTINATION libexec/shoal)
  foreach(file IN LISTS ARG_PROGRAM ARG_PYTHON)
    cmake_path(GET file PARENT_PATH directory)
    cmake_path(GET directory FILENAME directory)
    file(MAKE_DIRECTORY ${SHOAL_LIBEXEC}/${name}/${directory})
    configure_file(${file} ${SHOAL_LIBEXEC}/${name}/${directory} COPYONLY)
    install(FILES ${file} DESTINATION libexec/shoal/${name}/${directory})
  endforeach()
endfunction()

shoal_portable_tool(bench PROGRAM ${program_sources} ${program_headers} PYTHON ${driver_modules})
