// How the members of a GPU collective learn from shared memory what is to become of it. On each GPU one of
// them claims the work. Those workers first say whether they can do it, and start only if all can.
#pragma once

#include "coll/device.hpp"
#include "coll/device_manifest.hpp"

namespace shoal::coll {

class Meeting {
 public:
  enum class Outcome {
    unknown,
    done,
    staged,
    claimed,   // by this member, which must now report()
    approved,  // by all workers, of which this one must now work, and then finish()
  };

  // `site` is null if this member has no data.
  Meeting(Team& team, gpu::Site* site) : team_(team), site_(site), shared_(team.board.header().device) {}

  Outcome outcome() const { return outcome_; }

  // Before arriving: claims the work, if all others are on this GPU and arrive within a moment.
  bool claim_ahead();
  void arrive(shm::Offset manifest);
  // Whether there is an outcome. For after each of the other steps.
  bool settled() { return (outcome_ = look()) != Outcome::unknown; }

  const Manifest* manifest_of(int member) const;
  void report(int workers, bool able);
  // With a promise, the worker's share is done only once that is kept.
  void finish(gpu::Promise promise);
  // When it is done: those of all workers.
  std::vector<gpu::Promise> promises() const;

 private:
  // The words of `Board::Page::device`.
  enum MemberWord {
    kArrival,   // the sequence number; publishes the next two, and the manifest
    kManifest,  // where that lies
    kGpu,       // as in the manifest
    kClaim,     // of a GPU's first member, and written by all on that GPU: the last sequence number claimed
    kPromised,  // the last sequence number for which the member has made a promise
    kPromise,   // and that promise; kDone publishes both
  };

  Outcome look();
  Outcome try_claim(int first, bool defer);
  std::uint64_t count_in(DeviceWord word, bool able);

  Team& team_;
  gpu::Site* site_;
  std::array<std::atomic<std::uint64_t>, 8>& shared_;
  const std::uint64_t sequence_ = team_.sequence();
  gpu::Clock::time_point deadline_;
  int workers_ = 0;
  bool claimed_ahead_ = false;
  bool awaits_approval_ = false;
  Outcome outcome_ = Outcome::unknown;
};

}  // namespace shoal::coll
