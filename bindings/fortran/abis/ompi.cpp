// Open MPI's common blocks, which mpif.h and both modules share. Those of the statuses are in the C library.
#include "fortran/arguments.hpp"

#pragma GCC visibility push(default)
extern "C" {
extern int mpi_fortran_status_ignore_[], mpi_fortran_statuses_ignore_[];
alignas(16) int mpi_fortran_bottom_, mpi_fortran_in_place_, mpi_fortran_errcodes_ignore_,
    mpi_fortran_unweighted_, mpi_fortran_weights_empty_;
alignas(16) char mpi_fortran_argv_null_, mpi_fortran_argvs_null_;
}
#pragma GCC visibility pop

namespace shoal::bindings::fortran {

constinit const Dialect kDialect = {
    .bottom = {&mpi_fortran_bottom_},
    .in_place = {&mpi_fortran_in_place_},
    .buffer_automatic = {&kDialect},  // there is none, and no program has this address
    .status_ignore = {mpi_fortran_status_ignore_},
    .statuses_ignore = {mpi_fortran_statuses_ignore_},
    .errcodes_ignore = {&mpi_fortran_errcodes_ignore_},
    .unweighted = {&mpi_fortran_unweighted_},
    .weights_empty = {&mpi_fortran_weights_empty_},
    .argv_null = {&mpi_fortran_argv_null_},
    .argvs_null = {&mpi_fortran_argvs_null_},
    .keyval_offset = 0,
    .wide_partitions = {.mpif = true, .f08 = true},
};

}  // namespace shoal::bindings::fortran
