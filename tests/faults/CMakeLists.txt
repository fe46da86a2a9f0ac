add_executable(traffic shortage.cpp traffic.cpp ../gpu/program/cuda.cpp)
target_include_directories(traffic PRIVATE ..)
target_link_libraries(traffic PRIVATE shoal_options shoal_mpi ${CMAKE_DL_LIBS})
target_compile_options(traffic PRIVATE -O1)

add_executable(limits limits.c)
target_link_libraries(limits PRIVATE shoal_options shoal_mpi)

shoal_pytest(faults)
