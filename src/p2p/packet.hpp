// What ranks write to each other's rings. A message begins with one of three packets:
//
//   eager   the data follows the envelope, or else lies whole in a shuttle; see pipe.cpp
//   piped   the data is in a pipe that the sender has begun to fill, and that waits there until matched
//   offer   the sender keeps the data until `clear` says that it is matched, then answers with `pipe`
//
// Offers serve GPU buffers, and any send once its budget of buffering is spent. A synchronous send is never
// eager, and if its pipe holds all of it, it ends with a `clear`.
#pragma once

#include <atomic>

#include "datatype/type_mark.hpp"
#include "p2p/envelope.hpp"
#include "shm/chunks.hpp"

namespace shoal::p2p {

enum class Packet : std::uint16_t {
  eager = 1,  // Envelope, data
  shuttled,   // Shuttled
  piped,      // Announcement
  offer,      // Announcement, and the device layer's note if there is one
  clear,      // Reply; without a receive if no data is wanted
  pipe,       // Reply
  recall,     // Reply: withdraw the message unless it is matched
  withdrawn,  // Reply; this or the next answers each recall, in order
  kept,       // Reply
  device,     // the device layer's own
  far,        // a FarPacket, waiting in a queue
};

// The address of a Transfer in its own process. A near peer only hands it back; a far one never sees it.
using Token = std::uint64_t;

// Names a message among those from one rank to another, without travelling with it. It is where its first
// packet ends in the ring or, between far peers, their count so far.
using Serial = std::int64_t;

// One message's bytes, passing through a circular chunk. The counters lie in the chunk's prefix.
struct Pipe {
  alignas(2 * kCacheLine) std::atomic<Bytes> filled;  // by the sender; publishes the data
  std::atomic<bool> spoilt;  // by the sender, if its GPU failed to give some of the data
  alignas(2 * kCacheLine) std::atomic<Bytes> drained;  // by the receiver; returns the space

  std::byte* data() { return reinterpret_cast<std::byte*>(this + 1); }
};
static_assert(sizeof(Pipe) == shm::Chunks::kPrefix);

struct PipeHandle {
  shm::Offset chunk = 0;
  std::int32_t filled = 0;  // when the packet was written
  std::uint8_t order = 0;   // the logarithm of the capacity
  bool shuttle = false;     // the receiver keeps the chunk

  static PipeHandle of(shm::Offset chunk, Bytes capacity, bool shuttle) {
    return {chunk, 0, static_cast<std::uint8_t>(__builtin_ctzll(capacity)), shuttle};
  }
  Bytes capacity() const { return chunk == 0 ? 0 : Bytes{1} << order; }
};

// A message of up to this many bytes never takes a shuttle.
inline constexpr Bytes kShortMessage = 256;

struct Shuttled {
  Envelope envelope;
  Bytes bytes;
  shm::Offset chunk;
};

struct Announcement {
  Envelope envelope;
  Bytes bytes;
  Token send;  // 0 if the send completes without the receiver
  PipeHandle pipe;
  bool synchronous;
  bool bulk;  // a far sender can give the data in bulk
  TypeMark mark;
};

struct Reply {
  Token send;
  Token receive;
  PipeHandle pipe;
  Serial serial;
};

inline constexpr Bytes kLargestNote = 256;  // of the device layer, in an offer or a packet of its own

}  // namespace shoal::p2p
