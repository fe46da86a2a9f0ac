#include "doctor/cluster.hpp"

#include <sys/resource.h>

#include <filesystem>
#include <set>

#include "base/settings.hpp"
#include "doctor/trial.hpp"
#include "launcher/environment.hpp"
#include "launcher/handover.hpp"
#include "launcher/hosts.hpp"
#include "net/library.hpp"

namespace shoal::doctor {
namespace {

struct Deaf final : net::Listener {
  void arrived(net::Head /*head*/, net::Body /*body*/) override {}
  void ended(net::Operation& /*operation*/, Bytes /*bytes*/) override {}
  void broken(int /*peer*/, std::string_view /*cause*/) override {}
  void deafened(const Error& /*cause*/) override {}
};

std::string in_one_line(std::string_view message) {
  std::string line;
  for (const std::string_view part : job::split(message, '\n'))
    line += line.empty() ? std::string(part) : text(";{}", part.substr(1));
  return line;
}

std::string describe(const net::Transport& transport) {
  const std::string paths =
      text("long messages go in {}, and GPU memory {}", transport.takes_host_memory ? "bulk" : "packets",
           transport.takes_gpu_memory ? "straight to it" : "through the host");
  if (transport.name == "ucx")
    return text("UCX {}; {}", net::Library("libucp.so.0").find<const char*()>("ucp_get_version_string")(),
                paths);
  const unsigned version = net::Library("libfabric.so.1").find<unsigned()>("fi_version")();
  return text("libfabric {}.{} over {}; {}", version >> 16, version & 0xffff,
              transport.name.substr(transport.name.find(' ') + 1), paths);
}

// Returns the name of the library that was opened.
std::string open_chosen(Level if_none, Findings& findings) {
  Deaf listener;
  net::Opened opened = net::open_network(listener);
  if (opened.ok()) {
    findings.fact("network", describe(**opened));
    return (*opened)->name;
  }
  findings.all.push_back(
      {if_none, "network", in_one_line(opened.take_error().message()),
       "A job on one host needs neither. For several, install one, and check SHOAL_NET, UCX_* and FI_*."});
  return "";
}

void examine_network(Level if_none, Findings& findings) {
  if (!settings::kNet.value().empty()) if_none = Level::warning;
  const std::string chosen =
      try_apart("network", findings, [&](Findings& own) { return open_chosen(if_none, own); });
  if (!chosen.empty()) {
    const char* other = chosen == "ucx" ? "ofi" : "ucx";
    Findings tried;  // whatever ails a library that is not used is of no concern
    const auto open_other = [&](Findings& own) {
      setenv(settings::kNet.name, other, 1);
      return open_chosen(Level::note, own);
    };
    const bool works = !try_apart("network", tried, open_other).empty();
    findings.fact("network",
                  text("--net {} {}", other, works ? "gives " + tried.all[0].words : "does not work here"));
  }
  rlimit locked{};
  getrlimit(RLIMIT_MEMLOCK, &locked);
  if (net::has_rdma_device() && locked.rlim_cur < rlim_t{1024 * kMiB})
    findings.warn("network",
                  text("only {} of memory may be locked, and RDMA locks all that it sends",
                       size_in_words(locked.rlim_cur)),
                  "Set ulimit -l unlimited, or start a container with --ulimit memlock=-1.");
}

void examine_launchers(const std::string& prefix, Level if_none, Findings& findings) {
  if (auto starter = launcher::find_launcher({}); starter.ok())
    findings.fact("launchers", "other hosts are started by " + starter->executable);
  else
    findings.all.push_back({if_none, "launchers", std::string(starter.take_error().message())});
  const bool has_pmix = !net::Library("libpmix.so.2").check();
  findings.fact("launchers",
                has_pmix ? "ranks can join a launcher by PMI-1 or PMIx"
                         : "ranks can join a launcher by PMI-1, but not by PMIx, for want of libpmix.so.2");

  // Shoal's own are links to its command, or a wheel's scripts.
  std::vector<std::string> foreign;
  for (const char* name : {"mpiexec", "mpirun", "mpicc"}) {
    auto path = launcher::find_in_path({"", {name}, "", launcher::inherited_environment()});
    if (!path.ok()) continue;
    const std::filesystem::path file = std::filesystem::canonical(*path);
    auto script = std::filesystem::file_size(file) < 4096 ? job::read_file(file) : std::string();
    if (file.filename() != "shoal" && !(script.ok() && script->find("shoal") != std::string::npos))
      foreign.push_back(*path);
  }
  if (!foreign.empty())
    findings.note("launchers", "PATH leads to another MPI's " + list_some(foreign),
                  text("Use shoal run, or put {}/bin first in PATH.", prefix));
}

}  // namespace

void examine_cluster(const std::string& prefix, Findings& findings) {
  std::vector<launcher::Slots> slots;
  const Error error = launcher::read_allocation(slots);
  std::set<std::string> hosts;
  for (const launcher::Slots& each : slots) hosts.insert(each.host);
  const Level if_none = hosts.size() > 1 ? Level::warning : Level::note;
  examine_network(if_none, findings);
  if (error)
    findings.warn("launchers", std::string(error.message()),
                  "Name the hosts with -H, or unset the batch system's variables.");
  else if (!hosts.empty())
    findings.fact("launchers", "the allocation has " + list_some({hosts.begin(), hosts.end()}));
  examine_launchers(prefix, if_none, findings);
}

}  // namespace shoal::doctor
