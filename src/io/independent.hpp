// One rank's part in a read or write, and how it does that alone. It waits for no other rank's MPI call.
#pragma once

#include "io/storage.hpp"
#include "io/stream.hpp"
#include "io/view.hpp"

namespace shoal::io {

// With shorter pieces than this, a system call for each costs more than copying them together.
inline constexpr Bytes kShortPiece = 16 * kKiB;

struct Transfer {
  Direction direction;
  Ref<View> view;
  Stream stream;
  bool atomic = false;
  Span positions;
  Bytes done = 0;  // the positions, from the first on, that have surely been moved

  Status status() const { return {.bytes = stream.packed_size(done)}; }
};

// Lets other threads in during its system calls, except in atomic mode.
Error move_alone(const Storage& storage, Transfer& transfer, Lock& lock);

}  // namespace shoal::io
