// What far peers send each other. A message begins with one of two packets:
//
//   eager   the body is the data; a `batch` holds several
//   offer   the body is the start of the data, if there is one; once matched, the receiver says what more it
//           `want`s, and gets that in `data` packets or, if both have contiguous memory, in bulk
//
// Nothing here is an address, and nothing is believed before it has been checked.
#pragma once

#include "datatype/type_mark.hpp"
#include "net/transport.hpp"
#include "p2p/envelope.hpp"

namespace shoal::p2p {

// Names a send or receive under way, in its own process. Never 0.
using FlightId = std::uint32_t;

// A place in the packets from one process to another. Each takes up its body's size and a little. It wraps.
using Position = std::uint32_t;

struct FarPacket {
  enum class Kind : std::uint16_t {
    eager,      // envelope, mark
    batch,      // `bytes` is the number of eager messages in the body
    offer,      // envelope, mark, bytes, send
    want,       // send, receive, offset, bytes
    data,       // receive, offset
    recall,     // `offset` is the serial of a message: withdraw it unless it is matched
    withdrawn,  // this or the next answers each recall, in order
    kept,
    hello,    // the first to another job; `offset` is the sender's node, and the body its address
    ask,      // for a receipt and nothing else
    goodbye,  // the sender may end now
    receipt,  // has no position of its own
  };
  enum Flag : std::uint16_t {
    kAsks = 1,         // for a receipt
    kFull = 2,         // the sender holds all the unmatched data that it will take
    kSynchronous = 4,  // of an offer
    kBulk = 8,         // an offer allows it; a want demands it
    kLast = 16,        // of a want
    kSpoilt = 32,      // of data that a GPU failed to give: the body is a Cause, in place of all the rest
    kProbe = 64,       // of an ask, which nothing before it needs its sender to arrive
  };
  static constexpr Bytes kOverhead = 256;  // about what an unmatched message costs its receiver

  Kind kind;
  std::uint16_t flags;
  Position position;
  Position consumed;  // how far the sender has acted on the receiver's packets
  int rank;           // with `job`, the sender's name
  std::uint64_t job;
  std::uint64_t key;  // from the receiver's address

  Envelope envelope;
  Bytes bytes;
  Bytes offset;
  FlightId send;
  FlightId receive;
  TypeMark mark;
  std::uint32_t unused;

  bool has(Flag flag) const { return flags & flag; }
  void set(Flag flag, bool on = true) { flags = static_cast<std::uint16_t>(on ? flags | flag : flags); }
  net::Head head() const { return std::as_bytes(std::span<const FarPacket, 1>(this, 1)); }
};
static_assert(sizeof(FarPacket) == net::kHeadBytes);

}  // namespace shoal::p2p
