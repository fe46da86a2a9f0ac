#include "launcher/spawned.hpp"

#include <fcntl.h>
#include <sched.h>
#include <unistd.h>

#include <csignal>
#include <cstdlib>

#include "base/settings.hpp"
#include "job/resources.hpp"
#include "job/spawning.hpp"
#include "launcher/hosts.hpp"
#include "launcher/launch.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

constexpr int kRank = STDIN_FILENO;
constexpr std::string_view kPrefix = "shoal: ";

// The line to the launcher of the spawning rank, if it has one that adopts this job.
job::Descriptor seek_adoption() {
  const auto ticket = job::Ticket::decode(settings::kJob.value());
  if (!ticket) return {};
  auto line = job::connect_to(ticket->address);
  const auto steward = line.ok() ? job::trusted_peer(line->get()) : std::nullopt;
  const job::Claim claim{.kind = job::Claim::Kind::ward, .rank = ticket->rank};
  char answer = 0;
  job::Descriptor streams[2];
  if (!steward || !job::send_message(line->get(), job::bytes_of(claim)) ||
      job::receive_message(line->get(), &answer, sizeof answer, streams) <= 0 || !streams[1])
    return {};
  dup2(streams[0].get(), STDOUT_FILENO);
  dup2(streams[1].get(), STDERR_FILENO);
  setpgid(0, 0);  // signals come from the steward, also when the rank has gone
  cpu_set_t cpus[16];
  if (sched_getaffinity(*steward, sizeof cpus, cpus) == 0) sched_setaffinity(0, sizeof cpus, cpus);
  return std::move(*line);
}

// SHOAL_HOSTS has a line for each member of Remote, and then the list of hosts.
constexpr std::array kRemoteLines{&Remote::launcher, &Remote::shell, &Remote::interface};

Error place_in_universe(Plan& plan) {
  std::vector<Slots> universe;
  const auto lines = job::split(settings::kHosts.value(), '\n');
  const bool known = lines.size() == kRemoteLines.size() + 1;
  for (std::size_t i = 0; known && i < kRemoteLines.size(); ++i) plan.remote.*kRemoteLines[i] = lines[i];
  SHOAL_TRY(read_host_list(known ? lines.back() : "localhost", universe));
  std::vector<const std::string*> hosts;  // by slot
  for (const Slots& slots : universe) hosts.insert(hosts.end(), slots.count, &slots.host);

  const auto origin = job::split(settings::kParent.value(), ' ');
  int slot = origin.size() > 1 ? job::parse_natural(origin[1]).value_or(0) : 0;
  for (const Program& program : plan.programs) slot = std::max(slot - program.ranks, 0);
  for (Program& program : plan.programs) {
    for (int i = 0, unplaced = program.hosts.empty() ? program.ranks : 0; i < unplaced; ++i)
      program.hosts.push_back({*hosts[(slot + i) % hosts.size()], 1});
    slot += program.ranks;
  }
  return {};
}

Result<Plan> plan_of(std::span<const std::string> words) {
  SHOAL_LET(plan, parse_command_line(words, Dialect::mpiexec));
  for (Program& program : plan.programs)
    for (std::string& word : program.words) word.erase(0, sizeof job::kLiteral);
  SHOAL_TRY(place_in_universe(plan));
  plan.environment[settings::kParent.name] = settings::kParent.value();
  plan.input_rank = kNoRank;
  plan.binding.enabled = false;
  return std::move(plan);
}

// Until the job has met its parents, its failure is theirs to hear of, and nobody else's.
bool has_met_parents(std::string_view report) {
  std::string_view reason = report.substr(0, report.find('\n'));
  if (reason.starts_with(kPrefix)) reason.remove_prefix(kPrefix.size());
  job::send_message(kRank, reason.empty() ? "it ended without calling MPI_Init" : reason);
  char met = 0;
  return job::receive_message(kRank, &met, sizeof met) > 0;
}

}  // namespace

void bequeath_universe(Plan& plan, bool several_hosts) {
  if (plan.environment.contains(settings::kParent.name)) return;  // it has inherited one
  unsetenv(settings::kHosts.name);
  // The ranks count one host's CPUs for themselves.
  if (!several_hosts && plan.programs.front().hosts.front().count == 0) return;
  std::int64_t size = 0;
  Words list;
  for (const Program& program : plan.programs) {
    for (const auto& [host, count] : program.hosts) {
      // A host that stands for its cores is taken to be like this one.
      const int slots = count > 0 ? count : job::within_quota(job::allowed_cpus());
      size += slots;
      list.push_back(text("{}:{}", host == "localhost" ? host_name() : host, slots));
    }
  }
  if (!std::getenv(job::kUniverseSize)) plan.environment.emplace(job::kUniverseSize, std::to_string(size));
  if (!several_hosts) return;
  std::string& lines = plan.environment[settings::kHosts.name];
  for (const auto member : kRemoteLines) lines += plan.remote.*member + "\n";
  lines += join(list, ",");
}

Result<int> launch_spawned(std::span<const std::string> words) {
  if (settings::kParent.value().empty()) return bad_usage("only MPI_Comm_spawn runs 'shoal spawn'");
  // The program must never find this process among its children.
  if (const pid_t child = fork(); child != 0) return child < 0 ? Result<int>(system_error("cannot fork")) : 0;
  sigset_t none;
  sigemptyset(&none);
  sigprocmask(SIG_SETMASK, &none, nullptr);
  std::signal(SIGPIPE, SIG_DFL);  // Python ignores it

  job::Descriptor tie = seek_adoption();
  const bool adopted = static_cast<bool>(tie);
  job::Descriptor leash;
  if (!adopted) {
    SHOAL_LET(ends, job::socket_pair());
    tie = std::move(ends[0]);
    leash = std::move(ends[1]);
  }
  const int line = tie.release();  // open to the very end
  const int attached = leash.get();
  if (!job::kill_on_hangup(line, getpid()) || !job::send_message(kRank, job::kYes, {&attached, !adopted}))
    return system_error("cannot answer the rank that spawns");
  leash = {};

  std::string program;
  const auto review = [&](Verdict& verdict) {
    fcntl(line, F_SETFL, 0);  // the last of the output is still to be delivered
    if (!has_met_parents(verdict.report)) verdict = {};
    if (verdict.signal != 0) verdict.report.clear();
    if (!verdict.report.empty())
      verdict.report.insert(0, text("{}in the spawned job of {}:\n", kPrefix, program));
    if (adopted) job::send_message(line, job::bytes_of(verdict.status));
  };
  Result<Plan> plan = plan_of(words);
  if (plan.ok()) program = plan->programs.front().words.front();
  Result<int> status = plan.ok() ? launch(std::move(*plan), review) : plan.take_error();
  if (status.ok()) return status;
  Verdict refusal{1, std::string(status.take_error().message())};
  review(refusal);
  return 1;
}

}  // namespace shoal::launcher
