#include "coll/algorithms.hpp"

#include "coll/device.hpp"
#include "coll/roles.hpp"
#include "datatype/reducer.hpp"

namespace shoal::coll {
namespace {

Task reduction(Team& team, const Call& call) {
  if (team.inter() || team.size == 1) return reduce_directly(team, call);
  const shm::Node& node = team.engine.node;
  const bool scatters = call.kind == Kind::reduce_scatter || call.kind == Kind::reduce_scatter_block;
  const Count count = total_count(call.receive, scatters ? team.size : 1);
  const Bytes total = count == 0 ? 0 : count * call.receive.type->size();
  // Two ranks read each other's whole input either way, so slices save them little.
  if (team.size == 2 && !scatters && (total <= node.tuning.round_bytes || call.kind != Kind::allreduce))
    return reduce_directly(team, call);
  if (total <= node.tuning.direct_bytes && total * team.size <= node.tuning.direct_bytes)
    return reduce_directly(team, call);
  if (call.kind == Kind::scan || call.kind == Kind::exscan)
    // A chain would round the partial sums of halves.
    return is_half(call.receive.type->element()) ? reduce_directly(team, call) : scan_in_chain(team, call);
  // Slices cost a second copy, which pays only if they spread the folding over more CPUs than the root's.
  if (call.kind == Kind::reduce && node.host.cpus <= 2) return reduce_directly(team, call);
  if (Reducer(*call.op, *call.receive.type).unit() > node.tuning.round_bytes / team.size)
    return reduce_directly(team, call);
  return reduce_in_slices(team, call);
}

}  // namespace

Task run_on_host(Team& team, const Call& call) {
  stay_on_host(team);
  if (is_reduction(call.kind)) return reduction(team, call);
  switch (call.kind) {
    case Kind::barrier:
      return barrier(team, call);
    case Kind::charter:
      return announce(team, call);
    case Kind::bcast:
      return broadcast(team, call);
    case Kind::allgather:
    case Kind::allgatherv:
      return allgather(team, call);
    case Kind::alltoall:
    case Kind::alltoallv:
    case Kind::alltoallw:
      return call.send.in_place ? exchange_in_place(team, call) : exchange(team, call);
    default:
      return exchange(team, call);
  }
}

}  // namespace shoal::coll
