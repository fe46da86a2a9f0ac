#include "launcher/hosts.hpp"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

#include "job/system.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

// A name without a domain matches the same name with one.
bool same_name(std::string_view first, std::string_view second) {
  const auto shortens = [](std::string_view whole, std::string_view part) {
    return lower_case(whole.substr(0, whole.find('.'))) == lower_case(part);
  };
  return lower_case(first) == lower_case(second) || shortens(first, second) || shortens(second, first);
}

bool is_own_address(int family, const void* address) {
  if (family == AF_INET ? *static_cast<const unsigned char*>(address) == IN_LOOPBACKNET
                        : std::memcmp(address, &in6addr_loopback, sizeof(in6_addr)) == 0)
    return true;
  ifaddrs* interfaces = nullptr;
  if (getifaddrs(&interfaces) != 0) return false;
  bool found = false;
  for (const ifaddrs* interface = interfaces; interface && !found; interface = interface->ifa_next) {
    sockaddr* own = interface->ifa_addr;
    if (!own || own->sa_family != family) continue;
    found =
        family == AF_INET
            ? std::memcmp(address, &reinterpret_cast<sockaddr_in*>(own)->sin_addr, sizeof(in_addr)) == 0
            : std::memcmp(address, &reinterpret_cast<sockaddr_in6*>(own)->sin6_addr, sizeof(in6_addr)) == 0;
  }
  freeifaddrs(interfaces);
  return found;
}

bool is_alias_in_etc_hosts(std::string_view name) {
  bool found = false;
  while (const hostent* entry = found ? nullptr : gethostent()) {
    bool named = same_name(name, entry->h_name);
    for (char** alias = entry->h_aliases; *alias; ++alias) named = named || same_name(name, *alias);
    found = named && is_own_address(entry->h_addrtype, entry->h_addr_list[0]);
  }
  endhostent();
  return found;
}

bool is_this_host(const std::string& name) {
  in6_addr address{};
  for (const int family : {AF_INET, AF_INET6})
    if (inet_pton(family, name.c_str(), &address) == 1) return is_own_address(family, &address);
  return same_name(name, "localhost") || same_name(name, host_name()) || is_alias_in_etc_hosts(name);
}

// Checks "[user@]host[:count[:adapter]]" and returns the count, or 0 without one.
Result<int> read_entry(std::string_view entry) {
  entry.remove_prefix(entry.find('@') + 1);
  in6_addr address{};
  const bool bare_ipv6 = inet_pton(AF_INET6, std::string(entry).c_str(), &address) == 1;
  const std::size_t bracket = entry.starts_with('[') ? entry.find(']') : 0;
  const std::string_view host = bare_ipv6 ? entry : entry.substr(0, entry.find(':', bracket));
  SHOAL_TRY(require_this_host(bracket != 0 && host.ends_with(']') ? host.substr(1, host.size() - 2) : host));
  if (host.size() == entry.size()) return 0;
  return parse_count(job::split(entry.substr(host.size() + 1), ':').front());
}

// People write "slots = 4" and "host: 4" too, and put a comment right after a word.
std::string tighten(const Words& words) {
  std::string line;
  for (const std::string& word : words) {
    const bool glued = line.empty() || line.ends_with('=') || line.ends_with(':') || word.starts_with('=') ||
                       word.starts_with(':');
    line.append(glued ? "" : " ").append(word);
  }
  return line.substr(0, line.find('#'));
}

Result<int> read_line(const Words& words) {
  const std::string line = tighten(words);
  const auto fields = job::split(line, ' ');
  SHOAL_LET(slots, read_entry(fields.front()));
  int most = 0;
  for (const std::string_view field : std::span(fields).subspan(1)) {
    const std::size_t equals = field.find('=');
    const std::string key = equals == std::string_view::npos ? "" : lower_case(field.substr(0, equals));
    if (key == "ifhn" || key == "user" || key == "username" || key == "port") continue;  // how to reach it
    const bool is_limit = key == "max_slots" || key == "max-slots";
    if (!is_limit && key != "slots" && key != "cpu" && key != "count")
      return bad_usage("cannot tell what '{}' means; write one host a line, as HOST, HOST:N or HOST slots=N",
                       field);
    SHOAL_LET(count, parse_count(field.substr(equals + 1)));
    if (!is_limit && slots != 0 && slots != count)
      return bad_usage("both {} and {} slots are given", slots, count);
    (is_limit ? most : slots) = count;
  }
  return slots != 0 ? slots : most;
}

}  // namespace

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

Error require_this_host(std::string_view name) {
  if (name.empty()) return bad_usage("a host name is missing");
  if (is_this_host(std::string(name))) return {};
  return bad_usage("host '{}' is not this machine ({}), and Shoal runs a job on one node only", name,
                   host_name());
}

Result<int> read_host_list(std::string_view list) {
  int total = 0;
  for (const std::string_view entry : job::split(list, ',')) {
    SHOAL_LET(slots, read_entry(entry));
    total = std::min(total + std::max(slots, 1), kMaxRanks);
  }
  return total;
}

Result<int> read_host_file(const std::string& path) {
  int total = 0;
  bool counted = false;
  SHOAL_TRY(for_each_line(path, [&](const Words& words) -> Error {
    SHOAL_LET(slots, read_line(words));
    counted = total != 0 || slots != 0;
    total = std::min(total + std::max(slots, 1), kMaxRanks);
    return {};
  }));
  return counted ? total : 0;
}

}  // namespace shoal::launcher
