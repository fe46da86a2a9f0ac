#include "coll/device_meeting.hpp"

#include <bit>

namespace shoal::coll {
namespace {

// A tally holds, from the lowest bit: a count of workers, whether any is unable, and the sequence number.
constexpr std::uint64_t kUnable = 1 << 16;
constexpr std::uint64_t kSequenceUnit = 2 * kUnable;

constexpr std::chrono::microseconds kMoment{5};

}  // namespace

bool Meeting::claim_ahead() {
  const gpu::Clock::time_point limit = gpu::Clock::now() + kMoment;
  for (int member = 0; member < team_.size; ++member) {
    if (member == team_.me) continue;
    const auto& words = team_.board.page(member).device;
    while (words[kArrival].load(std::memory_order_acquire) != sequence_) {
      if (gpu::Clock::now() > limit) return false;
      // The member writes its manifest, most likely where its last one was, and then asks the driver.
      const auto* manifest = reinterpret_cast<const std::byte*>(manifest_of(member));
      for (std::size_t at = 0; at < sizeof(Manifest) + 2 * sizeof(Block); at += kCacheLine)
        __builtin_prefetch(manifest + at);
    }
    if (words[kGpu].load(std::memory_order_relaxed) != site_->context->gpu()) return false;
  }
  team_.board.page(0).device[kClaim].store(sequence_, std::memory_order_relaxed);  // arrive() publishes it
  return claimed_ahead_ = true;
}

void Meeting::arrive(shm::Offset manifest) {
  if (shared_[kAwaited].load(std::memory_order_relaxed) == 0) shared_[kAwaited].store(1);
  auto& own = team_.board.page(team_.me).device;
  own[kManifest].store(manifest, std::memory_order_relaxed);
  own[kGpu].store(site_ ? site_->context->gpu() : 0, std::memory_order_release);
  own[kArrival].store(sequence_, std::memory_order_release);
  team_.board.wake_members();
}

const Manifest* Meeting::manifest_of(int member) const {
  const std::uint64_t offset = team_.board.page(member).device[kManifest].load(std::memory_order_relaxed);
  return team_.engine.node.at<Manifest>(static_cast<shm::Offset>(offset));
}

// What a member writes for the next collective is seen only together with the end of this one, which is
// therefore read last.
Meeting::Outcome Meeting::look() {
  const int last_user = site_ ? site_->last_user() : -1;
  bool any_on_host = false;
  bool all_arrived = true;
  bool any_data = false;
  bool defer = false;
  int first = kNoMember;  // on this member's GPU
  for (int member = team_.size - 1; member >= 0; --member) {
    const Board::Page& page = team_.board.page(member);
    all_arrived &= page.device[kArrival].load(std::memory_order_acquire) == sequence_;
    const std::uint64_t gpu = page.device[kGpu].load(std::memory_order_acquire);
    any_on_host |= page.on_host.load(std::memory_order_acquire) >= sequence_;
    any_data |= gpu != 0;
    if (!site_ || gpu != site_->context->gpu()) continue;
    first = member;
    defer |= member != team_.me && team_.rank_of(member) == last_user;
  }
  if (shared_[kDone].load(std::memory_order_acquire) == sequence_) return Outcome::done;
  if (any_on_host) return Outcome::staged;
  // With nothing to move, the host algorithm still checks that the members made the same call.
  if (all_arrived && !any_data) return team_.size == 1 ? Outcome::done : Outcome::staged;

  team_.wait.awaited = shm::kAnybody;
  if (awaits_approval_ && (workers_ == 1 || shared_[kReports].load(std::memory_order_acquire) ==
                                                sequence_ * kSequenceUnit + workers_))
    return Outcome::approved;
  return all_arrived && site_ ? try_claim(first, defer) : Outcome::unknown;
}

Meeting::Outcome Meeting::try_claim(int first, bool defer) {
  if (std::exchange(claimed_ahead_, false)) return Outcome::claimed;
  std::atomic<std::uint64_t>& claim = team_.board.page(first).device[kClaim];
  std::uint64_t claimed = claim.load(std::memory_order_relaxed);
  if (claimed >= sequence_) return Outcome::unknown;
  if (defer) {
    const gpu::Clock::time_point now = gpu::Clock::now();
    if (deadline_ == gpu::Clock::time_point()) deadline_ = now + gpu::kPatience;
    team_.wait.awaited = p2p::kClock;
    if (now < deadline_) return Outcome::unknown;
  }
  return claim.compare_exchange_strong(claimed, sequence_) ? Outcome::claimed : Outcome::unknown;
}

// Returns the tally without its sequence number.
std::uint64_t Meeting::count_in(DeviceWord word, bool able) {
  std::uint64_t seen = shared_[word].load(std::memory_order_relaxed);
  std::uint64_t next = 0;
  do {
    next = (std::max(seen, sequence_ * kSequenceUnit) + 1) | (able ? 0 : kUnable);
  } while (!shared_[word].compare_exchange_weak(seen, next));
  return next % kSequenceUnit;
}

// Only the last to report may send the members to the host, since until then manifests are being read.
void Meeting::report(int workers, bool able) {
  workers_ = workers;
  awaits_approval_ = able;
  if (workers == 1 && able) return;
  const std::uint64_t tally = count_in(kReports, able);
  if (tally == kUnable + workers) stay_on_host(team_);
  if (workers > 1 && tally == std::uint64_t(workers)) team_.board.wake_members();
}

void Meeting::finish(gpu::Promise promise) {
  if (promise) {
    auto& own = team_.board.page(team_.me).device;
    own[kPromise].store(std::bit_cast<std::uint64_t>(promise), std::memory_order_relaxed);
    own[kPromised].store(sequence_, std::memory_order_relaxed);
  }
  awaits_approval_ = false;
  if (workers_ > 1 && count_in(kFinishes, true) < std::uint64_t(workers_)) return;
  shared_[kDone].store(sequence_, std::memory_order_release);
  team_.board.wake_members();
}

// They stay until this member has arrived for the next collective.
std::vector<gpu::Promise> Meeting::promises() const {
  std::vector<gpu::Promise> all;
  for (int member = 0; member < team_.size; ++member) {
    const auto& words = team_.board.page(member).device;
    if (words[kPromised].load(std::memory_order_relaxed) == sequence_)
      all.push_back(std::bit_cast<gpu::Promise>(words[kPromise].load(std::memory_order_relaxed)));
  }
  return all;
}

}  // namespace shoal::coll
