shoal_unit_test(transports SOURCES transports_test.cpp USES shoal_net)

add_executable(guest guest.c)
target_link_libraries(guest PRIVATE shoal_options shoal_mpi ${CMAKE_DL_LIBS})
shoal_pytest(net LIGHT)
