configure_file(manual.py ${SHOAL_LIBEXEC}/shoal-manual COPYONLY)
install(PROGRAMS ${SHOAL_LIBEXEC}/shoal-manual DESTINATION libexec/shoal)

configure_file(completion.bash ${PROJECT_BINARY_DIR}/share/bash-completion/completions/shoal COPYONLY)
configure_file(completion.zsh ${PROJECT_BINARY_DIR}/share/zsh/site-functions/_shoal COPYONLY)
configure_file(completion.fish ${PROJECT_BINARY_DIR}/share/fish/vendor_completions.d/shoal.fish COPYONLY)

# A help may come from any program or script, so every build makes the pages.
string(TIMESTAMP today %Y-%m-%d UTC)
add_custom_target(shoal_pages ALL
  COMMAND ${SHOAL_LIBEXEC}/shoal-manual pages ${PROJECT_BINARY_DIR}/share/man/man1 ${today}
  COMMENT "Writing the man pages"
  VERBATIM)
add_dependencies(shoal_pages shoal)
shoal_links(share/man/man1 shoal-run.1 mpiexec.1 mpirun.1 mpirun_rsh.1)
shoal_links(share/man/man1 shoal-mpicc.1 mpicc.1 mpicxx.1 mpic++.1 mpifort.1 mpif90.1 mpif77.1)

foreach(directory bash-completion fish man zsh)
  install(DIRECTORY ${PROJECT_BINARY_DIR}/share/${directory} DESTINATION share)
endforeach()
