// The CUDA driver and its GPUs. No context is made, so running jobs lose neither memory nor their card.
#pragma once

#include "doctor/cuda_code.hpp"

namespace shoal::doctor {

Cards examine_gpus(Findings& findings);

void warn_of_stub(const std::string& path, Findings& findings);

}  // namespace shoal::doctor
