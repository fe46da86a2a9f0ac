#include "launcher/handover.hpp"

#include <poll.h>
#include <sys/wait.h>

#include <algorithm>
#include <cstdlib>
#include <thread>

#include "base/settings.hpp"
#include "base/types.hpp"
#include "job/foreign.hpp"
#include "job/installation.hpp"
#include "launcher/environment.hpp"
#include "launcher/hosts.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

using namespace std::chrono_literals;

constexpr auto kTimeToEnd = 1s;
constexpr auto kTimeToDeliver = 20s;
constexpr auto kGlance = 2ms;
constexpr auto kGlanceAtReader = 50ms;

bool reader_lags() {
  pollfd streams[] = {{STDOUT_FILENO, POLLOUT, 0}, {STDERR_FILENO, POLLOUT, 0}};
  return poll(streams, std::size(streams), 0) < std::ssize(streams);
}

void append(Words& words, std::initializer_list<std::string> more) { words.insert(words.end(), more); }
void option(Words& words, const std::string& name, const std::string& value) {
  if (!value.empty()) append(words, {name, value});
}

// A step inherits the job's GPUs per task. Shoal's has one task on each node, so it asks for the total.
void ask_for_gpus_of_all_tasks(Command& command, const Words& nodes) {
  const char* each = std::getenv("SLURM_GPUS_PER_TASK");
  const char* names = std::getenv("SLURM_JOB_NODELIST");
  const char* tasks = std::getenv("SLURM_TASKS_PER_NODE");
  std::vector<Slots> allocation;
  if (!each || !names || !tasks || read_slurm_hosts(names, tasks, allocation)) return;
  const std::string_view request = each;  // "[type:]count"
  const std::size_t count = request.rfind(':') + 1;
  Count total = 0;
  for (const Slots& slots : allocation)
    if (std::any_of(nodes.begin(), nodes.end(),
                    [&](const auto& node) { return same_name(node, slots.host); }))
      total += Count{slots.count} * job::parse_natural(request.substr(count)).value_or(0);
  if (total > 0) append(command.words, {text("--gpus={}{}", request.substr(0, count), total)});
}

// Each of these returns the variable by which a host then knows which one it is.
std::string by_slurm(Command& command, const Words& hosts) {
  Words nodes;
  for (const std::string& host : hosts) nodes.emplace_back(without_user(host));
  // One task with all of each node's part of the allocation, beside whatever step the user's shell runs in.
  append(command.words,
         {text("--nodes={}", hosts.size()), text("--ntasks={}", hosts.size()), "--ntasks-per-node=1",
          "--nodelist=" + join(nodes, ","), "--overlap", "--whole", "--cpu-bind=none", "--mpi=none",
          "--export=ALL", "--input=none", "--kill-on-bad-exit=0"});
  ask_for_gpus_of_all_tasks(command, nodes);
  // srun reads these as flags. They would cut the step down to one task's share, or conflict with the above.
  for (const char* name :
       {"SLURM_DISTRIBUTION", "SLURM_LABELIO", "SLURM_NTASKS_PER_GPU", "SLURM_NTASKS_PER_TRES",
        "SLURM_GPUS_PER_TASK", "SLURM_GPU_BIND", "SLURM_TRES_PER_TASK", "SLURM_TRES_BIND",
        "SRUN_CPUS_PER_TASK", "SLURM_CPUS_PER_TASK", "SLURM_CPUS_PER_GPU", "SLURM_EXACT", "SLURM_EXCLUSIVE"})
    command.environment.erase(name);
  return "SLURMD_NODENAME";
}

std::string by_hydra(Command& command, const Words& hosts, const Remote& remote) {
  append(command.words,
         {"-hosts", join(hosts, ","), "-ppn", "1", "-n", std::to_string(hosts.size()), "-genvall"});
  option(command.words, "-launcher", remote.launcher == "hydra" ? "" : remote.launcher);
  option(command.words, "-launcher-exec", remote.shell);
  option(command.words, "-iface", remote.interface);
  return "PMI_RANK";
}

std::string by_prrte(Command& command, const Words& hosts, const Remote& remote) {
  append(command.words, {"--allow-run-as-root", "--host", join(hosts, ","), "--map-by", "seq", "--bind-to",
                         "none", "-n", std::to_string(hosts.size())});
  if (!remote.shell.empty()) append(command.words, {"--prtemca", "plm_ssh_agent", remote.shell});
  for (const auto& [name, value] : command.environment)
    if (name != "HOSTNAME" && name.find('*') == std::string::npos) append(command.words, {"-x", name});
  return "PMIX_RANK";
}

}  // namespace

Result<Command> find_launcher(const Remote& remote) {
  const std::string& how = remote.launcher;
  Words candidates{how == "slurm" ? "srun" : how == "prrte" ? "prterun" : "mpiexec.hydra"};
  if (how.empty() && std::getenv("SLURM_JOB_ID")) candidates.insert(candidates.begin(), "srun");
  if (how.empty() || how == "ssh") candidates.emplace_back("prterun");
  for (const std::string& name : candidates) {
    Command command{"", {name}, "", inherited_environment()};
    if (auto executable = find_in_path(command); executable.ok()) {
      command.executable = *executable;
      return command;
    }
  }
  return fail(ErrorClass::no_such_file, "other hosts are started by {}, which PATH does not hold. {}",
              join(candidates, " or "), "Hydra comes with MPICH, and PRRTE with Open MPI 5");
}

Error Handover::start(const Plan& plan, const Words& hosts, const std::string& contact) {
  SHOAL_LET(prefix, job::installation_prefix());
  const std::string shoal = prefix + "/bin/shoal";
  const bool forks = plan.remote.launcher == "fork";
  SHOAL_LET(command, forks ? (Command{shoal, {}, "", inherited_environment()}) : find_launcher(plan.remote));
  name_ = forks ? "fork" : command.words.front();
  command.environment.erase("MPIEXEC_TIMEOUT");
  for (const job::ForeignLauncher& launcher : job::kForeignLaunchers)
    command.environment.erase(launcher.marker);
  command.environment[settings::kJob.name] = contact;
  const std::string variable = forks                ? "PMI_RANK"
                               : name_ == "srun"    ? by_slurm(command, hosts)
                               : name_ == "prterun" ? by_prrte(command, hosts, plan.remote)
                                                    : by_hydra(command, hosts, plan.remote);
  append(command.words, {shoal, "node", variable});

  std::signal(SIGCHLD, SIG_DFL);
  SHOAL_LET(input, Input(kNoRank).open_for(0));
  for (int i = 0; i < (forks ? std::ssize(hosts) : 1); ++i) {
    if (forks) command.environment[variable] = std::to_string(i);
    SHOAL_LET(child, spawn(command, {input.get(), STDOUT_FILENO, STDERR_FILENO}, {}, inheritance_));
    children_.push_back(std::move(child));
  }
  return {};
}

void Handover::reap(int options) {
  for (Child& child : children_) {
    int wait_status = 0;
    if (child.pid == 0 || TEMP_FAILURE_RETRY(waitpid(child.pid, &wait_status, options)) == 0) continue;
    child.pid = 0;
    any_ended_ = true;
    ended_well_ &= wait_status == 0;
  }
}

bool Handover::has_ended() {
  reap(WNOHANG);
  return any_ended_;
}

// Glances are counted and not timed, so that a stop of this process uses up nothing.
bool Handover::await_end(Clock::duration patience, bool delivering) {
  for (Clock::duration waited{}; waited < patience;) {
    reap(WNOHANG);
    if (std::all_of(children_.begin(), children_.end(), [](const Child& child) { return child.pid == 0; }))
      return true;
    const bool excused = delivering && reader_lags();
    std::this_thread::sleep_for(excused ? kGlanceAtReader : kGlance);
    waited = excused ? Clock::duration() : waited + kGlance;
  }
  return false;
}

bool Handover::finish(bool patient) {
  // Slurm knows of hosts that are down. The others would wait for ever for one that died as it left.
  if (patient && name_ == "srun") reap(0);
  if (patient && !await_end(kTimeToDeliver, true)) ended_well_ = false;
  for (const int signal : {SIGTERM, SIGKILL}) {
    if (await_end(kTimeToEnd, false)) break;
    for (const Child& child : children_)
      if (child.pid != 0) killpg(child.pid, signal);
  }
  reap(0);
  return ended_well_;
}

}  // namespace shoal::launcher
