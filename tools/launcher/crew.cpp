#include "launcher/crew.hpp"

#include <algorithm>
#include <set>

#include "job/resources.hpp"
#include "launcher/environment.hpp"
#include "launcher/gpus.hpp"
#include "launcher/hosts.hpp"
#include "launcher/launch.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

// How long processes that the ranks left behind may go on writing after a job that ended well.
constexpr std::chrono::seconds kTimeForStrays(2);

int usable_cpus(const std::vector<CpuSet>& bindings) {
  std::set<int> used;
  for (const CpuSet& cpus : bindings) used.insert(cpus.begin(), cpus.end());
  return used.empty() ? job::allowed_cpus() : static_cast<int>(used.size());
}

}  // namespace

Inheritance raise_limits() {
  Inheritance inheritance = Inheritance::plain();
  sigprocmask(SIG_BLOCK, nullptr, &inheritance.signal_mask);
  const rlimit raised{inheritance.open_files.rlim_max, inheritance.open_files.rlim_max};
  setrlimit(RLIMIT_NOFILE, &raised);
  return inheritance;
}

Crew::Crew(Loop& loop, Tell tell, Share share)
    : loop_(loop), tell_(std::move(tell)), share_(std::move(share)) {}

Error Crew::prepare_commands() {
  const Plan& plan = share_.plan;
  int appnum = 0;
  int first = 0;  // of that program's ranks
  for (const int rank : ranks_) {
    while (rank >= first + plan.programs[appnum].ranks) first += plan.programs[appnum++].ranks;
    appnums_.push_back(appnum);
    if (commands_.contains(appnum)) continue;
    SHOAL_LET(command, prepare_command(plan, plan.programs[appnum]));
    commands_[appnum] = std::move(command);
  }
  return {};
}

Error Crew::bind(Cpus cpus) {
  const Plan& plan = share_.plan;
  const int count = static_cast<int>(ranks_.size());
  SHOAL_LET(bindings, place_ranks(plan.binding, cpus, ranks_));
  SHOAL_LET(gpus, plan.gpus ? choose_gpus(commands_.begin()->second.environment, *plan.gpus, bindings, count)
                            : Words());
  bindings_ = std::move(bindings);
  bindings_.resize(count);
  gpus_ = std::move(gpus);
  if (!plan.binding.report) return {};
  const std::string where = ranks_.size() == share_.steward_by_rank.size() ? "" : " on " + host_name();
  std::string lines;
  for (int i = 0; i < count; ++i)
    lines += text("shoal: rank {}{} is {}\n", ranks_[i], where,
                  bindings_[i].empty() ? "not bound" : "bound to CPUs " + format_ranges(bindings_[i]));
  for (int i = 0; i < std::ssize(gpus_); ++i)
    lines += text("shoal: rank {}{} has GPU {}\n", ranks_[i], where, gpus_[i]);
  job::write_all(STDERR_FILENO, lines);
  return {};
}

Error Crew::prepare(Cpus cpus, const job::Identity& identity) {
  SHOAL_TRY(prepare_commands());
  SHOAL_TRY(bind(cpus));
  const auto before = std::span(share_.steward_by_rank).first(ranks_.front());
  node_ = static_cast<int>(std::set<int>(before.begin(), before.end()).size());
  SHOAL_LET(random, job::Identity::draw());
  address_ = text("shoal-{:016x}", random.id);
  SHOAL_LET(listener, job::listen_at(address_));
  steward_.emplace(loop_, tell_, std::move(listener)).begin(share_, identity, usable_cpus(bindings_));
  steward_->wards().open_streams = [this](int rank) { return output_.open_for(rank); };
  return {};
}

void Crew::start() {
  signals_.emplace(loop_, [this](int signal, pid_t sender) {
    if (signal == SIGCHLD) return steward_->reap(sender);
    tell_({Event::Kind::signalled, 0, signal});
  });
  Error error;
  int started = 0;
  while (started < std::ssize(ranks_) && !(error = start_rank(started))) ++started;
  if (!error) {
    input_.start();
    error = output_.start();
  }
  if (error) tell_({Event::Kind::failed, 0, exit_status_for(error), std::string(error.message())});
  for (const int rank : std::span(ranks_).subspan(started)) steward_->adopt(rank, 0, 0);
}

Error Crew::start_rank(int local_rank) {
  const int rank = ranks_[local_rank];
  Command& command = commands_[appnums_[local_rank]];
  const Seat seat{rank, static_cast<int>(share_.steward_by_rank.size()), local_rank,
                  static_cast<int>(ranks_.size()), node_};
  identify_rank(command.environment, share_.plan, address_, seat);
  if (!gpus_.empty()) command.environment[kVisibleGpus] = gpus_[local_rank];
  SHOAL_LET(in, input_.open_for(rank));
  SHOAL_LET(out, output_.open_for(rank));
  SHOAL_LET(child,
            spawn(command, {in.get(), out[0].get(), out[1].get()}, bindings_[local_rank], inheritance_));
  steward_->adopt(rank, child.pid, appnums_[local_rank]);
  lifelines_.push_back(std::move(child.lifeline));
  return {};
}

int Crew::finish(int status, std::string_view report) {
  signals_.reset();
  if (status != 0) lifelines_.clear();
  const Error lost = output_.finish(status == 0 ? kTimeForStrays : Clock::duration());
  if (lost) output_.report(text("shoal: {}\n", lost.message()));
  output_.report(report);
  return lost ? 1 : status;
}

}  // namespace shoal::launcher
