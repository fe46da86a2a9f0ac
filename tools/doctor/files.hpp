// `shoal doctor FILE...`: what would happen to programs and libraries under Shoal on this machine.
#pragma once

#include "doctor/cuda_code.hpp"
#include "doctor/loader.hpp"

namespace shoal::doctor {

// Each program is a process, into which all the libraries are loaded. Without one, the libraries make a
// process together.
std::vector<Findings> examine_files(Loader& loader, const std::vector<const Binary*>& files);

}  // namespace shoal::doctor
