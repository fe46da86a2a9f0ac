// The parts of `--strict` that need the program's handles.
#pragma once

#include "comm/process.hpp"

namespace shoal::bindings {

void begin_strictness(Process& process);

// Once all ranks have finalized: ends the job if a request is active or a message unreceived, and lists the
// handles that were never freed.
void audit_leftovers(Process& process);

}  // namespace shoal::bindings
