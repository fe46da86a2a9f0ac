#include "launcher/launch.hpp"

#include <fcntl.h>

#include <numeric>

#include "base/settings.hpp"
#include "launcher/cluster.hpp"
#include "launcher/crew.hpp"
#include "launcher/hosts.hpp"
#include "launcher/mapping.hpp"
#include "launcher/spawned.hpp"
#include "launcher/torch.hpp"

namespace shoal::launcher {
namespace {

// Keeps later descriptors from landing on a standard stream that was closed.
void open_standard_streams() {
  for (int stream = 0; stream < 3; ++stream)
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
}

Result<Verdict> run_here(Plan plan, const Words& hosts, const Review& review) {
  const bool counts = counts_cpus(plan);
  SHOAL_LET(cpus, counts || needs_topology(plan) ? discover_cpus() : std::vector<Cpu>());
  SHOAL_LET(host_by_rank, map_ranks(plan, hosts, {&cpus, 1}));
  SHOAL_TRY(choose_torch_master(plan, "127.0.0.1"));
  SHOAL_LET(identity, job::Identity::draw());
  const auto terms = Supervisor::Terms::of(plan, identity.id);

  Loop loop;
  Stewards stewards{.by_rank = std::vector<int>(host_by_rank.size())};
  Crew crew(loop, stewards.tell(), {std::move(plan), stewards.by_rank});
  SHOAL_TRY(crew.prepare(cpus, identity));
  stewards.reachable[0] = [&](const Order& order) { crew.steward().obey(order); };
  crew.start();
  Verdict verdict = Supervisor(loop, stewards, terms).supervise();
  review(verdict);
  verdict.status = crew.finish(verdict.status, verdict.report);
  return verdict;
}

Result<Verdict> run(Plan plan, const Review& review) {
  SHOAL_LET(hosts, settle_hosts(plan));
  bequeath_universe(plan, hosts.size() > 1);
  // Hosts that get no rank are left alone, where that can be known without asking them.
  std::vector<int> used(hosts.size());
  std::iota(used.begin(), used.end(), 0);
  if (hosts.size() > 1 && !counts_cpus(plan)) {
    SHOAL_LET(host_by_rank, map_ranks(plan, hosts, {}));
    const std::set<int> distinct(host_by_rank.begin(), host_by_rank.end());
    used.assign(distinct.begin(), distinct.end());
  }
  if (used.size() == 1 && is_this_host(hosts[used.front()])) return run_here(std::move(plan), hosts, review);
  return run_on_cluster(std::move(plan), hosts, used, review);
}

}  // namespace

Result<int> launch(Plan plan, const Review& review) {
  open_standard_streams();
  // Only the outermost launcher speaks up, so that it is said once.
  if (settings::kJob.value().empty()) settings::report_misspelt();
  unsetenv(settings::kParent.name);   // a job that a spawned rank merely runs has no parent
  unsetenv(settings::kProfile.name);  // nor would anybody read its profile
  SHOAL_LET(verdict, run(std::move(plan), review));
  // A shell stops its script or loop only if the command died of the interrupt.
  if (verdict.signal == SIGINT) raise(SIGINT);
  return verdict.status;
}

int exit_status_for(const Error& error) {
  switch (error.kind()) {
    case ErrorClass::arg:
      return 2;
    case ErrorClass::access:
      return 126;
    case ErrorClass::no_such_file:
      return 127;
    default:
      return 1;
  }
}

}  // namespace shoal::launcher
