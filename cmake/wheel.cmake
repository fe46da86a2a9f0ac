# A wheel cannot hold symbolic links. The commands' other names become scripts, which pyproject.toml lists. A
# library's other name becomes an empty library that needs it, so that a process still has one copy of Shoal.
function(shoal_wheel_link directory target name)
  if(directory STREQUAL "bin")
    return()
  endif()
  cmake_path(GET target FILENAME needed)
  set(here "\$ENV{DESTDIR}\${CMAKE_INSTALL_PREFIX}/${directory}")
  if(name STREQUAL needed) # an empty library would need itself; this name must be listed first
    install(CODE "file(COPY_FILE \"${here}/${target}\" \"${here}/${name}\")")
    return()
  endif()
  install(CODE "execute_process(COMMAND \"${CMAKE_C_COMPILER}\" -shared -nostdlib -o \"${here}/${name}\"
    -L \"${here}\" -Wl,--no-as-needed,-rpath,$ORIGIN -l:${needed} COMMAND_ERROR_IS_FATAL ANY)")
endfunction()
