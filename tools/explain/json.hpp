// What every rank is doing, for programs to read. docs/diagnosis.md gives the fields.
#pragma once

#include <nlohmann/json.hpp>

#include "diagnosis/calls.hpp"

namespace shoal::explain {

using Json = nlohmann::ordered_json;

Json ranks_as_json(const diagnosis::Scene& scene);

// Indented, and all in printable ASCII, whatever bytes its strings hold.
std::string written(const Json& value);

}  // namespace shoal::explain
