#include "abis/ompi.hpp"

#include "entry.hpp"

namespace shoal::bindings {

const Abi kAbi = {
    .handle_mask = UINT64_MAX,
    .status_size = 24,
    .status_fields = 0,
    .status_private = 16,
    .errors_are_classes = true,
    // Julia's MPIPreferences looks at the first words. Older PETSc looks for the release it was built with.
    .version = "Open MPI v5.0.0 and v4.1.0 ABI, served by ",
};

int OMPI_C_MPI_DUP_FN(void* /*object*/, int /*keyval*/, void* /*state*/, void* value, void** copy,
                      int* flag) {
  *copy = value;
  *flag = 1;
  return 0;
}

int OMPI_C_MPI_NULL_COPY_FN(void* /*object*/, int /*keyval*/, void* /*state*/, void* /*value*/,
                            void** /*copy*/, int* flag) {
  *flag = 0;
  return 0;
}

int OMPI_C_MPI_NULL_DELETE_FN(void* /*object*/, int /*keyval*/, void* /*value*/, void* /*state*/) {
  return 0;
}

[[gnu::alias("OMPI_C_MPI_DUP_FN")]] CopyFunction OMPI_C_MPI_COMM_DUP_FN, OMPI_C_MPI_TYPE_DUP_FN,
    OMPI_C_MPI_WIN_DUP_FN;
[[gnu::alias("OMPI_C_MPI_NULL_COPY_FN")]] CopyFunction OMPI_C_MPI_COMM_NULL_COPY_FN,
    OMPI_C_MPI_TYPE_NULL_COPY_FN, OMPI_C_MPI_WIN_NULL_COPY_FN;
[[gnu::alias("OMPI_C_MPI_NULL_DELETE_FN")]] DeleteFunction OMPI_C_MPI_COMM_NULL_DELETE_FN,
    OMPI_C_MPI_TYPE_NULL_DELETE_FN, OMPI_C_MPI_WIN_NULL_DELETE_FN;

SHOAL_EXPORT int OMPI_Affinity_str(int /*format*/, char* /*bound*/, char* /*current*/, char* /*exists*/) {
  return unbuilt("OMPI_Affinity_str", {});
}

#pragma GCC visibility push(default)
extern "C" {
int mpi_fortran_status_ignore_[6];
int mpi_fortran_statuses_ignore_[6];
int* MPI_F_STATUS_IGNORE = mpi_fortran_status_ignore_;
int* MPI_F_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
int* MPI_F08_STATUS_IGNORE = mpi_fortran_status_ignore_;
int* MPI_F08_STATUSES_IGNORE = mpi_fortran_statuses_ignore_;
}
#pragma GCC visibility pop

}  // namespace shoal::bindings
