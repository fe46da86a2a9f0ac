#include "launcher/contact.hpp"

#include "job/tcp.hpp"
#include "launcher/hosts.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

constexpr const char* kLoopback = "127.0.0.1";
constexpr std::size_t kMostAddresses = 16;  // they fit in job::kMaxContact

std::string this_machine() { return text("{}", job::machine_key()); }

}  // namespace

std::string Contact::encode() const {
  Words fields{job::hexadecimal(job::bytes_of(identity.id)), job::hexadecimal(job::bytes_of(identity.secret)),
               machine, host, std::to_string(port)};
  fields.insert(fields.end(), addresses.begin(), addresses.end());
  return join(fields, ",");
}

std::optional<Contact> Contact::decode(std::string_view value) {
  const auto fields = job::split(value, ',');
  job::Identity identity;
  const std::span id(reinterpret_cast<unsigned char*>(&identity.id), sizeof identity.id);
  if (fields.size() < 5 || !job::read_hexadecimal(fields[0], id) ||
      !job::read_hexadecimal(fields[1], identity.secret))
    return std::nullopt;
  return Contact{identity, std::string(fields[2]), std::string(fields[3]),
                 job::parse_natural(fields[4]).value_or(0), Words(fields.begin() + 5, fields.end())};
}

Words Contact::candidates() const { return machine == this_machine() ? Words{kLoopback} : addresses; }

Result<Door> open_door(const std::string& interface) {
  SHOAL_LET(identity, job::Identity::draw());
  auto own = job::own_addresses();  // a sandbox may refuse, and a job on one host needs none
  Words offered;
  for (const job::OwnAddress& one : own.ok() ? *own : std::vector<job::OwnAddress>())
    if (offered.size() < kMostAddresses && (interface.empty() ? !one.loopback : one.interface == interface))
      offered.push_back(one.address);
  if (!interface.empty() && offered.empty())
    return bad_usage("this host has no interface '{}' with an address", interface);
  auto listener = job::listen_on(interface == "lo" ? kLoopback : "::");
  if (!listener.ok() && interface != "lo") listener = job::listen_on("0.0.0.0");  // a kernel without IPv6
  if (!listener.ok()) return listener.take_error();
  return Door{std::move(listener->socket), {identity, this_machine(), host_name(), listener->port, offered}};
}

}  // namespace shoal::launcher
