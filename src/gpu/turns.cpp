#include "gpu/turns.hpp"

#include <algorithm>
#include <utility>

namespace shoal::gpu {
namespace {

constexpr Clock::duration kSmallestShare = 2 * kShortestHandOver;
constexpr Clock::duration kLargestShare = std::chrono::milliseconds(1);
constexpr int kCredit = 2;            // rounds, since a run begins while some ranks still run free
constexpr int kMostQuickReturns = 4;  // then the rank seems to run no kernels, and needs no turns
constexpr int kBestRecord = 2;
constexpr int kWorstRecord = -6;

// In a round each rank is absent once.
int rounds_of_turns(int record) { return 8 << 2 * std::max(record, 0); }
int rounds_free(int record) { return 1 + (2 << 2 * std::max(-record - 1, 0)); }

Clock::rep ticks(Clock::time_point time) { return time.time_since_epoch().count(); }

// A turn may be slow because others still run free. Letting more of them go would keep it so.
Clock::rep limit_of_turn(const Turns::Shared& gpu) { return gpu.share * gpu.ranks; }

}  // namespace

// The last rank to arrive does the work, and so should be the first to go on.
void Turns::arrive(Shared& gpu, Clock::time_point now, Clock::duration absence) {
  if (shared_ != &gpu) {
    leave_gpu();
    shared_ = &gpu;
    ++gpu.ranks;
  } else if (absence > kShortestHandOver && gpu.ranks > 1 && (gpu.share == 0) != held()) {
    count(absence.count());
  }
  if (absence > kShortestHandOver)
    quick_returns_ = 0;
  else if (completed_ && quick_returns_ < kMostQuickReturns)
    ++quick_returns_;
  if (quick_returns_ == kMostQuickReturns)
    give_way();
  else if (!held())
    take(now, now);
  wanted_ = completed_ = false;
}

void Turns::complete(Clock::time_point now) {
  completed_ = true;
  wanted_ = shared_ && quick_returns_ < kMostQuickReturns && !take(now, now);
}

void Turns::leave_gpu() {
  give_way();
  wanted_ = false;
  if (Shared* gpu = std::exchange(shared_, nullptr)) --gpu->ranks;
}

void Turns::count(Clock::rep absence) {
  Shared& gpu = *shared_;
  const int ranks = gpu.ranks;
  const int absences = ++gpu.absences;
  if (held()) {
    if (charge(std::min(absence, limit_of_turn(gpu))) && absences >= ranks * rounds_of_turns(gpu.record))
      end_run(false);
    return;
  }
  const int left = ranks * rounds_free(gpu.record) - absences;
  // The last two rounds are timed, and the quicker counts.
  if (left < 2 * ranks && absence > gpu.measure) gpu.measure = absence;
  if (left == ranks) gpu.round_before = gpu.measure.exchange(0);
  if (left <= 0) judge(ranks);
}

// Ends the run, and returns false, once its turns have taken more than their shares.
bool Turns::charge(Clock::rep time) {
  Shared& gpu = *shared_;
  if ((gpu.measure += time) <= gpu.share * (gpu.absences + kCredit * gpu.ranks)) return true;
  end_run(true);
  return false;
}

// At the end of a free stretch.
void Turns::judge(int ranks) {
  Shared& gpu = *shared_;
  const Clock::rep share = std::min(gpu.measure.exchange(0), gpu.round_before.exchange(0)) / ranks;
  const Clock::rep mean_turn = gpu.mean_turn.exchange(0);
  gpu.absences = 0;
  if (mean_turn > share) return end_run(true);
  if (mean_turn != 0) gpu.record = static_cast<std::int8_t>(std::clamp(gpu.record + 1, 1, kBestRecord));
  if (share >= kSmallestShare.count()) gpu.share = std::min(share, kLargestShare.count());
}

void Turns::end_run(bool failed) {
  Shared& gpu = *shared_;
  gpu.share = 0;
  const Clock::rep sum = gpu.measure.exchange(0);
  const int absences = std::max(gpu.absences.exchange(0), 1);
  gpu.mean_turn = failed ? 0 : sum / absences;
  if (failed) gpu.record = static_cast<std::int8_t>(std::clamp(gpu.record - 1, kWorstRecord, -1));
}

bool Turns::take(Clock::time_point now, Clock::time_point waiting_since) {
  Shared& gpu = *shared_;
  const Clock::rep length = limit_of_turn(gpu);
  Clock::rep until = gpu.held_until;
  if (length == 0 || ticks(now) - ticks(waiting_since) > (kCredit + 1) * length) {
    give_way();
  } else if (until == 0 || until == held_until_) {
    if (!gpu.held_until.compare_exchange_strong(until, ticks(now) + length)) return false;
    held_until_ = ticks(now) + length;
  } else if (ticks(now) < until) {
    return false;
  } else {
    if (gpu.held_until.compare_exchange_strong(until, 0)) charge(length);
    return false;
  }
  wanted_ = false;
  return true;
}

void Turns::extend(Clock::time_point now) {
  const Clock::rep until = ticks(now) + limit_of_turn(*shared_);
  held_until_ = shared_->held_until.compare_exchange_strong(held_until_, until) ? until : 0;
}

void Turns::give_way() {
  if (Clock::rep until = std::exchange(held_until_, 0)) shared_->held_until.compare_exchange_strong(until, 0);
}

}  // namespace shoal::gpu
