// The three kinds of synchronisation.
#include <algorithm>

#include "coll/collectives.hpp"
#include "rma/window.hpp"

namespace shoal::rma {
namespace {

// A program may poll a window for what depends on its own messages, or on a rank that needs its CPU.
constexpr unsigned kSettlesPerPoll = 64;

Error still_open(const char* call) {
  return fail(ErrorClass::rma_sync, "the epoch that {} began on this window is still open", call);
}

Error not_open(const char* call) {
  return fail(ErrorClass::rma_sync, "no epoch that {} began is open on this window", call);
}

Error not_locked(int rank) {
  return fail(ErrorClass::rma_sync, "rank = {} has not been locked with MPI_Win_lock", rank);
}

// The counts wrap round.
bool ahead(std::uint32_t count, std::uint32_t other) { return static_cast<std::int32_t>(count - other) > 0; }

}  // namespace

Error Window::check_no_access() const {
  if (targets_) return still_open("MPI_Win_start");
  if (all_ != Access::none) return still_open("MPI_Win_lock_all");
  return locks_ > 0 ? still_open("MPI_Win_lock") : Error();
}

Error Window::check_idle() const { return origins_ ? still_open("MPI_Win_post") : check_no_access(); }

Error Window::finish_all(Ending ending) {
  Error error = agent_.finish_launches();
  if (courier_) keep_first(error, courier_->finish_all(ending));
  return error;
}

Error Window::fence(bool last) {
  SHOAL_TRY(check_idle());
  Error error = agent_.follow_streams();
  // Only the target can tell whether a far access to a dynamic window was in range.
  if (courier_ && flavor != Flavor::dynamic && courier_->can_fence()) {
    keep_first(error, agent_.finish_launches());
    keep_first(error, courier_->fence());
  } else {
    keep_first(error, finish_all(Ending::remote));
    SHOAL_TRY(coll::run(comm_->team(), {coll::Kind::barrier}));
  }
  fenced_ = !last;
  return error;
}

Result<std::vector<int>> Window::ranks_of(const Group& group) const {
  const Ref<Group> own = comm_->group();
  std::vector<int> ranks(group.size());
  for (int i = 0; i < group.size(); ++i)
    if ((ranks[i] = own->rank_of(group.job_rank(i))) == kUndefined)
      return fail(ErrorClass::group, "rank {} of group is not in the window's group", i);
  return ranks;
}

void Window::signal(int rank, Ending ending) {
  Member& member = members_[rank];
  ++(ending == Ending::post ? member.posts : member.completes);
  if (!member.seat) return void(courier_->end(rank, ending));
  Signals& signals = member.seat->from(comm_->rank());
  count_one(ending == Ending::post ? signals.posts : signals.completes);
  engine_.node.wake(comm_->job_rank_of(rank));
}

Error Window::post(const Group& group) {
  if (origins_) return still_open("MPI_Win_post");
  SHOAL_LET(ranks, ranks_of(group));
  Error error = agent_.follow_streams();
  for (const int origin : origins_.emplace(std::move(ranks))) signal(origin, Ending::post);
  return error;
}

Error Window::start(const Group& group) {
  SHOAL_TRY(check_no_access());
  SHOAL_LET(ranks, ranks_of(group));
  fenced_ = false;
  for (const int target : targets_.emplace(std::move(ranks))) members_[target].access = Access::started;
  return {};
}

Error Window::await_post(int rank) {
  const std::atomic<std::uint32_t>& posts = seat_->from(rank).posts;
  SHOAL_TRY(wait_on(
      *comm_, [&] { return ahead(posts.load(std::memory_order_acquire), members_[rank].completes); },
      [&](diagnosis::Wait& wait) { wait.needs.insert({{comm_->job_rank_of(rank)}}); }));
  members_[rank].access = Access::posted;
  return {};
}

Error Window::complete() {
  if (!targets_) return not_open("MPI_Win_start");
  Error error = agent_.finish_launches();
  for (const int target : *targets_) {
    members_[target].access = Access::none;
    signal(target, Ending::complete);
  }
  targets_.reset();
  // Only the target can tell whether a far access to a dynamic window was in range.
  keep_first(error, finish_all(flavor == Flavor::dynamic ? Ending::remote : Ending::local));
  return error;
}

// Forgets the origins that have completed, and says whether that was all of them.
bool Window::exposure_over() {
  if (!origins_) return true;
  std::erase_if(*origins_, [&](int origin) {
    return !ahead(members_[origin].posts, seat_->from(origin).completes.load(std::memory_order_acquire));
  });
  if (origins_->empty()) origins_.reset();
  return !origins_;
}

Error Window::wait() {
  if (!origins_) return not_open("MPI_Win_post");
  const auto explain = [&](diagnosis::Wait& wait) {
    if (!origins_) return;
    for (const int origin : *origins_) wait.needs.insert({{comm_->job_rank_of(origin)}});
  };
  return wait_on(
      *comm_, [&] { return exposure_over(); }, explain);
}

Result<bool> Window::test() {
  if (!origins_) return not_open("MPI_Win_post");
  if (engine_.test([&] { return exposure_over(); })) return true;
  SHOAL_TRY(comm_->team().revoked().copy());
  return false;
}

Error Window::await_latch(int rank, bool to_share) {
  Latch& latch = members_[rank].seat->epoch;
  const auto explain = [&](diagnosis::Wait& wait) {
    if (const int holder = latch.holder(); holder != shm::kNobody)
      wait.needs.insert({{holder}});
    else  // sharers are only counted
      wait.needs.insert({.comm = comm_->team().id(), .any_member = true});
  };
  return wait_on(
      *comm_, [&] { return latch.looks_open(engine_.node.rank, to_share); }, explain);
}

Error Window::lock(int rank, bool exclusive, bool unchecked) {
  if (rank == kProcNull) return {};
  if (targets_ || all_ != Access::none) return check_no_access();
  Member& member = members_[rank];
  if (member.locked()) return fail(ErrorClass::rma_sync, "rank = {} is locked by this process already", rank);
  // A far lock is not waited for. A program that takes several in a fixed order must get them in that order.
  if (locks_ > 0 && !unchecked) SHOAL_TRY(finish_all(Ending::remote));
  if (!unchecked && !member.seat) courier_->lock(rank, exclusive ? Hold::exclusive : Hold::shared);
  if (Seat* seat = member.seat; seat && !unchecked)
    while (!(exclusive ? seat->epoch.try_take(engine_.node.rank) : seat->epoch.try_share()))
      SHOAL_TRY(await_latch(rank, !exclusive));
  member.access = unchecked ? Access::unchecked : exclusive ? Access::exclusive : Access::shared;
  ++locks_;
  fenced_ = false;
  return {};
}

Error Window::unlock(int rank) {
  if (rank == kProcNull) return {};
  Member& member = members_[rank];
  if (!member.locked()) return not_locked(rank);
  // The program's kernels may have been working on its own part.
  Error error = rank == comm_->rank() ? agent_.follow_streams() : Error();
  if (member.seat) keep_first(error, agent_.finish_launches());
  const Access access = std::exchange(member.access, Access::none);
  --locks_;
  if (!member.seat) return courier_->finish(rank, Ending::unlock);
  if (access == Access::exclusive) member.seat->epoch.release(engine_.node);
  if (access == Access::shared) member.seat->epoch.release_share(engine_.node);
  settle();
  return error;
}

// Of the near members before `end`.
void Window::release_shares(int end) {
  for (int rank = 0; rank < end; ++rank)
    if (Seat* seat = members_[rank].seat) seat->epoch.release_share(engine_.node);
}

// It holds no lock while it waits for one, or it could deadlock with a rank that takes two in turn. A far
// member is locked by the first access to it.
Error Window::lock_all(bool unchecked) {
  SHOAL_TRY(check_no_access());
  fenced_ = false;
  for (int rank = 0; !unchecked && rank < comm_->size(); ++rank) {
    if (Seat* seat = members_[rank].seat; !seat || seat->epoch.try_share()) continue;
    release_shares(rank);
    SHOAL_TRY(await_latch(std::exchange(rank, -1), true));
  }
  all_ = unchecked ? Access::unchecked : Access::shared;
  return {};
}

Error Window::unlock_all() {
  if (all_ == Access::none) return not_open("MPI_Win_lock_all");
  Error error = agent_.follow_streams();
  keep_first(error, finish_all(Ending::unlock));
  if (std::exchange(all_, Access::none) == Access::shared) release_shares(comm_->size());
  settle();
  return error;
}

Error Window::flush(int rank, bool local) {
  if (rank == kProcNull) return {};
  if (all_ == Access::none && !members_[rank].locked()) return not_locked(rank);
  if (!members_[rank].seat) return courier_->finish(rank, local ? Ending::local : Ending::remote);
  settle();
  return agent_.finish_launches();
}

Error Window::flush_all(bool local) {
  if (all_ == Access::none && locks_ == 0) return not_open("MPI_Win_lock or MPI_Win_lock_all");
  settle();
  return finish_all(local ? Ending::local : Ending::remote);
}

Error Window::sync() {
  Error error = agent_.follow_streams();
  settle();
  return error;
}

// A put may still be in this processor's store buffer, where later loads would overtake it.
void Window::settle() {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (++settles_ % kSettlesPerPoll == 0) engine_.test([] { return false; });
}

}  // namespace shoal::rma
