// Seeded MPI programs. A program is one list of steps, and every rank takes its own part in them in that
// order. No step depends on a later one, so it is legal even where sends are synchronous.
#pragma once

#include <vector>

#include "comm/process.hpp"

namespace shoal::test {

struct RandomProgram {
  RandomProgram(int ranks, std::uint64_t seed, bool planted);

  // Runs one rank's part, up to MPI_Finalize.
  void run(Process& process);

  const int ranks;
  const std::uint64_t seed;
  const int steps;
  // Before this step, ranks 0 and 1 and perhaps more do something from which at least one cannot return.
  const int planted_at;
  // There the last rank, which has no part in that, begins to poll for ever.
  const bool has_bystander;

  std::vector<int> progress;  // the step that each rank has reached
};

}  // namespace shoal::test
