shoal_layer(base SOURCES error.cpp lock.cpp settings.cpp USES Threads::Threads)
# fmt's implementation is compiled into error.cpp alone: nothing needs libfmt at run time, and other files
# parse only its light header.
target_link_libraries(shoal_base PRIVATE fmt::fmt-header-only)
# Keeps libstdc++'s locales, and their start-up cost, out of the libraries.
set_source_files_properties(error.cpp PROPERTIES COMPILE_DEFINITIONS "FMT_STATIC_THOUSANDS_SEPARATOR=','")
