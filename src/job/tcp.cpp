#include "job/tcp.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <netinet/tcp.h>

#include <cerrno>
#include <charconv>
#include <climits>
#include <memory>

namespace shoal::job {
namespace {

constexpr int kSecondsBetweenProbes = 2;
constexpr int kMillisecondsOfSilence = 20'000;

// A listener hands these on.
constexpr int kOptions[][3] = {
    {IPPROTO_IPV6, IPV6_V6ONLY, 0},
    {IPPROTO_TCP, TCP_NODELAY, 1},
    {SOL_SOCKET, SO_KEEPALIVE, 1},
    {IPPROTO_TCP, TCP_KEEPIDLE, kSecondsBetweenProbes},
    {IPPROTO_TCP, TCP_KEEPINTVL, kSecondsBetweenProbes},
    // It bounds unanswered probes, and also unacknowledged data, during which there are none.
    {IPPROTO_TCP, TCP_USER_TIMEOUT, kMillisecondsOfSilence}};

// `use` is bind() or connect().
Result<Descriptor> socket_for(const std::string& address, int port,
                              int (*use)(int, const sockaddr*, socklen_t)) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (const int failure = getaddrinfo(address.c_str(), std::to_string(port).c_str(), &hints, &found))
    return fail(ErrorClass::other, "{}: {}", address, gai_strerror(failure));
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  Descriptor made(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (!made) return system_error(address);
  for (const auto& [level, option, value] : kOptions)
    setsockopt(made.get(), level, option, &value, sizeof value);
  if (use(made.get(), found->ai_addr, found->ai_addrlen) != 0 && errno != EINPROGRESS)
    return system_error(address);
  return made;
}

}  // namespace

Result<std::vector<OwnAddress>> own_addresses() {
  ifaddrs* all = nullptr;
  if (getifaddrs(&all) != 0) return system_error("cannot list this host's addresses");
  const std::unique_ptr<ifaddrs, decltype(&freeifaddrs)> owner(all, freeifaddrs);
  std::vector<OwnAddress> addresses;
  for (const ifaddrs* one = all; one; one = one->ifa_next) {
    char name[NI_MAXHOST];
    if ((one->ifa_flags & IFF_UP) && one->ifa_addr &&
        getnameinfo(one->ifa_addr, sizeof(sockaddr_in6), name, sizeof name, nullptr, 0, NI_NUMERICHOST) ==
            0 &&
        std::string_view(name).find('%') == std::string_view::npos)
      addresses.push_back({name, one->ifa_name, (one->ifa_flags & IFF_LOOPBACK) != 0});
  }
  return addresses;
}

Result<TcpListener> listen_on(const std::string& address) {
  auto bound = socket_for(address, 0, bind);
  if (!bound.ok()) return fail(ErrorClass::other, "cannot listen on {}", bound.take_error().message());
  sockaddr_in6 name{};  // the port lies at the same place in both families
  socklen_t length = sizeof name;
  if (listen(bound->get(), INT_MAX) != 0 ||
      getsockname(bound->get(), reinterpret_cast<sockaddr*>(&name), &length) != 0)
    return system_error("cannot listen on " + address);
  return TcpListener{std::move(*bound), ntohs(name.sin6_port)};
}

Result<Descriptor> dial(const std::string& address, int port) { return socket_for(address, port, connect); }

std::string hexadecimal(std::string_view bytes) {
  std::string digits;
  for (const unsigned char byte : bytes) digits += text("{:02x}", byte);
  return digits;
}

bool read_hexadecimal(std::string_view digits, std::span<unsigned char> bytes) {
  if (digits.size() != 2 * bytes.size()) return false;
  for (std::size_t i = 0; i < bytes.size(); ++i)
    if (const char* at = &digits[2 * i]; std::from_chars(at, at + 2, bytes[i], 16).ptr != at + 2)
      return false;
  return true;
}

}  // namespace shoal::job
