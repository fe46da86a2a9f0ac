// Makes an intercommunicator of two groups whose leaders can talk to each other, over a communicator or a
// socket. The groups may hold processes of any jobs. Peer numbers never cross: the leaders swap names, and
// where the names are of several jobs, every member's address.
#pragma once

#include <functional>
#include <memory>
#include <span>

#include "comm/founding.hpp"

namespace shoal {

// The line between the two leaders.
class Link {
 public:
  virtual ~Link() = default;
  // Sends `own` while it fills `other`, whose length is that of what the other end sends.
  virtual Error exchange(std::string_view own, std::span<char> other) = 0;
};
using NewLink = Result<std::unique_ptr<Link>>;

// `other` is the other leader's peer number.
NewLink link_over(const Channel& channel, const Group& local, int other);

// Collective. `open` runs on the leader alone. If it fails, so does the whole group, with the same words.
NewCommunicator bridge(Communicator& local, int leader, const std::function<NewLink()>& open);

}  // namespace shoal
