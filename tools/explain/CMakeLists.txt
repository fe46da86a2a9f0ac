# A program of its own, so that no launch loads libdw.
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET libdw)
find_package(nlohmann_json 3.9 REQUIRED)

add_executable(shoal_explain jobs.cpp json.cpp main.cpp symbols.cpp)
add_dependencies(shoal_explain shoal_generated)
target_include_directories(shoal_explain PRIVATE .. ${PROJECT_BINARY_DIR}/bindings/generated)
target_link_libraries(shoal_explain PRIVATE shoal_diagnosis PkgConfig::libdw nlohmann_json::nlohmann_json)
set_target_properties(shoal_explain PROPERTIES OUTPUT_NAME shoal-explain RUNTIME_OUTPUT_DIRECTORY ${SHOAL_LIBEXEC})
install(TARGETS shoal_explain DESTINATION libexec/shoal)
