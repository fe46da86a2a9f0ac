// Standard input. A rank gets the launcher's own descriptor wherever it can, so that nothing is copied or
// read ahead. A terminal, which only the foreground process group may read, and input for several ranks are
// relayed.
#pragma once

#include "launcher/spawn.hpp"

namespace shoal::launcher {

class Input {
 public:
  explicit Input(int reading_rank) : reading_rank_(reading_rank) {}

  Result<job::Descriptor> open_for(int rank);

  // Starts a thread if there is anything to relay. It ends with the input or with the process.
  void start();

 private:
  int reading_rank_;
  std::vector<job::Descriptor> relayed_;
};

}  // namespace shoal::launcher
