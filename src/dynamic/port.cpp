#include "dynamic/port.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/tcp.h>
#include <sys/socket.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <cstring>

#include "job/protocol.hpp"

namespace shoal::dynamic {
namespace {

constexpr std::string_view kScheme = "shoal://";
constexpr std::size_t kLongestName = 255;  // what MPICH's ABI has room for
constexpr std::size_t kMostUnproven = 256;
constexpr int kFlags = SOCK_CLOEXEC | SOCK_NONBLOCK;

std::string socket_name(std::string_view id) { return text("shoal-port-{}", id); }

bool parse_secret(std::string_view digits, job::Secret& secret) {
  if (digits.size() != 2 * secret.size()) return false;
  for (std::size_t i = 0; i < secret.size(); ++i)
    if (const char* at = &digits[2 * i]; std::from_chars(at, at + 2, secret[i], 16).ptr != at + 2)
      return false;
  return true;
}

// In a time that does not depend on where they differ.
bool same(const job::Secret& a, const job::Secret& b) {
  unsigned difference = 0;
  for (std::size_t i = 0; i < a.size(); ++i) difference |= a[i] ^ b[i];
  return difference == 0;
}

// A listener hands these on. A host that dies is noticed within 20 s.
job::Descriptor tcp_socket() {
  job::Descriptor tcp(socket(AF_INET, SOCK_STREAM | kFlags, 0));
  constexpr int kOptions[][3] = {{SOL_SOCKET, SO_KEEPALIVE, 1},
                                 {IPPROTO_TCP, TCP_NODELAY, 1},
                                 {IPPROTO_TCP, TCP_KEEPIDLE, 5},
                                 {IPPROTO_TCP, TCP_KEEPINTVL, 5},
                                 {IPPROTO_TCP, TCP_USER_TIMEOUT, 20'000}};
  for (const auto& [level, option, value] : kOptions)
    setsockopt(tcp.get(), level, option, &value, sizeof value);
  return tcp;
}

// Each with a comma before it.
Result<std::string> own_addresses(std::size_t room) {
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return system_error("cannot list this host's addresses");
  std::string list;
  for (const ifaddrs* at = interfaces; at && list.size() + INET_ADDRSTRLEN <= room; at = at->ifa_next) {
    if (!at->ifa_addr || at->ifa_addr->sa_family != AF_INET ||
        (at->ifa_flags & (IFF_UP | IFF_LOOPBACK)) != IFF_UP)
      continue;
    char address[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &reinterpret_cast<const sockaddr_in*>(at->ifa_addr)->sin_addr, address,
              sizeof address);
    list += text(",{}", address);
  }
  freeifaddrs(interfaces);
  return list;
}

Result<job::Descriptor> take_from(const job::Descriptor& listener) {
  job::Descriptor caller(accept4(listener.get(), nullptr, nullptr, kFlags));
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
  port->name_ = text("{}{:016x}/{}/", kScheme, job::machine_key(), id);
  for (const unsigned byte : identity.secret) port->name_ += text("{:02x}", byte);
  if (to_other_hosts) SHOAL_TRY(port->listen_to_other_hosts());
  return port;
}

Error Port::listen_to_other_hosts() {
  SHOAL_LET(addresses, own_addresses(kLongestName - name_.size() - std::strlen("/65535")));
  if (addresses.empty()) return {};
  remote_ = tcp_socket();
  sockaddr_in bound{};
  socklen_t length = sizeof bound;
  if (listen(remote_.get(), INT_MAX) != 0 ||
      getsockname(remote_.get(), reinterpret_cast<sockaddr*>(&bound), &length) != 0)
    return system_error("cannot listen for other hosts");
  name_ += text("/{}/{}", ntohs(bound.sin_port), addresses.substr(1));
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
  if ((fields.size() != 3 && fields.size() != 5) || !parse_secret(fields[2], call.secret_))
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
  SHOAL_LET(own, own_addresses(SIZE_MAX));
  own += ',';
  for (const std::string_view address : job::split(fields[4], ',')) {
    sockaddr_in to{AF_INET, htons(static_cast<std::uint16_t>(number))};
    if (number == 0 || number > UINT16_MAX ||
        inet_pton(AF_INET, std::string(address).c_str(), &to.sin_addr) != 1)
      return malformed();
    // Hosts share some addresses, such as a container bridge's. Any user here could be listening on those.
    if (own.find(text(",{},", address)) != std::string::npos) continue;
    job::Descriptor socket = tcp_socket();
    if (connect(socket.get(), reinterpret_cast<const sockaddr*>(&to), sizeof to) == 0 || errno == EINPROGRESS)
      call.attempts_.push_back({std::move(socket), true});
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
