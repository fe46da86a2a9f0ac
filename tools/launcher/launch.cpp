#include "launcher/launch.hpp"

#include <fcntl.h>

#include <set>

#include "base/settings.hpp"
#include "job/resources.hpp"
#include "launcher/environment.hpp"
#include "launcher/gpus.hpp"
#include "launcher/input.hpp"
#include "launcher/supervisor.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

// How long processes that the ranks left behind may go on writing after a job that ended well.
constexpr std::chrono::seconds kTimeForStrays(2);

// Keeps later descriptors from landing on a standard stream that was closed.
void open_standard_streams() {
  for (int stream = 0; stream < 3; ++stream)
    if (fcntl(stream, F_GETFD) < 0) open("/dev/null", O_RDWR);
}

// The launcher holds several descriptors for each rank, so it takes all that it may.
Inheritance raise_limits() {
  Inheritance inheritance{};
  sigprocmask(SIG_BLOCK, nullptr, &inheritance.signal_mask);
  getrlimit(RLIMIT_NOFILE, &inheritance.open_files);
  const rlimit raised{inheritance.open_files.rlim_max, inheritance.open_files.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return inheritance;
}

Result<std::vector<Command>> prepare_commands(const Plan& plan) {
  std::vector<Command> commands;
  for (const Program& program : plan.programs) {
    SHOAL_LET(command, prepare_command(plan, program));
    commands.push_back(std::move(command));
  }
  return commands;
}

int usable_cpus(const std::vector<CpuSet>& bindings) {
  std::set<int> used;
  for (const CpuSet& cpus : bindings) used.insert(cpus.begin(), cpus.end());
  return job::within_quota(used.empty() ? job::allowed_cpus() : static_cast<int>(used.size()));
}

void report_bindings(const std::vector<CpuSet>& bindings, const Words& gpus, int size) {
  std::string lines;
  for (int rank = 0; rank < size; ++rank)
    lines += bindings.empty()
                 ? text("shoal: rank {} is not bound\n", rank)
                 : text("shoal: rank {} is bound to CPUs {}\n", rank, format_ranges(bindings[rank]));
  for (int rank = 0; rank < std::ssize(gpus); ++rank)
    lines += text("shoal: rank {} has GPU {}\n", rank, gpus[rank]);
  job::write_all(STDERR_FILENO, lines);
}

class Launch {
 public:
  Launch(const Plan& plan, int size, std::vector<CpuSet> bindings, Words gpus)
      : plan_(plan),
        size_(size),
        bindings_(std::move(bindings)),
        gpus_(std::move(gpus)),
        supervisor_(Roster(size, usable_cpus(bindings_)), plan.timeout_seconds),
        input_(plan.input_rank),
        output_(plan.output) {
    bindings_.resize(size);
  }

  Result<int> run(std::vector<Command>& commands) {
    SHOAL_TRY(supervisor_.prepare());
    if (const Error error = start(commands))
      supervisor_.give_up({exit_status_for(error), text("shoal: {}\n", error.message())});
    const Verdict verdict = supervisor_.supervise();

    if (verdict.status != 0) lifelines_.clear();
    const Error lost = output_.finish(verdict.status == 0 ? kTimeForStrays : Clock::duration());
    if (lost) output_.report(text("shoal: {}\n", lost.message()));
    output_.report(verdict.report);
    // A shell stops its script or loop only if the command died of the interrupt.
    if (verdict.signal == SIGINT) raise(SIGINT);
    return lost ? 1 : verdict.status;
  }

 private:
  Error start(std::vector<Command>& commands) {
    int rank = 0;
    for (int appnum = 0; appnum < std::ssize(commands); ++appnum)
      for (int i = 0; i < plan_.programs[appnum].ranks; ++i)
        SHOAL_TRY(start_rank(commands[appnum], appnum, rank++));
    input_.start();
    return output_.start();
  }

  Error start_rank(Command& command, int appnum, int rank) {
    identify_rank(command.environment, plan_, supervisor_.address(), rank, size_);
    if (!gpus_.empty()) command.environment[kVisibleGpus] = gpus_[rank];
    SHOAL_LET(in, input_.open_for(rank));
    SHOAL_LET(out, output_.open_for(rank));
    SHOAL_LET(child, spawn(command, {in.get(), out[0].get(), out[1].get()}, bindings_[rank], inheritance_));
    supervisor_.adopt(rank, child.pid, appnum);
    lifelines_.push_back(std::move(child.lifeline));
    return {};
  }

  const Plan& plan_;
  const int size_;
  const Inheritance inheritance_ = raise_limits();
  std::vector<CpuSet> bindings_;
  Words gpus_;  // empty without --gpus
  Supervisor supervisor_;
  Input input_;
  Output output_;
  std::vector<job::Descriptor> lifelines_;
};

}  // namespace

Result<int> launch(Plan plan) {
  open_standard_streams();
  // Only the outermost launcher speaks up, so that it is said once.
  if (settings::kJob.value().empty()) settings::report_misspelt();
  SHOAL_LET(commands, prepare_commands(plan));
  SHOAL_LET(cpus, needs_topology(plan) ? discover_cpus() : std::vector<Cpu>());
  SHOAL_LET(size, settle_rank_counts(plan, cpus));
  SHOAL_LET(bindings, place_ranks(plan.binding, cpus, size));
  SHOAL_LET(gpus,
            plan.gpus ? choose_gpus(commands.front().environment, *plan.gpus, bindings, size) : Words());
  if (plan.binding.report) report_bindings(bindings, gpus, size);
  return Launch(plan, size, std::move(bindings), std::move(gpus)).run(commands);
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
