// Tries something in a process of its own. A driver or a network library that is broken may crash, hang or
// print, and the doctor must live to say so.
#pragma once

#include <functional>

#include "base/codec.hpp"
#include "base/error.hpp"
#include "doctor/findings.hpp"

namespace shoal::doctor {

// Returns what `work` does. Its findings are added, with a note of what it printed. If it does not finish,
// that is a warning, and the result is empty.
std::string try_apart(const std::string& topic, Findings& findings,
                      const std::function<std::string(Findings&)>& work);

}  // namespace shoal::doctor
