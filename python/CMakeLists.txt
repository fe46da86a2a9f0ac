# What the PyTorch backend loads. It needs neither Python nor PyTorch to be built.
add_library(shoal_torch MODULE native/backend.cpp native/exports.cpp native/failures.cpp)
add_dependencies(shoal_torch shoal_generated)
target_include_directories(shoal_torch PRIVATE ${PROJECT_BINARY_DIR}/bindings/generated)
target_link_libraries(shoal_torch PRIVATE shoal_comm)
target_link_options(shoal_torch PRIVATE -static-libstdc++ -static-libgcc
  LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/native/exports.map,--gc-sections,--as-needed,-z,defs)
set_target_properties(shoal_torch PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${SHOAL_LIB}/shoal)
install(TARGETS shoal_torch DESTINATION lib/shoal)

# The wheel has the installation inside the package. Otherwise the package lies inside the installation.
if(NOT SKBUILD)
  install(DIRECTORY shoal DESTINATION python FILES_MATCHING PATTERN *.py)
  shoal_links(python/shoal ../.. prefix)
endif()
