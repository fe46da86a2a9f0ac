// Messages from GPU memory to GPU memory, each moved by one side in one copy. Data that is not contiguous, or
// that peers cannot open, the sender first packs into a relay.
//
// The receiver decides. It pulls the data, unless the two share a GPU that the sender used last; then it asks
// the sender to push, and pulls after all if the sender does not come back to MPI in time. A word of shared
// memory settles who copies, and whoever does tells the other when it is done. Copies that are ready together
// share a launch.
#pragma once

#include <vector>

#include "gpu/gpus.hpp"
#include "p2p/activity.hpp"
#include "p2p/transfer.hpp"

namespace shoal::p2p {

// The right to copy one message. The sender stores `serial` once its data is ready, or `serial` + 1 if it
// never will be, and whoever takes the right changes it to 0. Serials are even and never repeat, so the word
// can serve the next message while the receiver still looks at it. It publishes nothing in host memory.
struct Claim {
  shm::Offset word = 0;
  std::uint64_t serial = 0;
};

// What the copier knows of a started send or receive.
struct Passage {
  Transfer& transfer;
  gpu::Region region;
  gpu::Fence fence;
  Claim claim;
  gpu::Shared own;  // nothing, for a receive that cannot be pushed to
  gpu::Relays::Lease relay;
  bool ready = false;  // a send whose claim has been offered
  gpu::Shared remote;
  Error failure;  // of a receive's fence
  Token partner = 0;
  Bytes bytes = 0;
  bool asked = false;             // the receiver has asked for a push
  gpu::Clock::time_point linger;  // until then it waits for other receives to share its launch
  gpu::Clock::time_point deadline;
  gpu::Ticket ticket = 0;  // of its packing, and then of its copy
  Hook<Passage> hook;
};

class DeviceCopier final : public Activity {
 public:
  DeviceCopier(Engine& engine, gpu::Gpus& gpus) : engine_(engine), gpus_(gpus) {}

  // As in Device. A transfer that can only be staged gets no passage.
  void begin(Transfer& transfer);
  void end(Transfer& transfer);
  Bytes describe(const Passage& send, std::span<std::byte, kLargestNote> note) const;
  void accept(Passage& receive, std::span<const std::byte> note);
  void handle(std::span<const std::byte> packet);

  bool advance() override;
  bool sending() const { return sends_ > 0; }
  bool follows_program();  // a transfer waits for the program's work on the GPU

 private:
  int awaited() const override { return kClock; }

  std::atomic<std::uint64_t>& word(const Claim& claim) const;
  Claim make_claim();
  bool take(const Claim& claim) const;

  void watch(Passage& passage);
  bool make_ready(Passage& send);
  bool advance_send(Passage& send);
  bool advance_receive(Passage& receive);
  void add_to_batch(Passage& passage, gpu::Address to, gpu::Address from);
  void launch_batch();
  void fly(Passage& passage, Result<gpu::Ticket>& ticket);
  bool land_copies();
  void conclude(Passage& passage, Error error);

  Engine& engine_;
  gpu::Gpus& gpus_;
  List<Passage> waiting_;
  List<Passage> batch_;  // all at one site
  std::vector<gpu::Copy> copies_;
  List<Passage> flying_;
  std::vector<shm::Offset> spare_words_;
  std::uint64_t serial_ = 0;
  int sends_ = 0;      // with a passage
  int unmatched_ = 0;  // receives with one
};

}  // namespace shoal::p2p
