// One collective call, as the program made it. The same description serves the blocking, nonblocking and
// persistent forms, plain and `_c`.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "datatype/buffer.hpp"
#include "datatype/op.hpp"

namespace shoal::gpu {
struct Cue;
}

namespace shoal::coll {

// clang-format off
enum class Kind : std::uint8_t {
  barrier, bcast, gather, gatherv, scatter, scatterv, allgather, allgatherv, alltoall, alltoallv, alltoallw,
  reduce, allreduce, reduce_scatter, reduce_scatter_block, scan, exscan,
  neighbor_allgather, neighbor_allgatherv, neighbor_alltoall, neighbor_alltoallv, neighbor_alltoallw,
  charter,  // Shoal's own; see announcement()
};
// clang-format on

std::string_view name(Kind kind);  // "MPI_Allreduce"

// The send or the receive arguments of a call. Only those that the call has are set, and only those that
// are significant on this rank are ever read.
struct Side {
  const void* base = nullptr;
  Count count = 0;  // of every block, unless `counts` is set
  Datatype* type = nullptr;
  Numbers counts;
  Numbers displacements;             // in extents of `type`, or in bytes if `types` is set
  Datatype* const* types = nullptr;  // the `w` forms
  bool in_place = false;             // MPI_IN_PLACE was given for the buffer

  Count count_at(int i) const { return counts ? counts[i] : count; }
  Datatype* type_at(int i) const { return types ? types[i] : type; }

  Buffer whole() const { return Buffer::of(base, count, type); }
  Buffer block(int i) const {
    const Count elements = count_at(i);
    if (elements == 0) return {};
    const Bytes offset = types ? displacements[i] : (counts ? displacements[i] : i * count) * type->extent();
    return Buffer::of(reinterpret_cast<const void*>(reinterpret_cast<std::uintptr_t>(base) + offset),
                      elements, type_at(i));
  }
};

// The edges of a topology at this rank, as ranks of the communicator or kProcNull.
struct Neighbors {
  std::vector<int> sources;
  std::vector<int> destinations;
  bool cartesian = false;  // edges come in pairs, down then up, for each dimension
};

// MPI_Bcast has its buffer in `send`. A reduction has its datatype in both sides' `type`, and its count or
// counts in `receive`; `send.count` is not read.
struct Call {
  Kind kind;
  Side send;
  Side receive;
  int root = 0;  // on an intercommunicator, kRoot, kProcNull or a rank of the remote group
  Op* op = nullptr;
  const Neighbors* neighbors = nullptr;  // must live as long as the request's owner
  bool stream_ordered = false;           // as in Request
  gpu::Cue* cue = nullptr;               // likewise
};

}  // namespace shoal::coll
