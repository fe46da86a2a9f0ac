#include "launcher/contact.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>
#include <sodium.h>

#include <cerrno>
#include <climits>
#include <memory>

#include "launcher/hosts.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr std::size_t kMostAddresses = 16;  // they fit in job::kMaxContact

std::string hexadecimal(std::string_view bytes) {
  std::string digits;
  for (const unsigned char byte : bytes) digits += text("{:02x}", byte);
  return digits;
}

template <class Value>
bool read_hexadecimal(std::string_view digits, Value& value) {
  return digits.size() == 2 * sizeof value &&
         sodium_hex2bin(reinterpret_cast<unsigned char*>(&value), sizeof value, digits.data(), digits.size(),
                        nullptr, nullptr, nullptr) == 0;
}

std::string this_machine() { return text("{}", job::machine_key()); }

Words own_addresses(const std::string& interface) {
  Words addresses;
  ifaddrs* all = nullptr;
  getifaddrs(&all);
  for (const ifaddrs* one = all; one && addresses.size() < kMostAddresses; one = one->ifa_next) {
    const bool wanted = interface.empty() ? (one->ifa_flags & IFF_LOOPBACK) == 0 : interface == one->ifa_name;
    char name[NI_MAXHOST];
    // An address with a scope means nothing on another host.
    if (wanted && (one->ifa_flags & IFF_UP) && one->ifa_addr &&
        getnameinfo(one->ifa_addr, sizeof(sockaddr_in6), name, sizeof name, nullptr, 0, NI_NUMERICHOST) ==
            0 &&
        std::string_view(name).find('%') == std::string_view::npos)
      addresses.emplace_back(name);
  }
  freeifaddrs(all);
  return addresses;
}

template <class Use>
job::Descriptor socket_for(const char* address, int port, Use use) {
  const addrinfo hints{.ai_flags = AI_NUMERICHOST, .ai_socktype = SOCK_STREAM};
  addrinfo* found = nullptr;
  if (getaddrinfo(address, std::to_string(port).c_str(), &hints, &found) != 0) return {};
  const std::unique_ptr<addrinfo, decltype(&freeaddrinfo)> owner(found, freeaddrinfo);
  job::Descriptor made(socket(found->ai_family, SOCK_STREAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  return made && use(made.get(), found->ai_addr, found->ai_addrlen) ? std::move(made) : job::Descriptor();
}

job::Descriptor listen_on(const char* address) {
  return socket_for(address, 0, [](int socket, const sockaddr* name, socklen_t length) {
    const int off = 0;
    setsockopt(socket, IPPROTO_IPV6, IPV6_V6ONLY, &off, sizeof off);
    return bind(socket, name, length) == 0 && listen(socket, INT_MAX) == 0;
  });
}

}  // namespace

std::string Contact::encode() const {
  Words fields{hexadecimal(job::bytes_of(identity.id)), hexadecimal(job::bytes_of(identity.secret)), machine,
               host, std::to_string(port)};
  fields.insert(fields.end(), addresses.begin(), addresses.end());
  return join(fields, ",");
}

std::optional<Contact> Contact::decode(std::string_view value) {
  const auto fields = job::split(value, ',');
  job::Identity identity;
  if (fields.size() < 5 || !read_hexadecimal(fields[0], identity.id) ||
      !read_hexadecimal(fields[1], identity.secret))
    return std::nullopt;
  return Contact{identity, std::string(fields[2]), std::string(fields[3]),
                 job::parse_natural(fields[4]).value_or(0), Words(fields.begin() + 5, fields.end())};
}

Words Contact::candidates() const { return machine == this_machine() ? Words{kLoopback} : addresses; }

Result<Door> open_door(const std::string& interface) {
  SHOAL_LET(identity, job::Identity::draw());
  Door door{listen_on(interface == "lo" ? kLoopback : "::"),
            {identity, this_machine(), host_name(), 0, own_addresses(interface)}};
  if (!door.listener && interface != "lo") door.listener = listen_on("0.0.0.0");  // a kernel without IPv6
  if (!interface.empty() && door.contact.addresses.empty())
    return bad_usage("this host has no interface '{}' with an address", interface);
  sockaddr_in6 name{};  // the port lies at the same place in both families
  socklen_t length = sizeof name;
  if (!door.listener || getsockname(door.listener.get(), reinterpret_cast<sockaddr*>(&name), &length) != 0)
    return system_error("cannot listen for the job's hosts");
  door.contact.port = ntohs(name.sin6_port);
  return door;
}

Result<job::Descriptor> dial(const std::string& address, int port) {
  int cause = EINVAL;
  job::Descriptor socket =
      socket_for(address.c_str(), port, [&](int made, const sockaddr* name, socklen_t length) {
        cause = connect(made, name, length) == 0 ? EINPROGRESS : errno;
        return cause == EINPROGRESS;
      });
  errno = cause;
  if (!socket) return system_error(address);
  return socket;
}

}  // namespace shoal::launcher
