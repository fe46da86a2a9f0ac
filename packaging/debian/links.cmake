# Run by CPack on the staged tree: shows it to the rest of the system, under names that no other MPI has.
set(root ${CPACK_TEMPORARY_DIRECTORY})
set(prefix ${root}${CPACK_PACKAGING_INSTALL_PREFIX})

function(link name target)
  cmake_path(GET name PARENT_PATH directory)
  file(MAKE_DIRECTORY ${root}/usr/${directory})
  file(RELATIVE_PATH way ${root}/usr/${directory} ${prefix}/${target})
  file(CREATE_LINK ${way} ${root}/usr/${name} SYMBOLIC)
endfunction()

link(bin/shoal bin/shoal)
link(share/bash-completion/completions/shoal share/bash-completion/completions/shoal)
link(share/zsh/vendor-completions/_shoal share/zsh/site-functions/_shoal)
link(share/fish/vendor_completions.d/shoal.fish share/fish/vendor_completions.d/shoal.fish)
link(share/modules/modulefiles/shoal share/modulefiles/shoal)
link(share/lmod/lmod/modulefiles/shoal share/modulefiles/shoal)
link(share/doc/${CPACK_PACKAGE_NAME} share/doc/shoal)

set(man ${root}/usr/share/man/man1)
file(GLOB pages ${prefix}/share/man/man1/shoal*.1)
file(COPY ${pages} DESTINATION ${man})
execute_process(COMMAND gzip -9nr ${man} COMMAND_ERROR_IS_FATAL ANY)

file(GLOB commands RELATIVE ${prefix}/bin ${prefix}/bin/mpi*)
foreach(command IN LISTS commands)
  link(bin/${command}.shoal bin/shoal)
  file(READ_SYMLINK ${prefix}/share/man/man1/${command}.1 page)
  file(CREATE_LINK ${page}.gz ${man}/${command}.shoal.1.gz SYMBOLIC)
endforeach()

# Through a link, pkg-config would take the link's directory for the file's.
foreach(name shoal shoal-fort)
  file(READ ${prefix}/lib/pkgconfig/${name}.pc text)
  string(REGEX REPLACE "^prefix=[^\n]*" "prefix=${CPACK_PACKAGING_INSTALL_PREFIX}" text "${text}")
  file(WRITE ${root}/usr/lib/pkgconfig/${name}.pc "${text}")
endforeach()

# Directories that were made on the way have the builder's umask.
execute_process(COMMAND chmod -R u+w,go=rX ${root}/usr COMMAND_ERROR_IS_FATAL ANY)
