#include "dynamic/names.hpp"

#include <sys/socket.h>

#include "job/protocol.hpp"

namespace shoal::dynamic {
namespace {

constexpr std::size_t kLongestPort = 4096;
constexpr timeval kTimeToAnswer{10, 0};      // a publisher may be stopped
constexpr int kMillisecondsToConnect = 500;  // another user may hold the address

std::string socket_name(std::string_view scope, const std::string& service) {
  return text("shoal-name-{}-{}-{:016x}", geteuid(), scope, std::hash<std::string>()(service));
}
constexpr std::string_view kMachine = "all";

// An answer is the port's name with its terminator, so that it is never empty.
std::optional<std::string> ask(const std::string& address) {
  auto socket = job::connect_to(address, kMillisecondsToConnect);
  if (!socket.ok() || !job::trusted_peer(socket->get())) return std::nullopt;
  setsockopt(socket->get(), SOL_SOCKET, SO_RCVTIMEO, &kTimeToAnswer, sizeof kTimeToAnswer);
  char port[kLongestPort];
  const ssize_t length = job::receive_message(socket->get(), port, sizeof port);
  return length > 0 ? std::optional(std::string(port, length - 1)) : std::nullopt;
}

}  // namespace

Error Names::publish(const std::string& service, const std::string& port) {
  const auto taken = [&] {
    return fail(ErrorClass::service, "service_name = \"{}\" is published already", service);
  };
  // This comes first, so that a rank that must fail never holds the address that its neighbour tries.
  if (job_.nodes > 1) {
    SHOAL_LET(shared, job_.share(socket_name(family_, service), port));
    if (!shared) return taken();
  }
  Entry entry{port};
  for (const std::string_view scope : {std::string_view(family_), kMachine}) {
    auto listener = job::listen_at(socket_name(scope, service));
    if (listener.ok()) entry.listeners.push_back(std::move(*listener));
    if (listener.ok() || scope == kMachine) continue;
    if (job_.nodes > 1) SHOAL_TRY(job_.unshare(socket_name(family_, service)));
    return ask(socket_name(scope, service)) ? taken() : listener.take_error();
  }
  if (!sentry_) {
    SHOAL_LET(sentry, net::Sentry::start([this](int listener) { answer(listener); }));
    sentry_ = std::move(sentry);
  }
  const std::lock_guard guard(mutex_);
  for (const job::Descriptor& listener : entry.listeners) SHOAL_TRY(sentry_->watch(listener.get()));
  entries_[service] = std::move(entry);
  return {};
}

Error Names::unpublish(const std::string& service, const std::string& port) {
  const auto found = entries_.find(service);
  if (found == entries_.end() || found->second.port != port)
    return fail(ErrorClass::service, "this process has not published service_name = \"{}\" with that port",
                service);
  std::unique_lock guard(mutex_);
  // A forked process may hold them open.
  for (const job::Descriptor& listener : found->second.listeners) shutdown(listener.get(), SHUT_RDWR);
  entries_.erase(found);
  guard.unlock();
  if (entries_.empty()) sentry_.reset();
  return job_.nodes > 1 ? job_.unshare(socket_name(family_, service)) : Error();
}

void Names::unpublish_all() {
  while (!entries_.empty())
    (void)unpublish(std::string(entries_.begin()->first), entries_.begin()->second.port);
  sentry_.reset();
}

Result<std::string> Names::look_up(const std::string& service) const {
  if (job_.nodes > 1) {
    SHOAL_LET(shared, job_.shared(socket_name(family_, service)));
    if (shared) return std::move(*shared);
  }
  for (const std::string_view scope : {std::string_view(family_), kMachine})
    if (auto port = ask(socket_name(scope, service))) return std::move(*port);
  return fail(ErrorClass::name, "service_name = \"{}\" is not published", service);
}

void Names::answer(int listener) {
  const std::lock_guard guard(mutex_);
  for (const auto& [service, entry] : entries_) {
    for (const job::Descriptor& own : entry.listeners) {
      if (own.get() != listener) continue;
      const job::Descriptor asker(accept4(listener, nullptr, nullptr, SOCK_CLOEXEC));
      if (asker && job::trusted_peer(asker.get()))
        job::send_message(asker.get(), {entry.port.c_str(), entry.port.size() + 1});
      (void)sentry_->watch(listener);  // it needs only the memory that its last entry has just freed
    }
  }
}

}  // namespace shoal::dynamic
