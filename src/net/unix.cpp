// Packets over Unix sockets that keep message boundaries, with one connection for each direction. Each end
// checks that the other belongs to the same user.
#include <sys/epoll.h>
#include <sys/socket.h>

#include <cerrno>
#include <cstring>
#include <unordered_map>

#include "job/protocol.hpp"
#include "net/transport.hpp"

namespace shoal::net {
namespace {

using job::Descriptor;

class Unix final : public Transport {
 public:
  explicit Unix(Listener& listener) : listener_(listener) { name = "unix"; }

  Error open() {
    machine_ = text("{:016x} ", job::machine_key());
    SHOAL_LET(drawn, job::Identity::draw());
    const std::string door = text("shoal-peer-{:016x}", drawn.id);
    address = machine_ + door;
    SHOAL_LET(socket, job::listen_at(door));
    door_ = std::move(socket);
    events_ = Descriptor(epoll_create1(EPOLL_CLOEXEC));
    descriptor = events_.get();
    if (!events_ || !watch(EPOLL_CTL_ADD, door_.get(), EPOLLIN))
      return system_error("cannot watch for peers");
    return {};
  }

  bool reaches(std::string_view other) const override { return other.starts_with(machine_); }

  Result<Route> connect(int peer, std::string_view other) override {
    // Strangers may have filled both ranks' queues, and the peer may be waiting for room in this one's.
    constexpr int kMilliseconds = 10;
    const auto attempt = [&] { return job::connect_to(other.substr(machine_.size()), kMilliseconds); };
    auto socket = attempt();
    for (; !socket.ok() && errno == EAGAIN; socket = attempt()) admit();
    if (!socket.ok()) return system_error("cannot connect to it");
    const int number = socket->get();
    if (!job::trusted_peer(number)) return fail(ErrorClass::access, "it belongs to another user");
    if (!watch(EPOLL_CTL_ADD, number, 0)) return system_error("cannot watch its socket");
    connections_[number] = {std::move(*socket), peer};
    return Route{peer, static_cast<std::uint64_t>(number)};
  }

  Start send(Route route, Head head, Body body, Operation* /*operation*/) override {
    std::array parts{iovec{const_cast<std::byte*>(head.data()), head.size()},
                     iovec{const_cast<std::byte*>(body.data()), body.size()}};
    const msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    const int socket = static_cast<int>(route.handle);
    if (sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) >= 0) return Start::done;
    if (errno == EAGAIN)
      watch(EPOLL_CTL_MOD, socket, EPOLLOUT);
    else
      listener_.broken(route.peer, std::strerror(errno));
    return Start::refused;
  }

  bool progress() override {
    // While nobody is connected, the system call would only slow the rank's other traffic down.
    constexpr int kSkipped = 64;
    if (connections_.empty() && --skips_ > 0) return false;
    skips_ = kSkipped;
    std::array<epoll_event, 16> ready;
    const int count = epoll_wait(events_.get(), ready.data(), ready.size(), 0);
    for (int i = 0; i < count; ++i) handle(ready[i].data.fd, ready[i].events);
    return count > 0;
  }

  Sleep prepare_to_sleep() override {
    skips_ = 0;
    epoll_event ready{};
    return epoll_wait(events_.get(), &ready, 1, 0) > 0 ? Sleep::not_yet : Sleep::deeply;
  }

 private:
  static constexpr int kIncoming = -1;
  struct Connection {
    Descriptor socket;
    int peer = kIncoming;
  };

  bool watch(int action, int socket, std::uint32_t events) {
    epoll_event event{events, {.fd = socket}};
    return epoll_ctl(events_.get(), action, socket, &event) == 0;
  }

  void handle(int socket, std::uint32_t events) {
    if (socket == door_.get()) return admit();
    const int peer = connections_[socket].peer;
    if (peer == kIncoming) return read(socket);
    if (!(events & (EPOLLHUP | EPOLLERR))) return static_cast<void>(watch(EPOLL_CTL_MOD, socket, 0));
    close(socket);
    listener_.broken(peer, "its process has ended");
  }

  void admit() {
    Descriptor socket(accept4(door_.get(), nullptr, nullptr, SOCK_CLOEXEC));
    if (!socket && (errno == EMFILE || errno == ENFILE))
      return listener_.deafened(system_error("cannot take a connection from another job"));
    const int number = socket.get();
    if (socket && job::trusted_peer(number) && watch(EPOLL_CTL_ADD, number, EPOLLIN))
      connections_[number] = {std::move(socket)};
  }

  void read(int socket) {
    const ssize_t bytes = recv(socket, packet_.data(), packet_.size(), MSG_DONTWAIT);
    if (bytes >= kHeadBytes)
      return listener_.arrived(Body(packet_).first<kHeadBytes>(),
                               Body(packet_).first(bytes).subspan(kHeadBytes));
    if (bytes < 0 && errno == EAGAIN) return;
    close(socket);
  }

  // A child that the program has forked may keep the socket open, and so among the events.
  void close(int socket) {
    watch(EPOLL_CTL_DEL, socket, 0);
    connections_.erase(socket);
  }

  Listener& listener_;
  std::string machine_;
  Descriptor door_;
  Descriptor events_;
  std::unordered_map<int, Connection> connections_;  // by socket
  int skips_ = 0;
  std::array<std::byte, kHeadBytes + kLargestBody> packet_;
};

}  // namespace

Opened open_unix(Listener& listener) {
  auto transport = std::make_unique<Unix>(listener);
  SHOAL_TRY(transport->open());
  return {std::move(transport)};
}

}  // namespace shoal::net
