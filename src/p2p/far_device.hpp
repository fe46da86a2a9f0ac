// The GPU's side of a transfer with a far peer. Its memory is touched only after the work that the program
// had put on the default stream, which is waited for without blocking.
#pragma once

#include "gpu/gpus.hpp"
#include "p2p/transfer.hpp"

namespace shoal::p2p {

class FarDevice {
 public:
  // How much is copied to or from the GPU at a time.
  static constexpr Bytes kPiece = gpu::Context::kBounceBytes;

  void begin(Transfer& transfer);
  // Always true for host memory. Failures here and below become the transfer's.
  bool ready(Transfer& transfer) { return fence_.empty() || poll(transfer); }
  // Whether the buffer is one run of ordinary device memory, which a network library may know.
  bool plain() const { return plain_; }

  // At most kPiece bytes, by way of pinned memory.
  void read(Transfer& send, Bytes offset, std::byte* to, Bytes length) const;
  void write(Transfer& receive, Bytes offset, const std::byte* from, Bytes length) const;

 private:
  bool poll(Transfer& transfer);

  Ref<gpu::Site> site_;
  gpu::Fence fence_;
  bool plain_ = false;
};

}  // namespace shoal::p2p
