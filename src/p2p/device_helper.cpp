#include "p2p/device_helper.hpp"

#include <cerrno>
#include <csignal>

#include "p2p/engine.hpp"

namespace shoal::p2p {
namespace {

// Freed memory is noticed by its owner and then by the peers, so it is gone after two of these.
constexpr std::chrono::milliseconds kChoresInterval{25};

}  // namespace

Result<std::unique_ptr<DeviceHelper>> DeviceHelper::start(Engine& engine, std::function<void()> chores) {
  auto helper = std::make_unique<DeviceHelper>(engine, std::move(chores));
  engine.lock.enable();

  // The program's signals are for its own threads.
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const auto body = [](void* self) -> void* {
    static_cast<DeviceHelper*>(self)->run();
    return nullptr;
  };
  const int failure = pthread_create(&helper->thread_, nullptr, body, helper.get());
  pthread_sigmask(SIG_SETMASK, &before, nullptr);
  if (failure != 0) {
    errno = failure;
    return system_error("starting a thread");
  }
  helper->running_ = true;
  return helper;
}

DeviceHelper::~DeviceHelper() {
  if (!running_) return;
  const Lock::Guard guard(engine_.lock);
  stopping_ = true;
  ring();
  engine_.wake_threads();
  const Lock::Opening opening(engine_.lock);
  pthread_join(thread_, nullptr);
}

void DeviceHelper::add_duty() {
  if (duties_++ == 0) ring();
}

void DeviceHelper::end_duty() {
  if (--duties_ == 0) engine_.wake_threads();
}

void DeviceHelper::ring() {
  const std::lock_guard guard(mutex_);
  rung_ = true;
  bell_.notify_one();
}

void DeviceHelper::run() {
  using Clock = std::chrono::steady_clock;
  pthread_setname_np(pthread_self(), "shoal-helper");
  // Otherwise this thread's calls would spoil a graph that another is capturing.
  int mode = cuda::kRelaxedCapture;
  engine_.device.locator.driver()->exchange_capture_mode(&mode);

  for (Clock::time_point next_chores = Clock::now() + kChoresInterval;;) {
    {
      std::unique_lock lock(mutex_);
      bell_.wait_until(lock, next_chores, [&] { return std::exchange(rung_, false); });
    }
    const Lock::Guard guard(engine_.lock);
    if (stopping_) return;
    try {
      const auto at_leisure = [&] {
        if (Clock::now() >= next_chores) {
          chores_();
          next_chores = Clock::now() + kChoresInterval;
        }
        return duties_ == 0 || stopping_;
      };
      if (!at_leisure()) engine_.wait_until(at_leisure);
    } catch (const std::bad_alloc&) {
      engine_.node.host.abort(Error(ErrorClass::no_mem, "out of memory"));
    }
  }
}

}  // namespace shoal::p2p
