#include "comm/ending.hpp"

#include "coll/collectives.hpp"
#include "coll/placement.hpp"
#include "comm/process.hpp"

namespace shoal {

// Those of a session may outlive MPI_Finalize, and other jobs keep other ledgers.
void Ledger::enter(const Communicator& comm) {
  if (!comm.roster.placement || comm.roster.session || comm.check_established()) return;
  const coll::Team& team = comm.team();
  if (!team.placement || team.placement->foreign) return;
  const auto ending = team.ending();
  if (!ending) return static_cast<void>(++doubts);
  const std::uint64_t entry = coll::scramble(coll::scramble(team.id()) + *ending);
  balance += team.me == 0 ? entry * (1 - team.size) : entry;
}

Ending::Ending(Process& process) : process_(process) {
  const coll::Team& world = process.world().team();
  if (!world.placement) return;
  team_ = make_ref<coll::Team>(process.engine, coll::Charter::ending(), world.members, world.me, 0,
                               world.placement);
  team_->silent = true;
}

Error Ending::compare_worlds() {
  coll::Team& world = process_.world().team();
  const auto own = world.ending();
  Pair extremes = own ? Pair{*own, ~*own} : Pair{};
  SHOAL_TRY(meet(1, extremes, OpKind::max));
  return process_.world().about(world.check_ending(own == extremes[0] ? ~extremes[1] : extremes[0]));
}

Error Ending::balance_ledgers() {
  Ledger ledger = process_.ledger;
  for (const Communicator& comm : process_.communicators)
    if (&comm != &process_.world()) ledger.enter(comm);
  Pair sums{ledger.balance, ledger.doubts};
  SHOAL_TRY(meet(2, sums, OpKind::sum));
  if (sums[0] == 0 || sums[1] > 0) return {};
  return fail(ErrorClass::not_same,
              "the ranks of a communicator that spans nodes did not all make the same collective calls. "
              "'shoal run --strict' stops at the first that differs");
}

Error Ending::meet(int stage, Pair& values, OpKind op) {
  p2p::Engine& engine = process_.engine;
  const auto explain = [](diagnosis::Wait& wait) { wait.finalizing = true; };
  if (team_) {
    Datatype* type = &process_.builtins[Builtin::uint64_t];
    const diagnosis::Record call = engine.witness.journal.latest();
    const Ref<Request> request = coll::start(*team_, {coll::Kind::allreduce,
                                                      {.type = type, .in_place = true},
                                                      {values.data(), 2, type},
                                                      0,
                                                      &process_.op(op)});
    engine.witness.journal.latest() = call;  // the program has called no collective
    engine.wait_until([&] { return request->complete; }, explain);
    return std::move(request->error);
  }
  const int due = stage * process_.size();
  std::atomic<int>& arrived = engine.node.finalizing();
  if (arrived.fetch_add(1) == due - 1)
    for (int other = 0; other < process_.size(); ++other) engine.node.wake(other);
  engine.wait_until([&] { return arrived.load(std::memory_order_acquire) >= due; }, explain);
  return {};
}

}  // namespace shoal
