// The three forms in which a profile is shown. Names in it come from the user's files and stay text in each.
#pragma once

#include "profile/analysis.hpp"

namespace shoal::profile {

// Whole sentences that head both the summary and the page.
std::vector<std::string> findings(const Analysis& job);
// A screenful, for the terminal.
std::string summary(const Analysis& job);

// HTML that needs no other file. Its size is bounded whatever the number of ranks.
std::string page(const Analysis& job);

// The Trace Event Format, in JSON. False, with errno set, if it cannot be written.
bool write_trace(int file, const Analysis& job, const diagnosis::Scene& scene);

}  // namespace shoal::profile
