#include "p2p/helper.hpp"

#include <cerrno>

#include "base/signals.hpp"
#include "p2p/engine.hpp"

namespace shoal::p2p {
namespace {

constexpr int kYields = 32;  // before it sleeps, since chores come in bursts
constexpr shm::Nanoseconds kHour = 3'600'000'000'000;
// Freed memory is noticed by its owner and then by the peers, so it is gone after two of these.
constexpr shm::Nanoseconds kRoutineInterval = 25'000'000;
// Looking this often whether the program has left MPI costs its calls nothing, unlike being told.
constexpr shm::Nanoseconds kGlance = 1'000'000;

void wake(const shm::Node& node, std::atomic<std::uint32_t>& asleep) {
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (asleep.load() != 0 && asleep.exchange(0) != 0) node.host.wake(asleep);
}

}  // namespace

shm::Offset Helper::doorbell() {
  shm::Node& node = engine_.node;
  if (!asleep_) asleep_ = node.at<std::atomic<std::uint32_t>>(node.reserve(kCacheLine));
  return node.offset_of(asleep_);
}

void Helper::ring(const shm::Node& node, int rank, shm::Offset doorbell) {
  wake(node, *node.at<std::atomic<std::uint32_t>>(doorbell));
  node.wake(rank);
}

void Helper::rouse() {
  roused_ = true;
  wake(engine_.node, *asleep_);
}

Error Helper::start() {
  if (thread_) return {};
  doorbell();
  const SignalsBlocked blocked;
  const auto body = [](void* helper) -> void* {
    static_cast<Helper*>(helper)->run();
    return nullptr;
  };
  const int failure = pthread_create(&thread_.emplace(), nullptr, body, this);
  if (failure == 0) return {};
  thread_.reset();
  errno = failure;
  return system_error("cannot start the helper thread");
}

void Helper::stop() {
  if (!thread_) return;
  const Lock::Guard guard(engine_.lock);
  routine_ = nullptr;
  stopping_ = true;
  wake(engine_.node, *asleep_);
  engine_.wake_threads();
  {
    const Lock::Opening opening(engine_.lock);
    pthread_join(*thread_, nullptr);
  }
  thread_.reset();
  chore_ = nullptr;
  stopping_ = roused_ = false;
}

Error Helper::serve(Chore& chore) {
  SHOAL_TRY(start());
  if (chore_.exchange(&chore) != &chore) wake(engine_.node, *asleep_);
  return {};
}

Error Helper::tend_gpus(std::function<void()> routine) {
  if (routine_) return {};
  SHOAL_TRY(start());
  engine_.lock.enable();
  routine_ = std::move(routine);
  next_routine_ = 0;
  rouse();
  return {};
}

void Helper::add_duty() {
  if (duties_++ == 0) rouse();
}

void Helper::end_duty() {
  if (--duties_ == 0) engine_.wake_threads();
}

Error Helper::stand_by() {
  SHOAL_TRY(start());
  engine_.lock.enable();
  ++standing_by_;
  engine_.activate(*this);
  rouse();
  return {};
}

void Helper::stand_down() {
  if (--standing_by_ > 0) return;
  hook.unlink();
  engine_.wake_threads();
}

bool Helper::advance() {
  if (polled_.load(std::memory_order_relaxed) || (thread_ && pthread_equal(*thread_, pthread_self())))
    return false;
  polled_.store(true, std::memory_order_relaxed);
  if (standing_in_) engine_.wake_threads();
  return false;
}

// All that needs the lock. Returns how long the next turn can wait.
shm::Nanoseconds Helper::take_turn() {
  const Lock::Guard guard(engine_.lock);
  standing_in_ = !engine_.witness.anyone_waits();
  const auto at_leisure = [&] {
    if (routine_ && engine_.node.host.now() >= next_routine_) {
      // Otherwise this thread's calls would spoil a graph that another is capturing.
      int mode = cuda::kRelaxedCapture;
      if (next_routine_ == 0) engine_.device.locator.driver()->exchange_capture_mode(&mode);
      routine_();
      next_routine_ = engine_.node.host.now() + kRoutineInterval;
    }
    standing_in_ = standing_in_ && standing_by_ > 0 && !polled_;
    return stopping_ || (duties_ == 0 && !standing_in_);
  };
  try {
    if (!at_leisure()) engine_.wait_until(at_leisure);
  } catch (const std::bad_alloc&) {
    engine_.node.host.abort(Error(ErrorClass::no_mem, "out of memory"));
  }
  standing_in_ = false;
  return standing_by_ > 0 ? kGlance : routine_ ? kRoutineInterval : kHour;
}

void Helper::run() {
  pthread_setname_np(pthread_self(), "shoal-helper");
  shm::Host& host = engine_.node.host;
  const auto work = [&] {
    Chore* chore = chore_;
    return chore && chore->work();
  };
  shm::Nanoseconds pause = kHour;
  shm::Nanoseconds last_turn = host.now();
  for (shm::Nanoseconds last_look = last_turn; !stopping_;) {
    const shm::Nanoseconds now = host.now();
    const bool due = now - last_look >= pause && pause != kHour;
    // A thread that polls has the lock, and is better left alone.
    if (roused_.exchange(false) ||
        (due && (!polled_.exchange(false) || now - last_turn >= kRoutineInterval))) {
      pause = take_turn();
      last_look = last_turn = host.now();
    } else if (due) {
      last_look = now;
    }
    asleep_->store(1);
    std::atomic_thread_fence(std::memory_order_seq_cst);
    const bool worked = work();
    if (!worked && !roused_ && !stopping_) host.sleep(*asleep_, 1, pause);
    asleep_->store(0);
    for (int idle = worked ? 0 : kYields; idle < kYields && !roused_ && host.now() - last_look < pause;) {
      idle = work() ? 0 : idle + 1;
      if (idle > 0) host.yield();
    }
  }
}

}  // namespace shoal::p2p
