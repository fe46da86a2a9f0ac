// What a job on several hosts needs: a network library, and a launcher. Lacking them is a warning only where
// such a job is expected.
#pragma once

#include "doctor/findings.hpp"

namespace shoal::doctor {

void examine_cluster(const std::string& prefix, Findings& findings);

}  // namespace shoal::doctor
