shoal_unit_test(proof SOURCES graph_test.cpp programs_test.cpp random_program.cpp USES shoal_comm shoal_simulator)

add_executable(mistakes mistakes/collectives.cpp mistakes/deaths.cpp mistakes/hangs.cpp mistakes/luck.cpp
                        mistakes/main.cpp ../gpu/program/cuda.cpp)
target_sources(mistakes PRIVATE mistakes/files.cpp mistakes/sessions.cpp)
target_include_directories(mistakes PRIVATE ..)
target_link_libraries(mistakes PRIVATE shoal_options shoal_mpi Threads::Threads ${CMAKE_DL_LIBS})
target_compile_options(mistakes PRIVATE -O0 -g)

foreach(topic deaths doctor_files doctor_machine doctor_report files hangs mismatches strict why)
  shoal_pytest(diagnosis_${topic} LIGHT test_${topic}.py)
endforeach()
