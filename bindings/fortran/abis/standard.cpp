// The common blocks of Shoal's own mpif.h and modules. The standard ABI leaves these to each implementation.
#include "fortran/arguments.hpp"

#pragma GCC visibility push(default)
extern "C" {
alignas(16) int shoal_bottom_, shoal_in_place_, shoal_buffer_automatic_, shoal_status_ignore_[8],
    shoal_statuses_ignore_[8], shoal_errcodes_ignore_, shoal_unweighted_, shoal_weights_empty_;
alignas(16) char shoal_argv_null_, shoal_argvs_null_;
const void *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE, *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;
}
#pragma GCC visibility pop

namespace shoal::bindings::fortran {

constinit const Dialect kDialect = {
    .bottom = {&shoal_bottom_},
    .in_place = {&shoal_in_place_},
    .buffer_automatic = {&shoal_buffer_automatic_},
    .status_ignore = {shoal_status_ignore_},
    .statuses_ignore = {shoal_statuses_ignore_},
    .errcodes_ignore = {&shoal_errcodes_ignore_},
    .unweighted = {&shoal_unweighted_},
    .weights_empty = {&shoal_weights_empty_},
    .argv_null = {&shoal_argv_null_},
    .argvs_null = {&shoal_argvs_null_},
    .keyval_offset = 0,
};

}  // namespace shoal::bindings::fortran
