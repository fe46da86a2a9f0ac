// Collective calls on a communicator. The bindings fill the Call without judging it: a datatype or op that is
// not valid arrives as null, and so does a missing array. Exactly what is significant on this rank is
// checked.
#pragma once

#include "coll/collectives.hpp"
#include "comm/communicator.hpp"
#include "comm/equality.hpp"
#include "datatype/reducer.hpp"

namespace shoal {
namespace detail {

// Up to this many elements of up to this many bytes cannot overflow.
inline constexpr Count kSurelySmall = Count{1} << 31;

// Or of this many, in a block for each rank.
inline constexpr Bytes kSmallElement = 256;

inline bool plainly_valid(const coll::Side& side, Bytes most = kSurelySmall) {
  return side.base && !side.in_place && static_cast<std::uint64_t>(side.count) < kSurelySmall && side.type &&
         side.type->committed() && side.type->size() < most;
}

// Whether there are that many ints, and none is negative.
inline bool plain_ints(const Numbers& numbers, int size) {
  if (!numbers || !numbers.narrow()) return false;
  Count signs = 0;
  for (int i = 0; i < size; ++i) signs |= numbers[i];
  return signs >= 0;
}

inline bool plain_blocks(const coll::Side& side, int blocks) {
  return plainly_valid(side, kSmallElement) &&
         static_cast<std::uint64_t>(side.type->extent()) < kSurelySmall && plain_ints(side.counts, blocks) &&
         plain_ints(side.displacements, blocks);
}

[[gnu::always_inline]] inline bool plainly_reduces(const Communicator& comm, const coll::Call& call,
                                                   Bytes most = kSurelySmall) {
  return plainly_valid(call.receive, most) && call.op && call.op->kernel(call.receive.type->element()) &&
         (call.send.in_place ? !comm.inter() : call.send.base && call.send.base != call.receive.base);
}

// True for the usual arguments of the calls whose latency matters most. False proves nothing.
[[gnu::always_inline]] inline bool plainly_valid(const Communicator& comm, const coll::Call& call) {
  switch (call.kind) {
    case coll::Kind::barrier:
      return true;
    case coll::Kind::bcast:
      return static_cast<unsigned>(call.root) < static_cast<unsigned>(comm.peer_count()) &&
             plainly_valid(call.send);
    case coll::Kind::gather:
    case coll::Kind::scatter:
      if (comm.inter() || static_cast<unsigned>(call.root) >= static_cast<unsigned>(comm.size()))
        return false;
      if (call.root != comm.rank())
        return plainly_valid(call.kind == coll::Kind::gather ? call.send : call.receive);
      [[fallthrough]];
    case coll::Kind::allgather:
    case coll::Kind::alltoall:
      return plainly_valid(call.send, kSmallElement) && plainly_valid(call.receive, kSmallElement);
    case coll::Kind::alltoallv:
      return plain_blocks(call.send, comm.peer_count()) && plain_blocks(call.receive, comm.peer_count());
    case coll::Kind::reduce_scatter:
      if (!plain_ints(call.receive.counts, comm.size())) return false;
      [[fallthrough]];
    case coll::Kind::reduce_scatter_block:
      return plainly_reduces(comm, call, kSmallElement);
    case coll::Kind::scan:
    case coll::Kind::exscan:
      return !comm.inter() && plainly_reduces(comm, call);
    case coll::Kind::reduce:
      if (static_cast<unsigned>(call.root) >= static_cast<unsigned>(comm.peer_count())) return false;
      if (call.send.in_place && call.root != comm.rank()) return false;
      [[fallthrough]];
    case coll::Kind::allreduce:
      return plainly_reduces(comm, call);
    default:
      return false;
  }
}

Error check_thoroughly(const Communicator& comm, coll::Call& call);

}  // namespace detail

// Also sets `call.neighbors`.
[[gnu::always_inline]] inline Error check_collective(const Communicator& comm, coll::Call& call) {
  SHOAL_TRY(comm.check_established());
  if (detail::plainly_valid(comm, call)) [[likely]]
    return {};
  return detail::check_thoroughly(comm, call);
}

[[gnu::always_inline]] inline Error run_collective(Communicator& comm, coll::Call& call) {
  if (Error error = check_collective(comm, call)) [[unlikely]]
    return compare_instead(comm, call, std::move(error));
  const Ref<Communicator> alive(&comm);  // another thread may free it during the wait
  return coll::run(comm.team(), call);
}

// The nonblocking and the persistent form. The request's owner is the communicator.
inline Result<Ref<Request>> start_collective(Communicator& comm, coll::Call& call) {
  SHOAL_TRY(check_collective(comm, call));
  Ref<Request> request = coll::start(comm.team(), call);
  request->owner = &comm;
  return request;
}
Result<Ref<Request>> prepare_collective(Communicator& comm, coll::Call& call);

}  // namespace shoal
