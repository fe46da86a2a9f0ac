// The network between simulated ranks. What is sent stays in flight until the scheduler delivers it. The seed
// decides whether packets overtake each other, whether there are bulk transfers, and how often a send is
// refused or finishes late.
#pragma once

#include <deque>
#include <functional>
#include <random>
#include <vector>

#include "net/transport.hpp"

namespace shoal::sim {

// What one rank has asked of the network and of its job.
struct Traffic {
  Count lookups = 0;  // of addresses
  Count connections = 0;
  Count packets = 0;
  Bytes bytes = 0;  // in the bodies of packets
  Bytes bulk_bytes = 0;
  Count steps = 0;  // the longest chain of packets, each sent after the last had come, that has reached it
};

// May change a packet, head and body, as it leaves.
using Tamperer = std::function<void(std::vector<std::byte>& packet)>;

class Network {
 public:
  Network(std::uint64_t seed, bool reports_ends);

  // `alarm` is raised whenever the transport gains something to do.
  std::unique_ptr<net::Transport> open(net::Listener& listener, Traffic& traffic, const Tamperer& tamperer,
                                       std::function<void()> alarm);

  // Lets some of what is in flight arrive: with `idle`, at least one thing.
  void deliver(bool idle);
  bool empty() const { return in_flight_.empty(); }

 private:
  class Port;
  struct Event {
    int to;
    std::function<void(Port&)> run;
    int after = -1;  // a port whose packets must all have arrived first
    int from = -1;   // the port whose packet this is
  };

  std::mt19937_64 random_;
  const bool reports_ends_;
  const bool ordered_;
  const bool bulk_;
  const unsigned mishaps_;    // one send in so many is refused, and one finishes late
  std::vector<Port*> ports_;  // null once closed
  std::vector<int> packets_;  // in flight, by sending port
  std::deque<Event> in_flight_;
};

}  // namespace shoal::sim
