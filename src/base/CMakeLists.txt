shoal_layer(base SOURCES error.cpp lock.cpp settings.cpp USES Threads::Threads)
# fmt's implementation is compiled into error.cpp alone: nothing needs libfmt at run time, and other files
# parse only its light header.
target_link_libraries(shoal_base PRIVATE fmt::fmt-header-only)
