set(program_sources
    program/buffers_gpu.c program/buffers_host.c program/case.c program/collectives.c program/datatypes.c
    program/files.c program/floor.c program/gpu.c program/idle.c program/main.c program/matching.c program/measure.c
    program/options.c program/one_sided.c program/packing.c program/point_to_point.c program/support.c)
set(program_headers
    program/buffers.h program/case.h program/floor.h program/gpu.h program/measure.h program/options.h program/support.h)
set(driver_modules
    shoal_bench/__init__.py shoal_bench/arguments.py shoal_bench/comparison.py shoal_bench/contenders.py
    shoal_bench/job.py shoal_bench/main.py shoal_bench/model.py shoal_bench/plan.py shoal_bench/report.py
    shoal_bench/rounds.py)

add_executable(shoal-bench-program ${program_sources})
target_link_libraries(shoal-bench-program PRIVATE shoal_options shoal_mpi ${CMAKE_DL_LIBS})
# The driver builds the peers' copies at this level too.
target_compile_options(shoal-bench-program PRIVATE -O3)
set_target_properties(shoal-bench-program PROPERTIES
  RUNTIME_OUTPUT_DIRECTORY ${SHOAL_LIBEXEC}
  INSTALL_RPATH "$ORIGIN/../../lib"
  BUILD_WITH_INSTALL_RPATH ON)

configure_file(shoal-bench ${SHOAL_LIBEXEC}/shoal-bench COPYONLY)
foreach(file IN LISTS program_sources program_headers driver_modules)
  configure_file(${file} ${SHOAL_LIBEXEC}/bench/${file} COPYONLY)
endforeach()

install(TARGETS shoal-bench-program DESTINATION libexec/shoal)
install(PROGRAMS shoal-bench DESTINATION libexec/shoal)
install(FILES ${program_sources} ${program_headers} DESTINATION libexec/shoal/bench/program)
install(FILES ${driver_modules} DESTINATION libexec/shoal/bench/shoal_bench)
