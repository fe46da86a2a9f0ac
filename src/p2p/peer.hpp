// What a rank keeps for another that it has talked to.
#pragma once

#include <deque>
#include <unordered_map>
#include <vector>

#include "p2p/transfer.hpp"
#include "shm/ring.hpp"

namespace shoal::p2p {

struct Link;

struct Peer {
  // Waits for room in the ring: the first packet of `send`, or else a finished packet. A cancelled send
  // leaves an entry with neither.
  struct Queued {
    Transfer* send;
    Packet kind;
    std::vector<std::byte> body;
    Transfer* receive = nullptr;  // is not complete until that finished packet has left
  };

  // A pipe that the peer has not drained yet.
  struct Loan {
    Pipe* pipe;
    Bytes capacity;
    Bytes length;
    bool matched;
  };

  explicit Peer(int rank) : rank(rank) {}

  const int rank;
  bool absorbing = false;   // its sends have been getting ahead of this rank's receives
  bool sends_long = false;  // so a shuttle is likely to come back
  std::int8_t shuttles_made = 0;
  std::int8_t shuttles_held = 0;
  shm::RingWriter out;
  shm::RingReader in;
  Hook<Peer> hook;  // linked while `queued`, `cleared` or `recalls` holds anything
  std::deque<Queued> queued;
  List<Transfer> cleared;  // matched sends that wait for a pipe
  std::deque<Loan> loans;
  // Two accounts, because unmatched pipes may never drain and must not hold up matched ones.
  Bytes lent_unmatched = 0;
  Bytes lent_matched = 0;
  // Those of the pair that this rank holds; the last was drained last.
  std::array<shm::Offset, shm::Tuning::kMostShuttles> shuttles;
  std::deque<Ref<Request>> recalls;  // that it has yet to answer
  // Its messages that no receive has matched. A recall moves them from the list into the table.
  List<Message> unmatched;
  std::unordered_map<Serial, Message*> by_serial;
  Link* link = nullptr;  // of a far peer, whose rings are never opened
};

}  // namespace shoal::p2p
