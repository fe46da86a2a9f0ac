# What lets other tools find an installation, and the Debian package. No file of the tree names its prefix.

# shoal_pkg_config(NAME LANGUAGES LIBRARIES)
function(shoal_pkg_config name languages libraries)
  configure_file(shoal.pc.in ${SHOAL_LIB}/pkgconfig/${name}.pc @ONLY)
  install(FILES ${SHOAL_LIB}/pkgconfig/${name}.pc DESTINATION lib/pkgconfig)
endfunction()
shoal_pkg_config(shoal "C and C++" "-lmpi_abi")
shoal_pkg_config(shoal-fort Fortran "-lshoal_fortran -lmpi_abi")
shoal_links(lib/pkgconfig shoal.pc mpi.pc mpi-c.pc mpi-cxx.pc)
shoal_links(lib/pkgconfig shoal-fort.pc mpi-fort.pc)

install(FILES modulefile DESTINATION share/modulefiles/shoal RENAME ${PROJECT_VERSION})
install(FILES ../README.md ../CHANGELOG.md DESTINATION share/doc/shoal)
install(DIRECTORY ../docs ../examples DESTINATION share/doc/shoal PATTERN __pycache__ EXCLUDE)

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_NAME shoal-mpi)
set(CPACK_PACKAGE_CONTACT "The Shoal project")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "GPU-aware MPI library that runs other MPIs' binaries")
set(CPACK_PACKAGE_DESCRIPTION "\
Shoal runs programs that were built for Open MPI, MPICH, MVAPICH or Intel MPI
without rebuilding them, takes CUDA pointers in any call, and says why a job
hangs or crashes.")
# Its libraries answer to other MPIs' names, so they must stay where the loader does not look.
set(CPACK_PACKAGING_INSTALL_PREFIX /usr/lib/${CPACK_PACKAGE_NAME})
set(CPACK_PRE_BUILD_SCRIPTS ${CMAKE_CURRENT_SOURCE_DIR}/debian/links.cmake)
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION science)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS "python3 (>= 3.10)")
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "libucx0 | libfabric1")
set(CPACK_DEBIAN_PACKAGE_SUGGESTS "gcc, g++, gfortran, slurm-client | mpich")
set(CPACK_DEBIAN_PACKAGE_CONTROL_EXTRA
    ${CMAKE_CURRENT_SOURCE_DIR}/debian/postinst ${CMAKE_CURRENT_SOURCE_DIR}/debian/prerm)
include(CPack)
