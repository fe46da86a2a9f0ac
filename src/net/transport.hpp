// The way to processes that share no memory with this one. A transport delivers every packet once, though
// perhaps out of order, or else says that its link is broken. No call waits for a peer. Any thread may call,
// one at a time, and the listener hears of packets and ends only within progress().
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <string>

#include "base/error.hpp"
#include "base/types.hpp"

namespace shoal::net {

// A packet is a head of a fixed size, and a body. With a library's own header, the largest fills two of the
// units in which Linux passes TCP data down.
inline constexpr Bytes kHeadBytes = 80;
inline constexpr Bytes kLargestBody = 127 * kKiB;
using Head = std::span<const std::byte, kHeadBytes>;
using Body = std::span<const std::byte>;

// The way to one peer.
struct Route {
  int peer = 0;  // the caller's name for it
  std::uint64_t handle = 0;
};

// Something that a transport has begun. It and the memory that it uses stay where they are until it ends.
struct Operation {
  std::array<void*, 12> scratch;  // the transport's
  int peer = 0;
};

// Contiguous memory, which bulk transfers read and write in place.
inline constexpr Bytes kLargestBlock = 1024 * kMiB;
struct Block {
  std::byte* data;
  Bytes bytes;
  bool on_gpu;
};

enum class Start {
  refused,  // nothing has happened; try again after progress()
  done,
  begun,
};

// What a thread with nothing to do may do, in rising order of wakefulness.
enum class Sleep {
  deeply,   // the descriptor will become readable when progress() has work
  lightly,  // it may not
  not_yet,  // progress() has work
};

class Listener {
 public:
  // The bytes last until it returns. They are whatever somebody sent.
  virtual void arrived(Head head, Body body) = 0;
  // `bytes` is what a bulk receive got, or -1 for any operation that failed.
  virtual void ended(Operation& operation, Bytes bytes) = 0;
  // May be called from within any call. The peer's route must not be used again.
  virtual void broken(int peer, std::string_view cause) = 0;
  // Somebody, who may be awaited, cannot be heard.
  virtual void deafened(const Error& cause) = 0;

 protected:
  ~Listener() = default;
};

class Transport {
 public:
  virtual ~Transport() = default;

  std::string name;  // equal for transports that understand each other
  std::string address;
  int descriptor = -1;       // if it has one
  bool reports_ends = true;  // of peers; if not, it may just refuse to send to them
  bool keeps_order = false;  // so that a gap shows that packets were lost with a connection
  // Which memory is best moved in bulk. Over TCP none of the host's is: packets need no second handshake, and
  // are read while they are still in the cache.
  bool takes_host_memory = false;
  bool takes_gpu_memory = false;

  virtual bool reaches(std::string_view /*address*/) const { return true; }
  virtual Result<Route> connect(int peer, std::string_view address) = 0;

  // Without an operation, the packet is sent at once or refused.
  virtual Start send(Route route, Head head, Body body, Operation* operation) = 0;

  // A block is sent only after its receiver has begun to receive under the same tag.
  virtual Start send_bulk(Route /*route*/, std::uint32_t /*tag*/, Block /*block*/, Operation& /*operation*/) {
    return Start::refused;
  }
  virtual Start receive_bulk(std::uint32_t /*tag*/, Block /*block*/, Operation& /*operation*/) {
    return Start::refused;
  }
  // Has a bulk receive end even if nothing is sent.
  virtual void abandon(Operation& /*operation*/) {}

  // Says whether anything happened.
  virtual bool progress() = 0;
  virtual Sleep prepare_to_sleep() = 0;
};

enum class Reach { machine, network };

using Opened = Result<std::unique_ptr<Transport>>;

// For the processes of this user on this machine.
Opened open_unix(Listener& listener);
// The library that SHOAL_NET names, or else the best one for this machine.
Opened open_network(Listener& listener);

}  // namespace shoal::net
