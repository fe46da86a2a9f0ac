add_executable(traffic shortage.cpp traffic.cpp ../gpu/program/cuda.cpp)
target_include_directories(traffic PRIVATE ..)
target_link_libraries(traffic PRIVATE shoal_options shoal_mpi ${CMAKE_DL_LIBS})
target_compile_options(traffic PRIVATE -O1)

foreach(program limits scale)
  add_executable(${program} ${program}.c)
  target_link_libraries(${program} PRIVATE shoal_options shoal_mpi)
  target_compile_definitions(${program} PRIVATE _GNU_SOURCE)
endforeach()

shoal_pytest(faults)
