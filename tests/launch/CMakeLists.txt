shoal_unit_test(launcher SOURCES gpus_test.cpp hardware_test.cpp mapping_test.cpp placement_test.cpp quota_test.cpp
                USES shoal_launcher)

add_executable(actor actor.c)
target_link_libraries(actor PRIVATE shoal_options shoal_mpi)
target_compile_definitions(actor PRIVATE _GNU_SOURCE)
add_executable(deny_cross_reads deny_cross_reads.c)
target_link_libraries(deny_cross_reads PRIVATE shoal_options)
add_executable(show_job show_job.cpp)
target_link_libraries(show_job PRIVATE shoal_job)

add_executable(meet_by_files meet_by_files.cpp)
target_link_libraries(meet_by_files PRIVATE shoal_job)

foreach(topic binding containers debian endings flags hosts installation joining manual strangers streams substitution)
  shoal_pytest(launch_${topic} LIGHT test_${topic}.py)
endforeach()
