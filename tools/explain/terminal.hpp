// Names from files, jobs and the environment must reach a terminal as text, and never as commands to it.
#pragma once

#include <string>
#include <string_view>

namespace shoal::explain {

// Writes \xNN for each byte of what is no visible UTF-8 character, other than the `kept` ones.
std::string printable(std::string_view raw, std::string_view kept = "");

}  // namespace shoal::explain
