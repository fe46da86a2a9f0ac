pkg_check_modules(libelf REQUIRED IMPORTED_TARGET libelf)

add_executable(shoal_doctor binary.cpp cluster.cpp cuda_code.cpp files.cpp findings.cpp gpus.cpp linkage.cpp loader.cpp
                            machine.cpp main.cpp report.cpp settings.cpp trial.cpp)
target_link_libraries(shoal_doctor PRIVATE shoal_explaining shoal_gpu shoal_launcher PkgConfig::libelf)
target_compile_definitions(shoal_doctor PRIVATE
  SHOAL_AUDITOR="$<TARGET_FILE_NAME:shoal_audit>" SHOAL_PLACEHOLDER="$<TARGET_FILE_NAME:shoal_placeholder>")
# It must start where LD_LIBRARY_PATH leads to an old libstdc++, which is one of the faults that it names.
target_link_options(shoal_doctor PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed)
set_target_properties(shoal_doctor PROPERTIES OUTPUT_NAME shoal-doctor RUNTIME_OUTPUT_DIRECTORY ${SHOAL_LIBEXEC})
add_dependencies(shoal shoal_doctor)
install(TARGETS shoal_doctor DESTINATION libexec/shoal)
