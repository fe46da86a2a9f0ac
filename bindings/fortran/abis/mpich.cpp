// MPICH's common blocks, and the objects that stand for the same constants in its mpi_f08.
#include "fortran/arguments.hpp"

#define SHOAL_IN_MODULE(name) __asm__("__mpi_f08_link_constants_MOD_mpi_" name)

#pragma GCC visibility push(default)
extern "C" {
alignas(16) int mpipriv1_[7], mpipriv2_[6], mpifcmb5_, mpifcmb9_, mpifcmba_;
alignas(16) char mpiprivc_[2];

extern int MPIR_F08_MPI_BOTTOM, MPIR_F08_MPI_IN_PLACE, MPIR_F08_MPI_STATUS_IGNORE_OBJ[],
    MPIR_F08_MPI_STATUSES_IGNORE_OBJ[];
int f08_buffer_automatic SHOAL_IN_MODULE("buffer_automatic");
int f08_errcodes_ignore SHOAL_IN_MODULE("errcodes_ignore");
int f08_unweighted SHOAL_IN_MODULE("unweighted");
int f08_weights_empty SHOAL_IN_MODULE("weights_empty");
char f08_argv_null SHOAL_IN_MODULE("argv_null");
char f08_argvs_null SHOAL_IN_MODULE("argvs_null");
}
#pragma GCC visibility pop

namespace shoal::bindings::fortran {

constinit const Dialect kDialect = {
    .bottom = {&mpipriv1_[0], &MPIR_F08_MPI_BOTTOM},
    .in_place = {&mpipriv1_[1], &MPIR_F08_MPI_IN_PLACE},
    .buffer_automatic = {&mpifcmba_, &f08_buffer_automatic},
    .status_ignore = {&mpipriv1_[2], MPIR_F08_MPI_STATUS_IGNORE_OBJ},
    .statuses_ignore = {&mpipriv2_[0], MPIR_F08_MPI_STATUSES_IGNORE_OBJ},
    .errcodes_ignore = {&mpipriv2_[5], &f08_errcodes_ignore},
    .unweighted = {&mpifcmb5_, &f08_unweighted},
    .weights_empty = {&mpifcmb9_, &f08_weights_empty},
    .argv_null = {&mpiprivc_[1], &f08_argv_null},
    .argvs_null = {&mpiprivc_[0], &f08_argvs_null},
    .keyval_offset = 1,
    .wide_partitions = {.f08 = true},
};

}  // namespace shoal::bindings::fortran
