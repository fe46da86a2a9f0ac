// Collectives in which this rank has GPU buffers. Memory kind is a local fact: members with host buffers run
// the host algorithm without asking, and say so in `Board::Page::on_host`.
//
// A member with GPU buffers describes them in a manifest and says that it has arrived. If all do, one member
// on each GPU moves everybody's data, and the last says that it is done. If instead any member's `on_host`
// reaches this collective, all stage their buffers and run the host algorithm. The two cannot both happen: a
// member that has arrived turns to the host only when another has, or when the work has been found
// impossible.
//
// A stream-ordered member arrives at once, with its stream's promise that the data will be ready. The work is
// then queued behind those promises, and is done as far as hosts go when it has been promised in turn.
#pragma once

#include "base/cause.hpp"
#include "coll/call.hpp"
#include "coll/task.hpp"

namespace shoal::coll {

// The words of `Board::Header::device`. All but the first two hold the sequence number of the last such
// collective.
enum DeviceWord {
  kAwaited,   // not 0 once any member has waited for the others in this way
  kGuard,     // 1 while a member uses the Cause of kSpoilt, which follows the header; publishes that
  kReports,   // with a tally of the workers that have read the manifests
  kFinishes,  // with a tally of those that have done their share
  kDone,      // the data is in place; publishes kSpoilt
  kSpoilt,    // a member's GPU has failed, so what others got from it may be wrong
};

bool may_use_device(Team& team, const Call& call);

// On the path of every collective. Also true for a member that has CUDA but no data in this call, since it
// cannot tell where the others have theirs.
inline bool uses_device(Team& team, const Call& call) {
  return !team.engine.device.locator.without_driver() && may_use_device(team, call);
}

// With `declined`, it sets that rather than stage the buffers.
Task run_on_device(Team& team, const Call& call, bool* declined = nullptr);

// Tells members with GPU buffers that this one will not join them in the running collective.
inline void stay_on_host(Team& team, int seat, std::uint64_t sequence) {
  team.board.page(seat).on_host.store(sequence, std::memory_order_release);
  if (team.board.header().device[kAwaited].load(std::memory_order_relaxed) != 0) [[unlikely]]
    team.board.wake_members();
}
inline void stay_on_host(Team& team) { stay_on_host(team, team.me, team.sequence()); }

// Makes the running collective fail on the other members too. Called before they can get any data from this
// one.
void spoil(Team& team, const Error& error);
void spoil(Team& team, const Cause& cause);

// A rank that lags may learn of the failure a few calls early.
inline bool is_spoilt(const Team& team) {
  return team.board.header().device[kSpoilt].load(std::memory_order_relaxed) >= team.sequence();
}
[[gnu::cold]] Cause why_spoilt(const Team& team);

// For the end of every collective.
inline Error check_not_spoilt(const Team& team) {
  if (!is_spoilt(team)) [[likely]]
    return {};
  return why_spoilt(team).report();
}

}  // namespace shoal::coll
