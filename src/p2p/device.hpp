// How messages reach GPU memory. A send from a GPU is an offer with a note that says where the data is; a
// receiver that can use the note takes the transfer over. Every other pairing flows through a pipe as host
// data does, with read() and write() doing the copies.
#pragma once

#include <memory>
#include <span>

#include "gpu/census.hpp"
#include "gpu/turns.hpp"
#include "p2p/transfer.hpp"

namespace shoal::gpu {
class Gpus;
}

namespace shoal::p2p {

class DeviceCopier;

class Device {
 public:
  explicit Device(Engine& engine);
  Device(const Device&) = delete;
  ~Device();

  gpu::Locator locator;
  gpu::Census census;
  gpu::Turns turns;
  gpu::Gpus& gpus();  // made on first use

  Error start_helper();
  void take_census();

  void drain_streams();
  // When the last use of MPI ends. A later session starts afresh.
  void finalize();

  // For waits; see gpu/turns.hpp.
  void await_turn();
  void offer_turn();

  // Whether the buffer is memory that the host must not touch. On the path of every message.
  bool holds(const Buffer& buffer) { return locator.holds(buffer); }

  // Buffer::pack and Buffer::unpack for such a buffer. The copy is complete on return.
  Error read(const Buffer& buffer, Bytes offset, std::byte* to, Bytes length, bool stream_ordered = false);
  Error write(const Buffer& buffer, Bytes offset, const std::byte* from, Bytes length,
              bool stream_ordered = false);

  // A transfer with such a buffer is being started, or finished.
  void begin(Transfer& transfer);
  void end(Transfer& transfer);

  // Writes the note for a send's offer and returns its length, which may be 0. Called again if the ring had
  // no room.
  Bytes describe(Transfer& send, std::span<std::byte, kLargestNote> note);

  // A receive has matched an offer with a note; its peer, partner, length and status are set. If this returns
  // true, the layer later calls Engine::finish on both sides, or Engine::clear to use a pipe after all.
  bool accept(Transfer& receive, std::span<const std::byte> note);

  // A packet that the peer's layer sent with Engine::post.
  void handle(int peer, std::span<const std::byte> packet);

 private:
  Engine& engine_;
  std::unique_ptr<gpu::Gpus> gpus_;
  std::unique_ptr<DeviceCopier> copier_;
};

}  // namespace shoal::p2p
