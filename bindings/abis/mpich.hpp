// The symbols whose addresses are constants of MPICH's ABI.
#pragma once

#include "abi.hpp"

namespace shoal::bindings {

[[gnu::visibility("hidden")]] extern int unweighted;
[[gnu::visibility("hidden")]] extern int no_weights;
[[gnu::visibility("hidden")]] extern int all_handles;

SHOAL_EXPORT int MPIR_Dup_fn(int object, int keyval, void* extra_state, void* value, void** copy, int* flag);

}  // namespace shoal::bindings
