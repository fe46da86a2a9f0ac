#include "abis/mpich.hpp"

namespace shoal::bindings {

const Abi kAbi = {
    .handle_mask = UINT32_MAX,
    .status_size = 20,
    .status_fields = 8,
    .status_private = 0,
    .errors_are_classes = false,
    // Julia's MPIPreferences chooses the ABI by this line.
    .version = "MPICH Version:\t5.0.0\nMPICH ABI, served by ",
};

int unweighted;
int no_weights;
int all_handles;

int MPIR_Dup_fn(int /*object*/, int /*keyval*/, void* /*extra_state*/, void* value, void** copy, int* flag) {
  *copy = value;
  *flag = 1;
  return 0;
}

// MPICH's header declares these as variables, which programs read or take the address of.
#pragma GCC visibility push(default)
extern "C" {
int* MPI_UNWEIGHTED = &unweighted;
int* MPI_WEIGHTS_EMPTY = &no_weights;
const void* MPI_T_PVAR_ALL_HANDLES = &all_handles;
int* MPI_F_STATUS_IGNORE = nullptr;
int* MPI_F_STATUSES_IGNORE = nullptr;
int* MPI_F_ERRCODES_IGNORE = nullptr;
int MPIR_F08_MPI_STATUS_IGNORE_OBJ[5];
int MPIR_F08_MPI_STATUSES_IGNORE_OBJ[5];
int MPIR_F08_MPI_IN_PLACE;
int MPIR_F08_MPI_BOTTOM;
int* MPI_F08_STATUS_IGNORE = MPIR_F08_MPI_STATUS_IGNORE_OBJ;
int* MPI_F08_STATUSES_IGNORE = MPIR_F08_MPI_STATUSES_IGNORE_OBJ;
}
#pragma GCC visibility pop

}  // namespace shoal::bindings
