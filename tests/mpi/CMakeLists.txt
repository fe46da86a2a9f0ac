# One plain MPI program, built for each ABI. The foreign builds use the real headers and libraries, so that
# nothing of Shoal's is in them until `shoal run` starts them.
function(mpi_cases abi mpi)
  add_executable(cases_${abi}
    bad_arguments.c check.c collective_order.c collectives.c communicators.c datatypes.c emptiness.c environment.c
    extreme_values.c huge.c huge_messages.c huge_offsets.c load.c main.c point_to_point.c reductions.c requests.c
    threads.c topologies.c windows.c windows_apart.c)
  target_sources(cases_${abi} PRIVATE extensions.c generalized.c hardware.c partitioned.c sessions.c tools.c)
  target_sources(cases_${abi} PRIVATE file_calls.c file_failures.c file_views.c files.c)
  target_sources(cases_${abi} PRIVATE ports.c spawning.c)
  target_compile_options(cases_${abi} PRIVATE -O0)
  target_link_libraries(cases_${abi} PRIVATE shoal_options Threads::Threads m ${mpi})
endfunction()

mpi_cases(standard shoal_mpi)

find_package(PkgConfig REQUIRED)
foreach(abi_and_module mpich:mpich ompi:ompi-c)
  string(REPLACE ":" ";" names ${abi_and_module})
  list(POP_FRONT names abi module)
  pkg_check_modules(real_${abi} QUIET IMPORTED_TARGET GLOBAL ${module})
  if(real_${abi}_FOUND)
    mpi_cases(${abi} PkgConfig::real_${abi})
    # GCC takes these headers' sentinel addresses, such as MPI_STATUSES_IGNORE, for arrays that are too small.
    target_compile_options(cases_${abi} PRIVATE $<$<C_COMPILER_ID:GNU>:-Wno-stringop-overflow -Wno-stringop-overread>)
    set_target_properties(cases_${abi} PROPERTIES EXPORT_COMPILE_COMMANDS OFF)
  else()
    message(STATUS "pkg-config finds no ${module}, so the tests of programs built for it will be skipped")
  endif()
endforeach()

shoal_pytest(mpi test_mpi.py)
# Most of a short job on several hosts is waiting for it to start.
shoal_pytest(mpi_three_hosts LIGHT test_three_hosts.py -m "not costly")
shoal_pytest(mpi_three_hosts_costly test_three_hosts.py -m costly)
