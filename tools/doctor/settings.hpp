// The environment variables that bear on a job. No other is ever shown or stored, nor the value of a secret.
#pragma once

#include "doctor/findings.hpp"
#include "launcher/plan.hpp"

namespace shoal::doctor {

launcher::Environment settings_in(const launcher::Environment& environment);

void examine_settings(const launcher::Environment& environment, Findings& findings);

}  // namespace shoal::doctor
