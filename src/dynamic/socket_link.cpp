#include "dynamic/socket_link.hpp"

#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstring>

#include "diagnosis/wording.hpp"

namespace shoal::dynamic {
namespace {

constexpr std::array<char, 24> kGreeting{"Shoal " SHOAL_VERSION};
// A socket that keeps message boundaries takes a piece whole or not at all.
constexpr std::size_t kPiece = 16 << 10;

class SocketLink final : public Link {
 public:
  SocketLink(p2p::Engine& engine, job::Descriptor socket) : engine_(engine), socket_(std::move(socket)) {}

  Error exchange(std::string_view own, std::span<char> other) override {
    const char* failure = nullptr;
    const auto moved = [&](ssize_t bytes) -> std::size_t {
      if (bytes == 0) failure = "the other end has closed it";
      if (bytes < 0 && errno != EAGAIN && errno != EINTR) failure = std::strerror(errno);
      return std::max<ssize_t>(bytes, 0);
    };
    await_outside(engine_, [&](Sockets& sockets) {
      const int socket = socket_.get();
      sockets = {socket};
      if (!own.empty())
        own.remove_prefix(
            moved(send(socket, own.data(), std::min(own.size(), kPiece), MSG_DONTWAIT | MSG_NOSIGNAL)));
      if (!other.empty())
        other = other.subspan(moved(recv(socket, other.data(), other.size(), MSG_DONTWAIT)));
      return failure || (own.empty() && other.empty());
    });
    return failure ? fail(ErrorClass::port, "the connection to the other group failed: {}", failure)
                   : Error();
  }

 private:
  p2p::Engine& engine_;
  job::Descriptor socket_;
};

}  // namespace

void await_outside(p2p::Engine& engine, const std::function<bool(Sockets&)>& done) {
  const auto look = [&] {
    Sockets sockets;
    if (done(sockets)) return true;
    // Without the alarm, the wait ends only later.
    for (const int socket : sockets)
      (void)engine.node.host.watch(socket, engine.node.bell(engine.node.rank).word);
    return false;
  };
  engine.wait_until(look, [](diagnosis::Wait& wait) { wait.needs.insert({{diagnosis::kOtherJob}}); });
}

NewLink link_over(p2p::Engine& engine, job::Descriptor socket) {
  std::unique_ptr<Link> link = std::make_unique<SocketLink>(engine, std::move(socket));
  auto greeting = kGreeting;
  SHOAL_TRY(link->exchange({kGreeting.data(), kGreeting.size()}, greeting));
  if (greeting != kGreeting)
    return fail(ErrorClass::port, "the other end is not an MPI call on {}", kGreeting.data());
  return link;
}

}  // namespace shoal::dynamic
