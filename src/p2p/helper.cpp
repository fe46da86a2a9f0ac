#include "p2p/helper.hpp"

#include <cerrno>
#include <csignal>

namespace shoal::p2p {
namespace {

constexpr int kYields = 32;  // before it sleeps, since work comes in bursts
constexpr shm::Nanoseconds kHour = 3'600'000'000'000;

}  // namespace

shm::Offset Helper::doorbell() {
  if (!asleep_) asleep_ = node_.at<std::atomic<std::uint32_t>>(node_.reserve(kCacheLine));
  return node_.offset_of(asleep_);
}

void Helper::ring(const shm::Node& node, shm::Offset doorbell) {
  auto& asleep = *node.at<std::atomic<std::uint32_t>>(doorbell);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (asleep.load() != 0 && asleep.exchange(0) != 0) node.host.wake(asleep);
}

Error Helper::add(Chore& chore) {
  const shm::Offset bell = doorbell();
  if (!running_.exchange(true)) {
    // The program's signals are for the program's threads.
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const auto start = [](void* helper) -> void* {
      static_cast<Helper*>(helper)->run();
      return nullptr;
    };
    errno = pthread_create(&thread_, nullptr, start, this);
    running_ = errno == 0;
    pthread_sigmask(SIG_SETMASK, &before, nullptr);
    if (!running_) return system_error("cannot start the helper thread");
  }
  const std::lock_guard guard(mutex_);
  chores_.push_back(&chore);
  ring(node_, bell);
  return {};
}

void Helper::remove(Chore& chore) {
  {
    const std::lock_guard guard(mutex_);
    std::erase(chores_, &chore);
  }
  if (chores_.empty()) stop();
}

void Helper::stop() {
  if (!running_.exchange(false)) return;
  ring(node_, doorbell());
  pthread_join(thread_, nullptr);
}

bool Helper::work() {
  const std::lock_guard guard(mutex_);
  bool worked = false;
  for (Chore* chore : chores_) worked |= chore->work();
  return worked;
}

void Helper::run() {
  for (int idle = 0; running_;) {
    if (work()) {
      idle = 0;
    } else if (++idle < kYields) {
      node_.host.yield();
    } else {
      asleep_->store(1);
      std::atomic_thread_fence(std::memory_order_seq_cst);
      if (running_ && !work()) node_.host.sleep(*asleep_, 1, kHour);
      asleep_->store(0);
      idle = 0;
    }
  }
}

}  // namespace shoal::p2p
