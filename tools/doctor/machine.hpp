// `shoal doctor`: what a job would meet on this machine. Where it can, it tries the very code that a job
// runs.
#pragma once

#include "doctor/findings.hpp"

namespace shoal::doctor {

Findings examine_machine(const std::string& prefix);

// Sets up shared memory, and says which protocols that many ranks on this host would use in it.
void examine_protocols(int ranks, int cpus, Findings& findings);

// The rest of a file's first line that starts with `key`, without separators and quotes; or "unknown".
std::string entry_of(const std::string& path, std::string_view key);

}  // namespace shoal::doctor
