# How every part of Shoal is compiled and where it lands. The build tree has the installed layout
# (bin/, lib/, libexec/, include/), so commands find their libraries by the same relative paths in both.
set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_C_STANDARD 11)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -g1 -DNDEBUG")
set(CMAKE_C_FLAGS_RELEASE "-O2 -g1")
set(SHOAL_BIN ${PROJECT_BINARY_DIR}/bin)
set(SHOAL_LIB ${PROJECT_BINARY_DIR}/lib)
set(SHOAL_LIBEXEC ${PROJECT_BINARY_DIR}/libexec/shoal)
set(SHOAL_INCLUDE ${PROJECT_BINARY_DIR}/include)

if(SHOAL_SANITIZE)
  # ThreadSanitizer warns that it does not follow fences.
  add_compile_options(-fsanitize=${SHOAL_SANITIZE} -fno-sanitize-recover=all -fno-omit-frame-pointer -O1 -Wno-tsan)
  add_link_options(-fsanitize=${SHOAL_SANITIZE})
endif()

find_package(Threads REQUIRED)
find_package(fmt REQUIRED)

add_library(shoal_options INTERFACE)
target_include_directories(shoal_options INTERFACE ${PROJECT_SOURCE_DIR}/src)
target_compile_definitions(shoal_options INTERFACE SHOAL_VERSION="${PROJECT_VERSION}")
# Without fused multiply-add a reduction has the same bits on every processor.
target_compile_options(shoal_options INTERFACE
  $<$<COMPILE_LANGUAGE:C,CXX>:-Wall -Wextra -Wconversion -Wno-sign-conversion -Wno-missing-field-initializers
                              -ffp-contract=off -ffunction-sections -fdata-sections>
  $<$<AND:$<COMPILE_LANGUAGE:C,CXX>,$<BOOL:${SHOAL_WERROR}>>:-Werror>)

# shoal_layer(NAME SOURCES ... USES ...): one directory of the core, as the static library shoal_NAME.
function(shoal_layer name)
  cmake_parse_arguments(ARG "" "" "SOURCES;USES" ${ARGN})
  add_library(shoal_${name} STATIC ${ARG_SOURCES})
  target_link_libraries(shoal_${name} PUBLIC shoal_options ${ARG_USES})
  set_target_properties(shoal_${name} PROPERTIES CXX_VISIBILITY_PRESET hidden VISIBILITY_INLINES_HIDDEN ON)
endfunction()

# shoal_heavy_test(NAME): it keeps several cores busy, or takes gigabytes. `make test` gives CTest three more places than
# there are cores, so that on two cores one such test runs beside two others. They start first, since they take longest.
function(shoal_heavy_test name)
  set_tests_properties(${name} PROPERTIES PROCESSORS 3 COST 1000)
endfunction()
