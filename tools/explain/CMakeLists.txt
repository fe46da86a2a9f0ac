# A program of its own, so that no launch loads libdw.
pkg_check_modules(libdw REQUIRED IMPORTED_TARGET GLOBAL libdw)
find_package(nlohmann_json 3.9 REQUIRED)

shoal_layer(explaining SOURCES jobs.cpp json.cpp symbols.cpp terminal.cpp
            USES shoal_diagnosis PkgConfig::libdw nlohmann_json::nlohmann_json)
add_dependencies(shoal_explaining shoal_generated)
target_include_directories(shoal_explaining PUBLIC .. PRIVATE ${PROJECT_BINARY_DIR}/bindings/generated)

add_executable(shoal_explain main.cpp)
target_link_libraries(shoal_explain PRIVATE shoal_explaining)
set_target_properties(shoal_explain PROPERTIES OUTPUT_NAME shoal-explain RUNTIME_OUTPUT_DIRECTORY ${SHOAL_LIBEXEC})
install(TARGETS shoal_explain DESTINATION libexec/shoal)
