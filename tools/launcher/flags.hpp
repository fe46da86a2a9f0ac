// The flags of Open MPI's mpirun, Hydra's mpiexec and MVAPICH's mpirun_rsh, in one table. Each may be written
// with one dash or two.
#pragma once

#include "launcher/plan.hpp"

namespace shoal::launcher {

// What a flag acts on.
struct FlagUse {
  Plan& plan;
  Program& program;  // the one that the flag stands before
  Words& app_files;  // named, and not yet read
  const Words& values;
};

struct Flag {
  std::string_view names;   // separated by spaces, with their usual dashes
  std::string_view values;  // a word for each value that it takes
  std::string_view help;
  Error (*apply)(const FlagUse&);
};

inline constexpr std::string_view kNameAndValue = "NAME VALUE";  // also accepted as one word, NAME=VALUE

// Fails with the nearest name if there is no such flag.
Result<const Flag*> find_flag(std::string_view word);

Result<Substitution> parse_substitution(std::string_view word);

}  // namespace shoal::launcher
