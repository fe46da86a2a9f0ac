// Collectives under `--strict`.
#pragma once

#include <optional>

#include "coll/call.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

// Begins with an exchange in which all members compare their calls, so every collective synchronises, as the
// standard allows any to.
Task run_strictly(Team& team, const Call& call);

// Empty if the buffer cannot be read. Reading GPU memory waits for the default stream.
std::optional<std::size_t> checksum(p2p::Engine& engine, const Buffer& buffer);

// Notices if the program changes what a nonblocking or persistent collective sends before it is complete.
class SendSeal {
 public:
  [[gnu::cold]] void affix(Team& team, const Call& call);
  [[gnu::cold]] Error check(Team& team, const Call& call) const;

 private:
  std::optional<std::size_t> checksum_;
};

}  // namespace shoal::coll
