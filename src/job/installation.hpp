// Where Shoal's files are. Everything is found from the running command or library, so the tree can be moved.
#pragma once

#include <string>

#include "base/error.hpp"

namespace shoal::job {

// The directory that holds bin/, lib/, libexec/ and include/.
Result<std::string> installation_prefix();

}  // namespace shoal::job
