// Collective calls. Their entry points fill a coll::Call, and the core checks what is significant in it.
#pragma once

#include <vector>

#include "comm/collectives.hpp"
#include "comm/topology.hpp"
#include "entry.hpp"

namespace shoal::bindings::glue {

inline void set_address(coll::Side& side, const void* address) {
  side.base = address;
  side.in_place = is_sentinel(address, kNative.in_place);
}

// The arrays of datatypes of the `w` forms, which it lends to the call.
class BlockTypes {
 public:
  [[gnu::noinline]] BlockTypes(coll::Call& call, const Communicator& comm, const void* sendtypes,
                               const void* recvtypes) {
    if (call.kind == coll::Kind::alltoallw) {
      convert(call.send, sendtypes, comm.peer_count(), send_);
      convert(call.receive, recvtypes, comm.peer_count(), receive_);
    } else if (comm.topology) {
      convert(call.send, sendtypes, comm.topology->neighbors.destinations.size(), send_);
      convert(call.receive, recvtypes, comm.topology->neighbors.sources.size(), receive_);
    }
  }

 private:
  static void convert(coll::Side& side, const void* array, std::size_t blocks,
                      std::vector<Datatype*>& types) {
    if (!array || !side.counts || side.in_place) return;
    types.resize(blocks);
    for (Count i = 0; i < std::ssize(types); ++i)
      if (side.counts[i] != 0) types[i] = find<HandleKind::datatype>(load_handle(array, i));
    side.types = types.data();
  }

  std::vector<Datatype*> send_;
  std::vector<Datatype*> receive_;
};

[[gnu::always_inline]] inline Error hot_collective(Communicator& comm, coll::Call& call) {
  return run_collective(comm, call);
}

[[gnu::noinline]] inline Error collective(Communicator& comm, coll::Call& call) {
  return run_collective(comm, call);
}

inline Error start_collective(Communicator& comm, coll::Call& call, Ref<Request>& request) {
  return assign(request, shoal::start_collective(comm, call));
}

inline Error prepare_collective(Communicator& comm, coll::Call& call, Ref<Request>& request) {
  return assign(request, shoal::prepare_collective(comm, call));
}

}  // namespace shoal::bindings::glue
