// Handles as integers: MPI_Comm_toint and its relatives, and the Fortran handles of MPICH and Open MPI. Only
// under Open MPI is the integer not the handle itself. No table that changes is read, so no lock is needed.
#pragma once

#include "abi.hpp"

namespace shoal::bindings::glue {

[[gnu::noinline]] inline int to_int(HandleKind kind, Word word) {
  const Handle handle = handle_of(word);
  const HandleRange& range = range_of(kind);
  if (handle - range.first < kMaxHandles) return static_cast<int>(handle - range.first + range.first_integer);
  for (const PredefinedHandle& predefined : kTables.predefined)
    if (predefined.kind == kind && predefined.value == handle) return predefined.integer;
  return range.first == range.first_integer ? static_cast<int>(handle) : -1;
}

[[gnu::noinline]] inline Handle from_int(HandleKind kind, int integer) {
  const HandleRange& range = range_of(kind);
  const std::uint32_t slot = static_cast<std::uint32_t>(integer) - range.first_integer;
  if (slot < kMaxHandles) return range.first + slot;
  for (const PredefinedHandle& predefined : kTables.predefined)
    if (predefined.kind == kind && predefined.integer == integer) return predefined.value;
  return static_cast<std::uint32_t>(integer);
}

}  // namespace shoal::bindings::glue
