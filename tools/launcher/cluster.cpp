#include "launcher/cluster.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/codec.hpp"
#include "launcher/crew.hpp"
#include "launcher/feed.hpp"
#include "launcher/handover.hpp"
#include "launcher/head.hpp"
#include "launcher/hosts.hpp"
#include "launcher/launch.hpp"
#include "launcher/mapping.hpp"
#include "launcher/torch.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeForNextHost = 25s;
constexpr auto kGlance = 100ms;
constexpr std::size_t kMostNames = 8;

Error check_streams(const Plan& plan) {
  for (const std::string& pattern : plan.output.file)
    if (!pattern.empty() && pattern.find("%r") == std::string::npos &&
        pattern.find("%h") == std::string::npos)
      return bad_usage("the hosts would overwrite each other's output in {}; put %r or %h in the name",
                       pattern);
  return {};
}

class Cluster {
 public:
  Cluster(Plan plan, const Words& hosts, std::vector<int> used)
      : plan_(std::move(plan)), hosts_(hosts), used_(std::move(used)), cpus_(hosts.size()) {}

  Result<Verdict> run(const Review& review) {
    SHOAL_LET(door, open_door(plan_.remote.launcher == "fork" ? "lo" : plan_.remote.interface));
    const Contact contact = door.contact;
    Head head(loop_, stewards_, std::move(door));
    head.on_fed = [this](int steward) { feeder_.fed(steward); };
    Words names;
    for (const int host : used_) names.push_back(hosts_[host]);
    SHOAL_TRY(handover_.start(plan_, names, contact.encode()));

    Error error = assemble();
    head.close_door();
    if (!error) error = deal();
    Verdict verdict =
        error ? Verdict{exit_status_for(error), text("shoal: {}\n", error.message())} : supervise(contact);
    const bool all_left = head.dismiss(verdict.status);
    if (!handover_.finish(all_left && !error) && verdict.status == 0)
      verdict = {
          1, verdict.report + text("shoal: the ranks ended well, but {} did not, so output may be missing\n",
                                   handover_.name())};
    review(verdict);
    job::write_all(STDERR_FILENO, verdict.report);
    return verdict;
  }

 private:
  Error greet(const Event& event) {
    auto greeting = decode<Greeting>(event.body);
    const std::string name = greeting ? greeting->name : "";
    auto found = std::find_if(used_.begin(), used_.end(),
                              [&](int host) { return same_name(without_user(hosts_[host]), name); });
    if (const auto position = job::parse_natural(name); position && *position < std::ssize(used_))
      found = used_.begin() + *position;
    if (found == used_.end() || !steward_of_.emplace(*found, event.steward).second)
      return fail(ErrorClass::other, "{} started a host '{}' that was not asked for", handover_.name(), name);
    stewards_.hosts[event.steward] = without_user(hosts_[*found]);
    cpus_[*found] = std::move(greeting->cpus);
    return {};
  }

  std::string missing_hosts() const {
    Words names;
    for (const int host : used_)
      if (!steward_of_.contains(host)) names.push_back(hosts_[host]);
    const std::size_t shown = std::min(names.size(), kMostNames);
    return join(std::span(names).first(shown), ", ") +
           (shown < names.size() ? text(" and {} more", names.size() - shown) : "");
  }

  Error assemble() {
    for (Clock::time_point deadline = Clock::now() + kTimeForNextHost; steward_of_.size() < used_.size();) {
      if (handover_.has_ended())
        return fail(ErrorClass::other, "{} ended without starting Shoal on {}", handover_.name(),
                    missing_hosts());
      // Slurm says for itself why it waits, and knows of hosts that are down.
      if (Clock::now() > deadline && handover_.name() != "srun")
        return fail(ErrorClass::other, "nothing has been heard of {} for {} s after {} began to start it",
                    missing_hosts(), kTimeForNextHost.count(), handover_.name());
      loop_.turn(Clock::now() + kGlance);
      for (const Event& event : std::exchange(stewards_.events, {})) {
        if (event.kind == Event::Kind::failed) return fail(ErrorClass::other, "{}", event.body);
        if (event.kind == Event::Kind::lost && stewards_.hosts.contains(event.steward))
          return fail(ErrorClass::other, "lost contact with host {}: {}", stewards_.hosts[event.steward],
                      event.body);
        if (event.kind != Event::Kind::greeting) continue;
        SHOAL_TRY(greet(event));
        deadline = Clock::now() + kTimeForNextHost;
      }
    }
    return {};
  }

  Error deal() {
    SHOAL_LET(host_by_rank, map_ranks(plan_, hosts_, cpus_));
    const std::string& first = hosts_[host_by_rank.front()];
    SHOAL_TRY(choose_torch_master(plan_, plan_.remote.launcher == "fork" ? "127.0.0.1"
                                         : is_this_host(first)           ? host_name()
                                                                         : without_user(first)));
    // Programs size their thread pools by this, and srun was not shown it.
    if (const char* cpus = std::getenv("SLURM_CPUS_PER_TASK"))
      plan_.environment.emplace("SLURM_CPUS_PER_TASK", cpus);
    for (const int host : host_by_rank) stewards_.by_rank.push_back(steward_of_[host]);
    Share share{plan_, stewards_.by_rank};
    for (const auto& [host, steward] : steward_of_) {
      share.steward = steward;
      stewards_.order(steward, {Order::Kind::start, 0, encode(share)});
    }
    return feeder_.start(plan_.input_rank);
  }

  Verdict supervise(const Contact& contact) {
    const Signals signals(loop_, [&](int signal, pid_t /*sender*/) {
      if (signal != SIGCHLD) stewards_.events.push_back({Event::Kind::signalled, 0, signal});
    });
    return Supervisor(loop_, stewards_, Supervisor::Terms::of(plan_, contact.identity.id)).supervise();
  }

  Plan plan_;
  const Words& hosts_;
  std::vector<int> used_;
  std::vector<std::vector<Cpu>> cpus_;  // by host
  std::map<int, int> steward_of_;       // a host
  Loop loop_;
  Stewards stewards_;
  Feeder feeder_{loop_, stewards_};
  Handover handover_;
};

}  // namespace

Result<Verdict> run_on_cluster(Plan plan, const Words& hosts, std::vector<int> used, const Review& review) {
  SHOAL_TRY(check_streams(plan));
  return Cluster(std::move(plan), hosts, std::move(used)).run(review);
}

}  // namespace shoal::launcher
