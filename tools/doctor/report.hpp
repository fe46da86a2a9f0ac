// The report to send. docs/doctor.md gives its format, whose version must rise when a field changes its
// meaning or goes. It holds no message data, and only the variables that doctor/settings.hpp admits.
#pragma once

#include <optional>

#include "diagnosis/calls.hpp"
#include "doctor/findings.hpp"

namespace shoal::doctor {

Findings examine_job(const diagnosis::Scene& job);

std::string report_as_json(const std::vector<Findings>& subjects, const std::optional<diagnosis::Scene>& job);

}  // namespace shoal::doctor
