// From addresses in a rank to functions and source lines. It reads the files that the rank had loaded, and
// never the process, so it serves for one that has died.
#pragma once

#include "diagnosis/calls.hpp"

namespace shoal::explain {

diagnosis::Symbolizer make_symbolizer();

// As in the source, and without a version. Empty for null.
std::string demangled(const char* symbol);

}  // namespace shoal::explain
