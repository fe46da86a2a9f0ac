// On RDMA hardware a network library pins the buffers that it is shown, and remembers them by address until
// it sees its own process give the pages up. It cannot see another process take shared pages away, and would
// then send from the old ones.
#pragma once

#include <sys/mman.h>
#include <unistd.h>

#include "base/types.hpp"

namespace shoal::net {

// For part of a shared mapping, whose contents stay as they are.
inline void drop_registrations(std::byte* shared, Bytes bytes) {
  const Bytes before = reinterpret_cast<Bytes>(shared) % getpagesize();
  madvise(shared - before, before + bytes, MADV_DONTNEED);
}

}  // namespace shoal::net
