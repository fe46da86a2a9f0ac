// Whether the files of a process find all that they need: libraries, their versions, and symbols.
#pragma once

#include "doctor/findings.hpp"
#include "doctor/loader.hpp"

namespace shoal::doctor {

void examine_linkage(const Loader& loader, const Process& process, Findings& findings);

}  // namespace shoal::doctor
