// Partitioned communication. When a send is initialised it tells the receiver, in a message that is matched
// in the order of the two sides' calls, how it is divided and which context it has to itself. From then on
// each of its partitions is an ordinary message in that context, with the partition's number as the tag.
#pragma once

#include "comm/communicator.hpp"

namespace shoal {

// The arguments of either side, checked. `rank` may be kProcNull, but neither it nor `tag` is a wildcard.
struct Partitions {
  const void* address;
  int number;
  Count count;  // in each
  Ref<const Datatype> type;
  int rank;
  int tag;
};

// The requests are persistent and inactive. Neither call waits for the peer.
Ref<Request> psend_init(Communicator& comm, Partitions partitions);
Ref<Request> precv_init(Communicator& comm, Partitions partitions);

// Both fail for a request of another kind.
Error pready(Request& request, int partition);
Result<bool> parrived(Request& request, int partition);

}  // namespace shoal
