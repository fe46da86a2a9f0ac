#include "dynamic/port.hpp"

#include <arpa/inet.h>
#include <sys/socket.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "job/protocol.hpp"
#include "job/tcp.hpp"

namespace shoal::dynamic {
namespace {

constexpr std::string_view kScheme = "shoal://";
constexpr std::size_t kLongestName = 255;  // what MPICH's ABI has room for
constexpr std::size_t kMostUnproven = 256;

std::string socket_name(std::string_view id) { return text("shoal-port-{}", id); }

// In a time that does not depend on where they differ.
bool same(const job::Secret& a, const job::Secret& b) {
  unsigned difference = 0;
  for (std::size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == 0;
}

bool is_ipv4(const std::string& address) {
  in_addr bits{};
  return inet_pton(AF_INET, address.c_str(), &bits) == 1;
}

Result<job::Descriptor> take_from(const job::Descriptor& listener) {
  job::Descriptor caller(accept4(listener.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!caller && (errno == EMFILE || errno == ENFILE)) return system_error("cannot take a caller");
  return caller;
}

Error not_open() {
  return fail(ErrorClass::port, "the port has been closed, or its process has ended or cannot be reached");
}

}  // namespace

Result<std::shared_ptr<Port>> Port::open(bool to_other_hosts) {
  SHOAL_LET(identity, job::Identity::draw());
  const std::string id = text("{:016x}", identity.id);
  auto port = std::make_shared<Port>();
  SHOAL_LET(local, job::listen_at(socket_name(id)));
  port->local_ = std::move(local);
  port->secret_ = identity.secret;
  port->name_ = text("{}{:016x}/{}/{}", kScheme, job::machine_key(), id,
                     job::hexadecimal(job::bytes_of(identity.secret)));
  if (to_other_hosts) SHOAL_TRY(port->listen_to_other_hosts());
  return port;
}

Error Port::listen_to_other_hosts() {
  SHOAL_LET(own, job::own_addresses());
  const std::size_t room = kLongestName - name_.size() - std::strlen("/65535");
  std::string list;  // each with a comma before it
  for (const job::OwnAddress& one : own)
    if (!one.loopback && is_ipv4(one.address) && list.size() + one.address.size() < room)
      list += "," + one.address;
  if (list.empty()) return {};
  SHOAL_LET(listener, job::listen_on("0.0.0.0"));
  remote_ = std::move(listener.socket);
  name_ += text("/{}/{}", listener.port, list.substr(1));
  return {};
}

Result<job::Descriptor> Port::next_caller() {
  SHOAL_LET(near, take_from(local_));
  if (near && job::trusted_peer(near.get())) return std::move(near);
  SHOAL_LET(far, take_from(remote_));
  if (far) unproven_.push_back(std::move(far));
  for (auto caller = unproven_.begin(); caller != unproven_.end(); ++caller) {
    job::Secret shown{};
    const ssize_t length = recv(caller->get(), shown.data(), shown.size(), 0);
    if (length < 0 && errno == EAGAIN) continue;
    job::Descriptor taken = std::move(*caller);
    unproven_.erase(caller);
    return length == std::ssize(shown) && same(shown, secret_) ? std::move(taken) : job::Descriptor();
  }
  if (unproven_.size() > kMostUnproven) unproven_.pop_front();
  return job::Descriptor();
}

std::vector<int> Port::sockets() const {
  std::vector<int> numbers{local_.get()};
  if (remote_) numbers.push_back(remote_.get());
  for (const job::Descriptor& caller : unproven_) numbers.push_back(caller.get());
  return numbers;
}

void Port::close() {
  for (job::Descriptor* listener : {&local_, &remote_})
    shutdown(std::exchange(*listener, {}).get(), SHUT_RDWR);
  unproven_.clear();
}

Result<Call> Call::dial(std::string_view port_name) {
  const auto malformed = [] { return fail(ErrorClass::port, "it is not a name that MPI_Open_port gives"); };
  if (!port_name.starts_with(kScheme)) return malformed();
  const auto fields = job::split(port_name.substr(kScheme.size()), '/');
  Call call;
  if ((fields.size() != 3 && fields.size() != 5) || !job::read_hexadecimal(fields[2], call.secret_))
    return malformed();

  if (fields[0] == text("{:016x}", job::machine_key())) {
    auto socket = job::connect_to(socket_name(fields[1]));
    if (!socket.ok()) return not_open();
    if (!job::trusted_peer(socket->get())) return fail(ErrorClass::port, "the port belongs to another user");
    call.attempts_.push_back({std::move(*socket), false});
    return call;
  }
  if (fields.size() == 3)
    return fail(ErrorClass::port, "the port is on another host, which has no IPv4 address");
  const int number = job::parse_natural(fields[3]).value_or(0);
  SHOAL_LET(own, job::own_addresses());
  for (const std::string_view field : job::split(fields[4], ',')) {
    const std::string address(field);
    if (number == 0 || number > UINT16_MAX || !is_ipv4(address)) return malformed();
    // Hosts share some addresses, such as a container bridge's. Any user here could be listening on those.
    if (std::any_of(own.begin(), own.end(),
                    [&](const job::OwnAddress& one) { return !one.loopback && one.address == address; }))
      continue;
    if (auto socket = job::dial(address, number); socket.ok())
      call.attempts_.push_back({std::move(*socket), true});
  }
  return call;
}

Result<job::Descriptor> Call::answer() {
  for (auto& [socket, owes_secret] : attempts_) {
    char first = 0;
    const bool sends = owes_secret;
    const ssize_t length = sends ? send(socket.get(), secret_.data(), secret_.size(), MSG_NOSIGNAL)
                                 : recv(socket.get(), &first, 1, MSG_PEEK | MSG_DONTWAIT);
    if (length > 0 && !sends) return std::move(socket);
    if (length > 0)
      owes_secret = false;
    else if (length == 0 || errno != EAGAIN)
      socket = {};
  }
  std::erase_if(attempts_, [](const Attempt& attempt) { return !attempt.socket; });
  if (attempts_.empty()) return not_open();
  return job::Descriptor();
}

std::vector<int> Call::sockets() const {
  std::vector<int> numbers;
  for (const Attempt& attempt : attempts_) numbers.push_back(attempt.socket.get());
  return numbers;
}

}  // namespace shoal::dynamic
