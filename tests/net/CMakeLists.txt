shoal_unit_test(transports SOURCES transports_test.cpp USES shoal_net)
set_tests_properties(transports PROPERTIES
  ENVIRONMENT "LSAN_OPTIONS=suppressions='${PROJECT_SOURCE_DIR}/tests/sanitizers/leaks.txt'")

add_executable(guest guest.c)
target_link_libraries(guest PRIVATE shoal_options shoal_mpi ${CMAKE_DL_LIBS})
shoal_pytest(net LIGHT)
