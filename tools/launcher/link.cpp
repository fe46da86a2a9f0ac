#include "launcher/link.hpp"

#include <sys/socket.h>

#include <cerrno>
#include <cstring>

namespace shoal::launcher {

using Length = std::uint32_t;

Link::Link(Loop& loop, job::Descriptor socket, const job::Secret& secret, End end, Callback on_news)
    : secret_(secret), end_(end), outgoing_(job::bytes_of(salt_)) {
  socket_ = Watched(loop, std::move(socket), [this, on_news = std::move(on_news)] {
    read();
    flush();
    on_news();
  });
  socket_.await_room(true);
}

void Link::send(std::string_view message) {
  if (!socket_) return;
  const std::string sealed = sealer_->seal(message);
  outgoing_.append(job::bytes_of(static_cast<Length>(sealed.size()))).append(sealed);
  flush();
}

std::optional<std::string> Link::receive() {
  if (messages_.empty()) return std::nullopt;
  std::string message = std::move(messages_.front());
  messages_.pop_front();
  return message;
}

// After a failure the socket is readable, so the owner gets its news.
void Link::flush() {
  if (!socket_) return;
  const ssize_t sent =
      outgoing_.empty() ? 0 : ::send(socket_.get(), outgoing_.data(), outgoing_.size(), MSG_NOSIGNAL);
  if (sent > 0) outgoing_.erase(0, sent);
  socket_.await_room(!outgoing_.empty());
}

void Link::read() {
  char chunk[64 << 10];
  const ssize_t got = recv(socket_.get(), chunk, sizeof chunk, 0);
  if (got < 0 && (errno == EAGAIN || errno == EINTR)) return;
  if (got == 0 || (got < 0 && errno == ECONNRESET)) return close("Shoal's process there has ended");
  cut_ = got < 0;
  if (got < 0)
    return close(trusted_ ? text("it is down or cut off ({})", std::strerror(errno)) : std::strerror(errno));
  incoming_.append(chunk, got);
  digest();
}

void Link::digest() {
  if (!opener_) {
    Cipher::Salt theirs;
    if (incoming_.size() < theirs.size()) return;
    incoming_.erase(0, incoming_.copy(theirs.data(), theirs.size()));
    sealer_.emplace(secret_, salt_, theirs, end_ == End::steward);
    opener_.emplace(secret_, theirs, salt_, end_ == End::head);
    send("");
  }
  std::string_view rest = incoming_;
  for (Length length = 0; rest.size() >= sizeof length; rest.remove_prefix(sizeof length + length)) {
    std::memcpy(&length, rest.data(), sizeof length);
    const bool plausible = trusted_ || length == Cipher::kOverhead;
    if (plausible && rest.size() - sizeof length < length) break;
    auto message = plausible ? opener_->open(rest.substr(sizeof length, length)) : std::nullopt;
    if (!message) return close("what came from there was not sealed with the job's secret");
    if (std::exchange(trusted_, true)) messages_.push_back(std::move(*message));
  }
  incoming_.erase(0, incoming_.size() - rest.size());
}

void Link::close(std::string cause) {
  failure_ = std::move(cause);
  socket_ = {};
}

}  // namespace shoal::launcher
