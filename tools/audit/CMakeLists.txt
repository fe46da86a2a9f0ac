# lib/shoal/: the auditor, and a link for every library name that Shoal answers to. The links are the only list of
# those names. The auditor looks them up, and `--substitute links` puts their directory on LD_LIBRARY_PATH.
set(directory ${SHOAL_LIB}/shoal)

add_library(shoal_audit MODULE auditor.cpp)
target_link_libraries(shoal_audit PRIVATE shoal_options)
target_include_directories(shoal_audit PRIVATE ..)
target_compile_definitions(shoal_audit PRIVATE
  SHOAL_AUDITOR="$<TARGET_FILE_NAME:shoal_audit>" SHOAL_PLACEHOLDER="$<TARGET_FILE_NAME:shoal_placeholder>")
target_compile_options(shoal_audit PRIVATE -ffreestanding -fno-exceptions -fno-stack-protector -fno-sanitize=all)
# One segment fewer to map in every process.
target_link_options(shoal_audit PRIVATE -nostdlib -fno-sanitize=all LINKER:--no-undefined,-z,noseparate-code)

add_library(shoal_placeholder MODULE placeholder.c)

set_target_properties(shoal_audit shoal_placeholder PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${directory})
install(TARGETS shoal_audit shoal_placeholder DESTINATION lib/shoal)

shoal_links(lib/shoal ../libmpi_abi.so.1 libmpi_abi.so.1 libmpi_abi.so.0)
shoal_links(lib/shoal libshoal_ompi.so libmpi.so.40)
# Programs that use only the C API may name MPICH's C++ library, but take nothing from it.
shoal_links(lib/shoal libshoal_mpich.so
  libmpi.so.12 libmpich.so.12 libmpi.so.0 libmpicxx.so.12 libmpichcxx.so.12 libmpicxx.so.0)
shoal_links(lib/shoal libshoal_mpich_fortran.so libmpifort.so.12 libmpichfort.so.12 libmpifort.so.0)
shoal_links(lib/shoal libshoal_ompi_fortran.so
  libmpi_mpifh.so.40 libmpi_usempif08.so.40 libmpi_usempi_ignore_tkr.so.40)
shoal_links(lib/shoal libshoal_ilp64.so libmpi_ilp64.so.4)
