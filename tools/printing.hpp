// What the commands print when they are asked a question. tools/manual reads the layout of a help's entries.
#pragma once

#include <unistd.h>

#include <string>
#include <string_view>

#include "job/system.hpp"

namespace shoal {

// Returns the exit status.
inline int print(std::string_view lines) { return job::write_all(STDOUT_FILENO, lines) ? 0 : 1; }

// A command, flag or setting, and what it means.
inline std::string entry(std::string_view term, std::string_view meaning) {
  constexpr std::size_t kWidth = 28;
  if (term.size() > kWidth) return text("  {}\n  {:<{}}  {}\n", term, "", kWidth, meaning);
  return text("  {:<{}}  {}\n", term, kWidth, meaning);
}

}  // namespace shoal
