// Ranks that share a GPU may take turns at returning to the program. Left to run at once, ranks that wait for
// each of their short kernels pay a hand-over for every kernel; in turns they pay one each.
//
// Shoal cannot see those kernels, and turns would harm ranks that compute on the CPU. So it times the ranks'
// absences from MPI both ways. A rank's *share* is the longest free absence divided among the ranks. A run
// of turns that takes more than its shares ends, and ranks run free for four times as long as the last time.
// All of this is a hint: no result depends on it, nothing is published, and no rank waits without a limit.
#pragma once

#include <atomic>
#include <chrono>
#include <cstdint>

namespace shoal::gpu {

using Clock = std::chrono::steady_clock;

// A rank that comes back sooner than this cannot have taken the GPU from another.
inline constexpr std::chrono::microseconds kShortestHandOver{80};

class Turns {
 public:
  // Of one GPU. All zeros at first. Times are in ticks of the clock.
  struct Shared {
    std::atomic<int> ranks;
    std::atomic<int> absences;        // in this stretch, which is of turns or free
    std::atomic<std::int8_t> record;  // of the latest runs: so many have paid in a row, or if negative failed
    std::atomic<Clock::rep> share;    // 0 while ranks run free
    std::atomic<Clock::rep> held_until;    // 0 if nobody has the turn
    std::atomic<Clock::rep> measure;       // the longest absence of this free round, or the sum of the turns
    std::atomic<Clock::rep> round_before;  // the same of the free round before
    std::atomic<Clock::rep> mean_turn;     // of a run that has yet to be judged
  };

  Turns() = default;
  Turns(const Turns&) = delete;
  ~Turns() { leave_gpu(); }

  // The program begins a call with buffers on that GPU.
  void arrive(Shared& gpu, Clock::time_point now, Clock::duration absence);
  // Such a call is complete.
  void complete(Clock::time_point now);
  void leave_gpu();

  // Whether a wait should go on until take() succeeds.
  bool wanted() const { return wanted_; }
  bool take(Clock::time_point now, Clock::time_point waiting_since);

  // How long it may be until every rank has had a turn. A rank that slept meanwhile would be late for its
  // own.
  std::chrono::nanoseconds cycle() const {
    return Clock::duration(shared_ ? 2 * shared_->share * shared_->ranks : 0);
  }

  bool held() const { return held_until_ != 0; }
  // Keeps the turn for another while, while the rank works on the GPU inside MPI.
  void extend(Clock::time_point now);
  void give_way();

 private:
  void count(Clock::rep absence);
  bool charge(Clock::rep time);
  void judge(int ranks);
  void end_run(bool failed);

  Shared* shared_ = nullptr;
  Clock::rep held_until_ = 0;
  bool wanted_ = false;
  bool completed_ = false;  // a call, since the last arrival
  int quick_returns_ = 0;   // in a row
};

}  // namespace shoal::gpu
