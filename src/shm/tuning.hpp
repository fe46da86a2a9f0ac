// Every size at which a protocol changes, and how long a rank waits before it sleeps. Tests shrink them to
// reach each boundary with little data. Sizes in the first three groups are powers of two.
#pragma once

#include "base/types.hpp"
#include "shm/host.hpp"

namespace shoal::shm {

struct Tuning {
  static constexpr Bytes kNoneEager = -1;  // as `eager_bytes`, has every message announced
  static constexpr int kMostShuttles = 8;

  // Point-to-point. These are the sender's choice; receivers follow what they are sent.
  Bytes ring_bytes;    // the packets from one rank to another
  Bytes eager_bytes;   // the largest message inside a packet; one of twice that may lie whole in a shuttle
  Bytes pipe_bytes;    // the largest pipe; a longer message goes round it
  Bytes piece_bytes;   // the most that is copied before the other side is told
  Bytes peer_budget;   // pipes lent to one peer
  Bytes rank_budget;   // pipes lent to all peers
  Bytes held_budget;   // messages kept in private memory until their receive is posted
  Bytes absorb_bytes;  // the largest standard send that is relieved without a receive; at most pipe_bytes
  int shuttles;        // that a rank may make; see p2p/pipe.cpp

  // With far peers. These too are one side's choice.
  Bytes far_packet;  // the most data in one packet; at most net::kLargestBody
  Bytes far_window;  // packets to one peer that it has not acted on
  Bytes far_bulk;    // more than this goes in bulk, if both sides can
  Bytes far_block;   // the most in one bulk transfer

  // Mostly for collectives. These must be equal on all ranks of a node.
  Bytes shuttle_bytes;  // the most that a shuttle holds
  Bytes round_bytes;    // the most that a rank posts in one round; one of a pair posts twice that
  Bytes board_budget;   // posted data that peers have not yet read
  Bytes direct_bytes;   // a reduction that reads less than this in all is not split among the ranks
  Bytes far_bytes;      // the piece in which a collective crosses to other nodes; equal in all processes

  // Local.
  Bytes stream_bytes;     // destinations larger than this are written past the caches
  bool crowded;           // ranks outnumber CPUs
  int spins;              // polls before the first yield
  Nanoseconds patience;   // time spent yielding before the first sleep
  Nanoseconds long_wait;  // time in vain before a rank says what it waits for

  static Tuning for_host(const Host& host);
};

}  // namespace shoal::shm
