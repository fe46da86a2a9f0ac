foreach(name heat large_alltoallv alltoallv_hang window_put two_gpus)
  add_executable(${name} ${name}/${name}.c)
  target_link_libraries(${name} PRIVATE shoal_options shoal_mpi m ${CMAKE_DL_LIBS})
endforeach()

add_library(framework SHARED cxx_abi/framework.cpp)
add_library(extension MODULE cxx_abi/extension.cpp)
target_compile_definitions(framework PRIVATE _GLIBCXX_USE_CXX11_ABI=1)
target_compile_definitions(extension PRIVATE _GLIBCXX_USE_CXX11_ABI=0)
target_link_libraries(extension PRIVATE shoal_options framework shoal_mpi)

if(BUILD_TESTING)
  enable_testing()
  set(run ${SHOAL_BIN}/shoal run -n)
  foreach(ranks 1 4 6 7)
    add_test(NAME example_heat_${ranks} COMMAND ${run} ${ranks} $<TARGET_FILE:heat>)
    shoal_heavy_test(example_heat_${ranks})
  endforeach()
  add_test(NAME example_alltoallv_hang COMMAND ${run} 5 $<TARGET_FILE:alltoallv_hang>)
  add_test(NAME example_alltoallv_hang_never COMMAND ${run} 5 $<TARGET_FILE:alltoallv_hang> never)
  set_tests_properties(example_alltoallv_hang_never PROPERTIES
    PASS_REGULAR_EXPRESSION "deadlock.*MPI_Alltoallv.*alltoallv_hang.c.*Rank 4 is one collective behind")
  add_test(NAME example_cxx_abi COMMAND ${SHOAL_BIN}/shoal doctor $<TARGET_FILE:extension> $<TARGET_FILE:framework>)
  set_tests_properties(example_cxx_abi PROPERTIES
    PASS_REGULAR_EXPRESSION "Rebuild libextension.so with -D_GLIBCXX_USE_CXX11_ABI=1")
  add_test(NAME example_window_put COMMAND ${run} 3 $<TARGET_FILE:window_put>)
  add_test(NAME example_large_alltoallv COMMAND ${run} 3 $<TARGET_FILE:large_alltoallv>)
  shoal_heavy_test(example_large_alltoallv)
  add_test(NAME example_large_alltoallv_wrapped COMMAND ${run} 3 $<TARGET_FILE:large_alltoallv> wrapped)
  set_tests_properties(example_large_alltoallv_wrapped PROPERTIES
    PASS_REGULAR_EXPRESSION "sdispls\\[2\\] = -1894967296"
    FAIL_REGULAR_EXPRESSION "Rank 0: the call returned")
endif()
