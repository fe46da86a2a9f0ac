#include "launcher/hosts.hpp"

#include <arpa/inet.h>
#include <netdb.h>
#include <sys/utsname.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>

#include "job/tcp.hpp"
#include "launcher/environment.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

bool is_own_address(int family, const void* address) {
  static auto own = job::own_addresses();
  char numeric[INET6_ADDRSTRLEN];
  return inet_ntop(family, address, numeric, sizeof numeric) &&
         (std::string_view(numeric).starts_with("127.") || std::string_view(numeric) == "::1" ||
          (own.ok() && std::any_of(own->begin(), own->end(),
                                   [&](const job::OwnAddress& one) { return one.address == numeric; })));
}

Words own_names_in_etc_hosts() {
  Words names;
  while (const hostent* entry = gethostent()) {
    if (!is_own_address(entry->h_addrtype, entry->h_addr_list[0])) continue;
    names.emplace_back(entry->h_name);
    for (char** alias = entry->h_aliases; *alias; ++alias) names.emplace_back(*alias);
  }
  endhostent();
  return names;
}

// "[user@]host[:count[:adapter]]"
Result<Slots> read_entry(std::string_view entry) {
  const std::string_view user = entry.substr(0, entry.find('@') + 1);
  entry.remove_prefix(user.size());
  in6_addr address{};
  const bool bare_ipv6 = inet_pton(AF_INET6, std::string(entry).c_str(), &address) == 1;
  const std::size_t bracket = entry.starts_with('[') ? entry.find(']') : 0;
  const std::string_view host = bare_ipv6 ? entry : entry.substr(0, entry.find(':', bracket));
  Slots slots{
      text("{}{}", user, bracket != 0 && host.ends_with(']') ? host.substr(1, host.size() - 2) : host)};
  SHOAL_TRY(check_host_name(slots.host));
  if (host.size() == entry.size()) return slots;
  SHOAL_LET(count, parse_count(job::split(entry.substr(host.size() + 1), ':').front()));
  slots.count = count;
  return slots;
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

Result<Slots> read_line(const Words& words) {
  const std::string line = tighten(words);
  const auto fields = job::split(line, ' ');
  SHOAL_LET(slots, read_entry(fields.front()));
  int most = 0;
  for (const std::string_view field : std::span(fields).subspan(1)) {
    const std::size_t equals = field.find('=');
    const std::string key = equals == std::string_view::npos ? "" : lower_case(field.substr(0, equals));
    const std::string_view value = field.substr(equals + 1);
    if (key == "ifhn") continue;  // the network library chooses
    if (key == "port") return bad_usage("a port cannot be passed on to ssh; put it in ~/.ssh/config");
    if (key == "user" || key == "username") {
      slots.host = text("{}@{}", value, without_user(slots.host));
      SHOAL_TRY(check_host_name(slots.host));
      continue;
    }
    const bool is_limit = key == "max_slots" || key == "max-slots";
    if (!is_limit && key != "slots" && key != "cpu" && key != "count")
      return bad_usage("cannot tell what '{}' means; write one host a line, as HOST, HOST:N or HOST slots=N",
                       field);
    SHOAL_LET(count, parse_count(value));
    if (!is_limit && slots.count != 0 && slots.count != count)
      return bad_usage("both {} and {} slots are given", slots.count, count);
    (is_limit ? most : slots.count) = count;
  }
  if (slots.count == 0) slots.count = most;
  return slots;
}

}  // namespace

std::string host_name() {
  utsname system{};
  uname(&system);
  return system.nodename;
}

std::string_view without_user(std::string_view host) { return host.substr(host.find('@') + 1); }

bool same_name(std::string_view first, std::string_view second) {
  const auto shortens = [](std::string_view whole, std::string_view part) {
    return lower_case(whole.substr(0, whole.find('.'))) == lower_case(part);
  };
  return lower_case(first) == lower_case(second) || shortens(first, second) || shortens(second, first);
}

bool is_this_host(std::string_view host) {
  const std::string name(without_user(host));
  in6_addr address{};
  for (const int family : {AF_INET, AF_INET6})
    if (inet_pton(family, name.c_str(), &address) == 1) return is_own_address(family, &address);
  const char* in_slurm = std::getenv("SLURMD_NODENAME");
  const auto same = [&](std::string_view other) { return same_name(name, other); };
  if (same("localhost") || same(host_name()) || (in_slurm && name == in_slurm)) return true;
  // Read once, because a cluster's file has a line for each of the hosts that are asked about.
  static const Words aliases = own_names_in_etc_hosts();
  return std::any_of(aliases.begin(), aliases.end(), same);
}

Error check_host_name(std::string_view host) {
  const std::string_view name = without_user(host);
  if (name.empty()) return bad_usage("a host name is missing");
  const auto plain = [](unsigned char letter) {
    return std::isalnum(letter) || std::strchr("-._:@", letter);
  };
  // ssh would take a leading dash for an option, and a number for an address.
  if (std::all_of(host.begin(), host.end(), plain) && host[0] != '-' && name[0] != '-' &&
      !job::parse_natural(name))
    return {};
  return bad_usage("'{}' is not the name or address of one host", host);
}

Error read_host_list(std::string_view list, std::vector<Slots>& hosts) {
  for (const std::string_view entry : job::split(list, ',')) {
    SHOAL_LET(slots, read_entry(entry));
    hosts.push_back({slots.host, std::max(slots.count, 1)});
  }
  return {};
}

Error read_host_file(const std::string& path, std::vector<Slots>& hosts) {
  return for_each_line(path, [&](const Words& words) -> Error {
    SHOAL_LET(slots, read_line(words));
    hosts.push_back(slots);
    return {};
  });
}

Error read_slurm_hosts(const std::string& nodes, std::string_view tasks, std::vector<Slots>& hosts) {
  std::string names = nodes;
  if (nodes.find('[') != std::string::npos) {
    SHOAL_LET(lines,
              output_of({"scontrol", {"scontrol", "show", "hostnames", nodes}, "", inherited_environment()}));
    names = lines.substr(0, lines.find_last_not_of('\n') + 1);
    std::replace(names.begin(), names.end(), '\n', ',');
  }
  std::vector<int> counts;
  for (const std::string_view run : job::split(tasks, ',')) {
    const std::size_t times = run.find("(x");
    SHOAL_LET(count, parse_count(run.substr(0, times)));
    SHOAL_LET(
        repeats,
        parse_count(times == std::string_view::npos ? "1" : run.substr(times + 2, run.size() - times - 3)));
    counts.insert(counts.end(), repeats, count);
  }
  const auto list = job::split(names, ',');
  if (list.size() != counts.size()) return bad_usage("they name {} and {} nodes", list.size(), counts.size());
  for (std::size_t i = 0; i < list.size(); ++i) {
    SHOAL_TRY(check_host_name(list[i]));
    hosts.push_back({std::string(list[i]), counts[i]});
  }
  return {};
}

Error read_allocation(std::vector<Slots>& hosts) {
  const char* nodes = std::getenv("SLURM_JOB_NODELIST");
  const char* tasks = std::getenv("SLURM_TASKS_PER_NODE");
  // Inside a step, such as a shell from `srun --pty`, the tasks are the step's and not the allocation's.
  // The two differ in salloc's interactive step, and in a batch job that was submitted from a step.
  const char* of_step = std::getenv("SLURM_STEP_TASKS_PER_NODE");
  if (!tasks || (std::getenv("SLURM_STEP_NUM_TASKS") && (!of_step || std::string_view(of_step) == tasks)))
    tasks = std::getenv("SLURM_JOB_CPUS_PER_NODE");
  if (nodes && tasks) {
    const Error error = read_slurm_hosts(nodes, tasks, hosts);
    return error ? bad_usage("Slurm's allocation of '{}' on '{}': {}", tasks, nodes, error.message())
                 : Error();
  }
  const char* path = std::getenv("PBS_NODEFILE");
  if (!path) return {};
  SHOAL_TRY(read_host_file(path, hosts));
  for (Slots& slots : hosts) slots.count = std::max(slots.count, 1);
  return {};
}

}  // namespace shoal::launcher
