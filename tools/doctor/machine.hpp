// `shoal doctor`: what a job would meet on this machine. Where it can, it tries the very code that a job
// runs.
#pragma once

#include "diagnosis/journal.hpp"
#include "doctor/findings.hpp"

namespace shoal::doctor {

Findings examine_machine(const std::string& prefix);

void describe_protocols(const diagnosis::Protocols& chosen, Findings& findings);

// The rest of a file's first line that starts with `key`, without separators and quotes; or "unknown".
std::string entry_of(const std::string& path, std::string_view key);

}  // namespace shoal::doctor
