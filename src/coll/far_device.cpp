// Collectives on a team that spans nodes, in which this rank has GPU buffers. What crosses the network is the
// same as with host buffers, so the nodes need not agree. Blocks that are messages of their own go from GPU
// memory as any message does, and an allreduce folds and spreads on the node's GPUs. The rest is staged.
#include "coll/algorithms.hpp"
#include "coll/device.hpp"
#include "coll/device_buffers.hpp"
#include "coll/far.hpp"
#include "coll/tree.hpp"
#include "gpu/gpus.hpp"

namespace shoal::coll {
namespace {

// A collective has two numbers among those of the node's team.
std::uint64_t first_step(const Team& team) { return 2 * team.sequence() - 1; }
std::uint64_t last_step(const Team& team) { return 2 * team.sequence(); }

// Runs a call among the members on this node. Whenever their team waits, the whole team does.
Task run_near(Team& team, std::uint64_t step, const Call& call, bool* declined) {
  if (!team.device) team.device = make_ref<Team>(&team);
  Team& near = static_cast<Team&>(*team.device);
  near.begin_step(step);
  Task task = run_on_device(near, call, declined);
  for (task.begin(); !task.done(); near.wait.coroutine.resume()) {
    co_await until(team, near.wait.awaited, [&] {
      const bool ready = near.wait.ready(near.wait.condition);
      team.wait.awaited = near.wait.awaited;
      return ready;
    });
  }
  co_return task.await_resume();
}

// If all on the node have GPU buffers, only the head's result passes through host memory.
Task allreduce_on_device(Team& team, const Call& call) {
  Call step = call;
  step.kind = Kind::reduce;
  step.root = 0;
  bool declined = false;
  Error folding = co_await run_near(team, first_step(team), step, &declined);
  if (declined) {
    stay_off_device(team);
    co_return co_await run_staged(team, call);
  }

  const Tree tree(team, kNoMember);
  Courier verdict(team, signature_of(team, call));
  if (tree.leads()) {
    step = call;
    step.send.in_place = true;
    team.node_folded = true;
    verdict.note(co_await run_staged(team, step));
    team.node_folded = false;
  }
  Body nothing;
  SHOAL_CO_TRY(co_await spread_near(verdict, tree, nothing));
  verdict.clear();
  SHOAL_CO_TRY(verdict.result());

  step = {.kind = Kind::bcast, .send = call.receive, .stream_ordered = call.stream_ordered};
  SHOAL_CO_TRY(co_await run_near(team, last_step(team), step, nullptr));
  co_return folding;
}

// Staging blocks until the default stream is idle, which the start of a nonblocking call must not. A failure
// here is met again, and reported, when the data is copied.
Task follow_default_stream(Team& team, const Call& call) {
  p2p::Device& device = team.engine.device;
  Ref<gpu::Site> site;
  any_buffer(team, call, [&](const Side& /*side*/, const Buffer& buffer, bool /*written*/) {
    if (!device.holds(buffer)) return false;
    if (auto region = device.gpus().locate(buffer); region.ok()) site = region->site;
    return true;
  });
  if (!site || call.stream_ordered) co_return Error();
  auto fence = site->context->fence(gpu::Ask::now);
  if (fence.ok()) co_await until(team, p2p::kClock, [&] { return site->poll(*fence) || fence->empty(); });
  co_return Error();
}

Task choose_way(Team& team, const Call& call) {
  // A message would follow the default stream, and not the call's own.
  if (call.stream_ordered || is_reduction(call.kind) || call.kind == Kind::bcast || swaps_in_place(call))
    return run_staged(team, call);
  if (travels_directly(team, call)) return exchange_on_device(team, call);
  return is_allgather(call.kind) ? run_staged(team, call) : move_far(team, call);
}

Task run_alone(Team& team, const Call& call) {
  stay_off_device(team);
  SHOAL_CO_TRY(co_await follow_default_stream(team, call));
  co_return co_await choose_way(team, call);
}

}  // namespace

void stay_off_device(Team& team) { stay_on_host(team, team.board.seat, last_step(team)); }

Task run_far_on_device(Team& team, const Call& call) {
  const Placement& placement = *team.placement;
  if (call.kind == Kind::allreduce && !team.inter() && placement.seats(placement.home) > 1 &&
      call.receive.count > 0 && !needs_wide_partials(*call.op, *call.receive.type))
    return allreduce_on_device(team, call);
  return run_alone(team, call);
}

}  // namespace shoal::coll
