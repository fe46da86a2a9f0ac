// How messages reach GPU memory. A send from a GPU is an offer with a note that says where the data is; a
// receiver that can use the note takes the transfer over. Every other pairing flows through a pipe as host
// data does, with read() and write() doing the copies.
#pragma once

#include <span>

#include "p2p/transfer.hpp"

namespace shoal::p2p {

class Device {
 public:
  explicit Device(Engine& /*engine*/) {}

  // Whether the buffer is memory that the host must not touch. On the path of every message.
  bool holds(const Buffer& /*buffer*/) { return false; }

  // Buffer::pack and Buffer::unpack for such a buffer. The copy is complete on return.
  Error read(const Buffer&, Bytes /*offset*/, std::byte* /*to*/, Bytes /*length*/) { return {}; }
  Error write(const Buffer&, Bytes /*offset*/, const std::byte* /*from*/, Bytes /*length*/) { return {}; }

  // Writes the note for a send's offer and returns its length, which may be 0. Called again if the ring had
  // no room.
  Bytes describe(Transfer& /*send*/, std::span<std::byte, kLargestNote> /*note*/) { return 0; }

  // A receive has matched an offer with a note; its peer, partner, length and status are set. If this returns
  // true, the layer later calls Engine::finish on both sides, or Engine::clear to use a pipe after all.
  bool accept(Transfer& /*receive*/, std::span<const std::byte> /*note*/) { return false; }

  // A packet that the peer's layer sent with Engine::post.
  void handle(int /*peer*/, std::span<const std::byte> /*packet*/) {}
};

}  // namespace shoal::p2p
