// --torch-env: the variables that torchrun gives its processes. MASTER_ADDR and MASTER_PORT are set only if
// the user has not set them.
#pragma once

#include "launcher/environment.hpp"

namespace shoal::launcher {

void identify_to_torch(Environment& environment, const Seat& seat);

// For `shoal run`: rank 0's `host`, and a port that is free on this one.
Error choose_torch_master(Plan& plan, std::string_view host);

// For `shoal exec`: all of them, from those of the launcher that started this process.
Error translate_for_torch(Environment& environment);

}  // namespace shoal::launcher
