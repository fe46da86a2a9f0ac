#include "net/sentry.hpp"

#include <sys/epoll.h>
#include <sys/eventfd.h>

#include <cerrno>

#include "base/signals.hpp"

namespace shoal::net {

Result<std::unique_ptr<Sentry>> Sentry::start(Alarm alarm) {
  std::unique_ptr<Sentry> sentry(new Sentry(std::move(alarm)));
  sentry->events_ = job::Descriptor(epoll_create1(EPOLL_CLOEXEC));
  sentry->stop_ = job::Descriptor(eventfd(0, EFD_CLOEXEC));
  if (!sentry->events_ || !sentry->stop_) return system_error("cannot watch the network");
  SHOAL_TRY(sentry->watch(sentry->stop_.get()));
  const auto body = [](void* self) -> void* {
    static_cast<Sentry*>(self)->run();
    return nullptr;
  };
  const SignalsBlocked blocked;
  pthread_t thread{};
  errno = pthread_create(&thread, nullptr, body, sentry.get());
  if (errno != 0) return system_error("cannot start the thread that watches the network");
  sentry->thread_ = thread;
  return sentry;
}

Sentry::~Sentry() {
  if (thread_ && eventfd_write(stop_.get(), 1) == 0) pthread_join(*thread_, nullptr);
}

// The entry of a descriptor that is closed lasts as long as any duplicate, and cannot be deleted.
Error Sentry::watch(int descriptor) {
  epoll_event event{EPOLLIN | EPOLLONESHOT, {.fd = descriptor}};
  if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0 || errno == EEXIST) return {};
  return system_error("cannot watch the network");
}

void Sentry::run() {
  pthread_setname_np(pthread_self(), "shoal-sentry");
  for (epoll_event event{}; TEMP_FAILURE_RETRY(epoll_wait(events_.get(), &event, 1, -1)) == 1;) {
    if (event.data.fd == stop_.get()) return;
    // Even a disarmed entry would cost every packet a callback in the kernel.
    epoll_ctl(events_.get(), EPOLL_CTL_DEL, event.data.fd, nullptr);
    alarm_(event.data.fd);
  }
}

}  // namespace shoal::net
