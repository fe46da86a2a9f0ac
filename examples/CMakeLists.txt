foreach(name heat large_alltoallv alltoallv_hang window_put two_gpus)
  add_executable(${name} ${name}/${name}.c)
  target_link_libraries(${name} PRIVATE shoal_options shoal_mpi m ${CMAKE_DL_LIBS})
endforeach()

if(BUILD_TESTING)
  enable_testing()
  set(run ${SHOAL_BIN}/shoal run -n)
  foreach(ranks 1 4 6 7)
    add_test(NAME example_heat_${ranks} COMMAND ${run} ${ranks} $<TARGET_FILE:heat>)
  endforeach()
  add_test(NAME example_alltoallv_hang COMMAND ${run} 5 $<TARGET_FILE:alltoallv_hang>)
  add_test(NAME example_alltoallv_hang_never COMMAND ${run} 5 $<TARGET_FILE:alltoallv_hang> never)
  set_tests_properties(example_alltoallv_hang_never PROPERTIES
    PASS_REGULAR_EXPRESSION "deadlock.*MPI_Alltoallv.*alltoallv_hang.c.*Rank 4 is one collective behind")
  add_test(NAME example_window_put COMMAND ${run} 3 $<TARGET_FILE:window_put>)
  add_test(NAME example_large_alltoallv COMMAND ${run} 3 $<TARGET_FILE:large_alltoallv>)
  shoal_heavy_test(example_large_alltoallv)
  add_test(NAME example_large_alltoallv_wrapped COMMAND ${run} 3 $<TARGET_FILE:large_alltoallv> wrapped)
  set_tests_properties(example_large_alltoallv_wrapped PROPERTIES
    PASS_REGULAR_EXPRESSION "sdispls\\[2\\] = -1894967296"
    FAIL_REGULAR_EXPRESSION "Rank 0: the call returned")
endif()
