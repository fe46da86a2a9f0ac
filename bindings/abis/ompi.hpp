// The functions whose addresses are constants of Open MPI's ABI. The objects behind its handles are
// generated. Nothing is ever stored in them, and an executable may hold its own copies, so only their
// addresses as the loader resolves them mean anything.
#pragma once

#include "abi.hpp"

namespace shoal::bindings {

using CopyFunction = int(void* object, int keyval, void* extra_state, void* value, void** copy, int* flag);
using DeleteFunction = int(void* object, int keyval, void* value, void* extra_state);

SHOAL_EXPORT CopyFunction OMPI_C_MPI_DUP_FN, OMPI_C_MPI_COMM_DUP_FN, OMPI_C_MPI_TYPE_DUP_FN,
    OMPI_C_MPI_WIN_DUP_FN;
SHOAL_EXPORT CopyFunction OMPI_C_MPI_NULL_COPY_FN, OMPI_C_MPI_COMM_NULL_COPY_FN, OMPI_C_MPI_TYPE_NULL_COPY_FN,
    OMPI_C_MPI_WIN_NULL_COPY_FN;
SHOAL_EXPORT DeleteFunction OMPI_C_MPI_NULL_DELETE_FN, OMPI_C_MPI_COMM_NULL_DELETE_FN,
    OMPI_C_MPI_TYPE_NULL_DELETE_FN, OMPI_C_MPI_WIN_NULL_DELETE_FN;

}  // namespace shoal::bindings
