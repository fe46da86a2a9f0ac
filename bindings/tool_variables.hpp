// What the tool interface shows. All of it is read-only, and read from state that Shoal keeps anyway.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "base/types.hpp"

namespace shoal::bindings {

struct Category {
  const char* name;
  const char* help;
};

struct Variable {
  const char* name;
  const char* help;
  int category;
  std::function<Count()> number;  // empty for a setting, whose value is text
  std::string setting;
};

// An index stays valid for good. The control variables of the protocols are added when MPI starts.
const std::vector<Category>& categories();
const std::vector<Variable>& control_variables();
const std::vector<Variable>& performance_variables();

}  // namespace shoal::bindings
