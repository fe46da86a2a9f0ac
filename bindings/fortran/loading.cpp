// What happens when a Fortran library is loaded.
#include <dlfcn.h>
#include <link.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>

#include "fortran/arguments.hpp"

// By these C tells that a status it was handed is Fortran's MPI_STATUS_IGNORE.
extern "C" const void *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE, *MPI_F08_STATUS_IGNORE,
    *MPI_F08_STATUSES_IGNORE;

namespace shoal::bindings::fortran {
namespace {

// Intel's, NVIDIA's and LLVM's compilers name the contents of an MPI's modules so. gfortran starts with `__`.
bool is_of_another_compiler(std::string_view symbol) {
  return symbol.starts_with("mpi_f08_") || symbol.starts_with("mpi_constants_") ||
         symbol.starts_with("mpi_sizeofs_") || symbol.starts_with("mpi_types_") ||
         symbol.starts_with("_QMmpi");
}

// Left alone, the loader would end the job at the symbol's first use, perhaps hours in, and not say why.
int check_executable(dl_phdr_info* executable, std::size_t /*size*/, void* /*unused*/) {
  const char* names = nullptr;
  std::size_t bytes = 0;
  for (const Elf64_Phdr& segment : std::span(executable->dlpi_phdr, executable->dlpi_phnum)) {
    if (segment.p_type != PT_DYNAMIC || !(segment.p_flags & PF_W)) continue;  // else it is not relocated
    for (auto* entry = std::bit_cast<const Elf64_Dyn*>(executable->dlpi_addr + segment.p_vaddr); entry->d_tag;
         ++entry) {
      if (entry->d_tag == DT_STRTAB) names = std::bit_cast<const char*>(entry->d_un.d_ptr);
      if (entry->d_tag == DT_STRSZ) bytes = entry->d_un.d_val;
    }
  }
  for (const char* name = names; name < names + bytes; name += std::strlen(name) + 1) {
    if (!is_of_another_compiler(name) || std::strstr(name, ".so") || dlsym(RTLD_DEFAULT, name)) continue;
    std::fprintf(stderr,
                 "shoal: %s needs %s, from an MPI module that was not compiled by gfortran. Rebuild it with "
                 "Shoal's mpifort, or run it with the MPI that it was built for.\n",
                 program_invocation_short_name, name);
    _exit(1);
  }
  return 1;  // the executable comes first, and the rest may be very large
}

[[gnu::constructor]] void on_load() {
  dl_iterate_phdr(check_executable, nullptr);
  MPIX_Shoal_fortran_host(&host);
  learn_handles();
  MPI_F_STATUS_IGNORE = kDialect.status_ignore.mpif;
  MPI_F_STATUSES_IGNORE = kDialect.statuses_ignore.mpif;
  MPI_F08_STATUS_IGNORE = kDialect.status_ignore.f08;
  MPI_F08_STATUSES_IGNORE = kDialect.statuses_ignore.f08;
}

}  // namespace
}  // namespace shoal::bindings::fortran
