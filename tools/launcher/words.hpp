// Reads the words and numbers of command lines, host files, app files and rank files.
#pragma once

#include <functional>

#include "launcher/plan.hpp"

namespace shoal::launcher {

// Calls `visit` with the words of each line that has any, and puts "PATH:LINE" before its error. Quotes group
// words, # starts a comment and a final backslash joins two lines. Nothing is expanded.
Error for_each_line(const std::string& path, const std::function<Error(const Words&)>& visit);

// A whole number from 1 to `most`.
Result<int> parse_count(std::string_view word, int most = kMaxRanks);

// Numbers and ranges, such as 0,2-5.
Result<std::vector<int>> parse_ranges(std::string_view list, char separator = ',');
std::string format_ranges(std::span<const int> ascending);

std::string lower_case(std::string_view word);
std::string join(std::span<const std::string> words, std::string_view separator = " ");

}  // namespace shoal::launcher
