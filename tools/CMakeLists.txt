find_package(PkgConfig REQUIRED)
pkg_check_modules(hwloc REQUIRED IMPORTED_TARGET GLOBAL hwloc>=2.1)

include(${PROJECT_SOURCE_DIR}/cmake/wheel.cmake)

# shoal_links(DIRECTORY TARGET NAME...): relative symbolic links, in the build tree and in the installed one.
function(shoal_links directory target)
  file(MAKE_DIRECTORY ${PROJECT_BINARY_DIR}/${directory})
  foreach(name ${ARGN})
    file(CREATE_LINK ${target} ${PROJECT_BINARY_DIR}/${directory}/${name} SYMBOLIC)
    if(SKBUILD)
      shoal_wheel_link(${directory} ${target} ${name})
    else()
      install(FILES ${PROJECT_BINARY_DIR}/${directory}/${name} DESTINATION ${directory})
    endif()
  endforeach()
endfunction()

add_subdirectory(audit)
add_subdirectory(explain)
add_subdirectory(profile)

# The static library where there is one: loading another would slow every launch.
find_library(SODIUM NAMES libsodium.a sodium REQUIRED)
find_path(SODIUM_INCLUDE sodium.h REQUIRED)

set(sources binding_flags cluster contact crew environment feed flags gpus handover head hosts input inquiries launch
            link lookout loop mapping node output placement plan registry roster secrets spawn steward substitution
            supervisor topology torch uplink watch words)
list(APPEND sources spawned wards)
list(TRANSFORM sources REPLACE ".+" "launcher/\\0.cpp")
shoal_layer(launcher SOURCES ${sources} USES shoal_diagnosis shoal_job PkgConfig::hwloc ${SODIUM} ${CMAKE_DL_LIBS})
target_include_directories(shoal_launcher PUBLIC . PRIVATE ${SODIUM_INCLUDE})
target_compile_definitions(shoal_launcher PRIVATE SHOAL_AUDITOR="$<TARGET_FILE_NAME:shoal_audit>")

add_executable(shoal shoal.cpp compiler.cpp)
target_link_libraries(shoal PRIVATE shoal_launcher)
# Loading libstdc++ would take longer than the rest of a small launch.
target_link_options(shoal PRIVATE -static-libstdc++ -static-libgcc LINKER:--gc-sections,--as-needed)
set_target_properties(shoal PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${SHOAL_BIN})
add_dependencies(shoal shoal_audit shoal_explain shoal_placeholder shoal_profile)
install(TARGETS shoal DESTINATION bin)
shoal_links(bin shoal mpiexec mpirun mpirun_rsh mpicc mpicxx mpic++ mpifort mpif90 mpif77)

add_subdirectory(doctor)
