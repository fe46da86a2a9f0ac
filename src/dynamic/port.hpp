// A port is a pair of listening sockets. Its name is
//
//   shoal://MACHINE/ID/SECRET[/TCP PORT/ADDRESS,...]
//
// A caller on the same machine uses the abstract Unix socket, and both ends check the other's user id. One on
// another host tries all addresses at once, and must send the secret first. Nothing here blocks, and no name
// is ever looked up.
#pragma once

#include <deque>

#include "job/job.hpp"
#include "job/system.hpp"

namespace shoal::dynamic {

class Port {
 public:
  static Result<std::shared_ptr<Port>> open(bool to_other_hosts);

  const std::string& name() const { return name_; }
  // A caller that may connect, if one is waiting. It may have given up since.
  Result<job::Descriptor> next_caller();
  std::vector<int> sockets() const;

  // Other threads may still hold the port, and forked processes its sockets.
  void close();
  bool closed() const { return !local_; }

 private:
  Error listen_to_other_hosts();

  std::string name_;
  job::Secret secret_{};
  job::Descriptor local_;
  job::Descriptor remote_;
  std::deque<job::Descriptor> unproven_;  // from other hosts, the oldest first
};

// An attempt to reach a port.
class Call {
 public:
  static Result<Call> dial(std::string_view port_name);

  // The connection, once the port's owner has taken it and spoken. Fails when there is no hope left.
  Result<job::Descriptor> answer();
  std::vector<int> sockets() const;

 private:
  struct Attempt {
    job::Descriptor socket;
    bool owes_secret;
  };

  job::Secret secret_{};
  std::vector<Attempt> attempts_;
};

}  // namespace shoal::dynamic
