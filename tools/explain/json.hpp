// What every rank is doing, for programs to read. docs/diagnosis.md gives the fields.
#pragma once

#include "diagnosis/calls.hpp"

namespace shoal::explain {

std::string status_as_json(const diagnosis::Scene& scene);

}  // namespace shoal::explain
