// mpicc, mpicxx and mpifort: the user's compiler with Shoal's headers and libraries added. They also answer
// the questions that build systems put to Open MPI's and MPICH's wrappers.
#pragma once

#include "base/settings.hpp"
#include "launcher/plan.hpp"

namespace shoal {

// Returns only after answering a question, or on failure.
Result<int> wrap_compiler(const settings::Setting& choice, std::string_view usual,
                          const launcher::Words& words);

}  // namespace shoal
