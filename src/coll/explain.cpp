// What a team tells diagnosis of its collectives.
#include "coll/operation.hpp"
#include "coll/placement.hpp"
#include "coll/roles.hpp"

namespace shoal::coll {
namespace {

constexpr int kHistoryBits = 32;

// Whether no member can finish it before all have begun it, whatever the algorithm.
bool synchronises(Kind kind) {
  return kind == Kind::barrier || kind == Kind::allreduce || kind == Kind::allgather ||
         kind == Kind::alltoall || kind == Kind::reduce_scatter_block;
}

}  // namespace

const Call* Team::running_call() const { return queue_.empty() ? nullptr : &queue_.front()->call; }

diagnosis::Need Team::need() const {
  const Call* call = running_call();
  if (!call || running_ || wait.awaited == p2p::kClock || (placement && placement->foreign)) return {};
  diagnosis::Need need{
      .comm = id(), .every_member = !inter() && synchronises(call->kind), .sequence = sequence_};
  if (wait.awaited >= 0) need.each = {wait.awaited};
  if (wait.awaited == shm::kNobody) {
    need.each = engine.witness.silent_senders(context);
    const bool gathers = call->kind == Kind::gather || call->kind == Kind::gatherv;
    if (gathers && !inter() && !placement && call->root != me) need.each.push_back(rank_of(call->root));
  }
  need.any_member = need.each.empty();
  return need;
}

void Team::explain(diagnosis::Stall& stall) {
  if (!silent) stall.background.insert(need());
}

void Team::explain(diagnosis::Wait& into, const Operation& operation) const {
  if (!operation.hook.linked()) return static_cast<void>(into.needs.emplace());
  into.add(need(), {.kind = diagnosis::Item::Kind::collective,
                    .comm = id(),
                    .sequence = operation.number,
                    .name = std::string(name(operation.call.kind))});
}

// An error that all members share, or that is no disagreement, leaves nothing to compare.
void Team::note_failure(const Error& error) {
  using enum ErrorClass;
  const ErrorClass kind = error.kind();
  if (kind != not_same && kind != root && kind != op && kind != type && kind != count && kind != truncate)
    return;
  engine.witness.journal.page().dispute = {id(), sequence_};
  disputed_ = placement != nullptr;  // across nodes, not all may learn of it
  // The members that have learnt of a disagreement start afresh.
  if (kind == not_same) history_ = 0;
}

std::optional<std::uint64_t> Team::ending() const {
  if (!diagnosis::kEnabled || !queue_.empty() || disputed_ || revoked_) return std::nullopt;
  return (sequence_ + 1) << kHistoryBits | history_;
}

Error Team::sign_off() {
  const auto own = ending();
  if (size == 1 || !own || !board.attached()) return {};
  std::uint64_t first = 0;
  if (board.header().ending.compare_exchange_strong(first, *own, std::memory_order_relaxed)) return {};
  return check_ending(first);
}

Error Team::check_ending(std::uint64_t other) {
  const std::uint64_t own = ending().value_or(other);
  if (own == other) return {};
  disputed_ = placement != nullptr;
  engine.witness.journal.page().dispute = {id(), sequence_};
  const auto lead = static_cast<std::int32_t>((other >> kHistoryBits) - (own >> kHistoryBits));
  if (lead == 0)
    return fail(ErrorClass::not_same,
                "the ranks gave different kinds or roots in one of their {} collectives", sequence_);
  return fail(ErrorClass::not_same, "this rank has made {} collective calls, and another {}", sequence_,
              sequence_ + lead);
}

}  // namespace shoal::coll
