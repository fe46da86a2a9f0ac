#include "launcher/loop.hpp"

#include <sys/epoll.h>
#include <sys/signalfd.h>

#include <algorithm>
#include <climits>

namespace shoal::launcher {

int milliseconds_until(Clock::time_point deadline) {
  if (deadline == kNever) return -1;
  const auto left = std::chrono::ceil<std::chrono::milliseconds>(deadline - Clock::now());
  return static_cast<int>(std::clamp<long>(left.count(), 0, INT_MAX));
}

Loop::Loop() : events_(epoll_create1(EPOLL_CLOEXEC)) {}

void Loop::after(Clock::duration delay, Callback callback) {
  timers_.emplace(Clock::now() + delay, std::move(callback));
}

void Loop::turn(Clock::time_point deadline) {
  if (!timers_.empty()) deadline = std::min(deadline, timers_.begin()->first);
  std::vector<epoll_event> ready(callbacks_.size() + 1);
  const int count =
      epoll_wait(events_.get(), ready.data(), static_cast<int>(ready.size()), milliseconds_until(deadline));
  const Clock::time_point now = Clock::now();
  for (int i = 0; i < count; ++i)
    if (const auto found = callbacks_.find(ready[i].data.fd); found != callbacks_.end()) {
      const Callback copy = found->second;
      copy();
    }
  while (!timers_.empty() && timers_.begin()->first < now) timers_.extract(timers_.begin()).mapped()();
}

Watched::Watched(Loop& loop, job::Descriptor descriptor, Callback on_ready)
    : loop_(&loop), descriptor_(std::move(descriptor)) {
  epoll_event event{EPOLLIN, {.fd = get()}};
  if (epoll_ctl(loop.events_.get(), EPOLL_CTL_ADD, get(), &event) == 0)
    loop.callbacks_[get()] = std::move(on_ready);
  else
    descriptor_ = {};
}

Watched& Watched::operator=(Watched other) noexcept {
  std::swap(loop_, other.loop_);
  std::swap(descriptor_, other.descriptor_);
  return *this;
}

void Watched::await_room(bool wanted) {
  epoll_event event{EPOLLIN | (wanted ? EPOLLOUT : 0U), {.fd = get()}};
  epoll_ctl(loop_->events_.get(), EPOLL_CTL_MOD, get(), &event);
}

job::Descriptor Watched::release() {
  if (descriptor_) {
    epoll_ctl(loop_->events_.get(), EPOLL_CTL_DEL, get(), nullptr);
    loop_->callbacks_.erase(get());
  }
  return std::move(descriptor_);
}

Signals::Signals(Loop& loop, std::function<void(int, pid_t)> on_signal) {
  std::signal(SIGCHLD, SIG_DFL);
  sigemptyset(&handled_);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&handled_, signal);  // as under nohup
  }
  sigset_t blocked = handled_;
  for (const int signal : {SIGPIPE, SIGTTIN, SIGXFSZ}) sigaddset(&blocked, signal);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);
  source_ = Watched(loop, job::Descriptor(signalfd(-1, &handled_, SFD_CLOEXEC | SFD_NONBLOCK)),
                    [this, on_signal = std::move(on_signal)] {
                      signalfd_siginfo received{};
                      if (read(source_.get(), &received, sizeof received) == sizeof received)
                        on_signal(static_cast<int>(received.ssi_signo), static_cast<pid_t>(received.ssi_pid));
                    });
}

}  // namespace shoal::launcher
