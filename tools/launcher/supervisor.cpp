#include "launcher/supervisor.hpp"

#include <sys/wait.h>

#include <algorithm>
#include <cstring>

#include "base/codec.hpp"
#include "base/settings.hpp"
#include "diagnosis/wording.hpp"

namespace shoal::launcher {
namespace {

using namespace std::chrono_literals;

// When all ranks fail alike, the one that explains why is often not the first.
constexpr auto kLinger = 200ms;
constexpr auto kTimeToTerminate = 1s;
constexpr auto kTimeToHandleSignal = 5s;
// timeout(1) signals its child and then its whole group, which is one request and not two.
constexpr auto kSameInterrupt = 200ms;
// Ranks that never finalize leave at their own pace. OSU's threaded receiver sleeps for a second first.
constexpr auto kTimeForSuspect = 3s;
// A node that has not confirmed SIGKILL by then is left to itself.
constexpr auto kTimeToDie = 5s;
constexpr int kTimeoutStatus = 124;

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name ? text("SIG{} ({})", name, strsignal(signal)) : text("signal {}", signal);
}

Verdict death(int rank, int status, std::string report) {
  return {status, std::move(report), 0, {"death", std::to_string(rank)}};
}

}  // namespace

Supervisor::Terms Supervisor::Terms::of(const Plan& plan, std::uint64_t job) {
  Terms terms{job, plan.timeout_seconds};
  if (plan.environment.contains(settings::kProfile.name)) terms.profiled = plan.programs.front().words;
  return terms;
}

Supervisor::Supervisor(Loop& loop, Stewards& stewards, const Terms& terms)
    : loop_(loop),
      stewards_(stewards),
      terms_(terms),
      ranks_(stewards.by_rank.size()),
      running_(ranks_.size()),
      lookout_(loop, stewards, settings::kLetHang.on()),
      registry_(stewards),
      inquiries_(loop, terms.job,
                 [this] { stewards_.events.push_back({.kind = Event::Kind::why, .steward = -1}); }) {
  if (terms.timeout_seconds > 0) timeout_ = Clock::now() + std::chrono::seconds(terms.timeout_seconds);
}

std::string Supervisor::name(int rank) const {
  if (stewards_.hosts.empty()) return text("rank {}", rank);
  return text("rank {} on {}", rank, stewards_.hosts[stewards_.by_rank[rank]]);
}

Verdict Supervisor::not_finalized(int rank) const {
  return death(rank, 1, text("shoal: {} ended without calling MPI_Finalize\n", name(rank)));
}

Verdict Supervisor::supervise() {
  while (goes_on()) {
    if (stewards_.events.empty())
      loop_.turn(std::min({timeout_, suspect_deadline_, stage_deadline_, lookout_.due()}));
    while (!stewards_.events.empty()) {
      const Event event = std::move(stewards_.events.front());
      stewards_.events.pop_front();
      hear(event);
    }
    check_absentees();
    check_deadlines();
  }
  Verdict verdict = conclude();
  if (!terms_.profiled.empty())
    verdict.report += (verdict.report.empty() ? "" : "\n") + lookout_.profile(terms_.profiled);
  if (!ward_failure_) return verdict;
  verdict.report.insert(0, ward_failure_->report);
  if (verdict.signal == 0) verdict.status = ward_failure_->status;
  return verdict;
}

Verdict Supervisor::conclude() {
  if (!verdict_ && !suspect_) return {0, remarks()};
  // Some programs never finalize, and other launchers run them. If all ranks agree, none was left waiting. A
  // wrapper script may have hidden a crash.
  if (!verdict_ && stage_ == Stage::running &&
      std::all_of(ranks_.begin(), ranks_.end(),
                  [](const Rank& rank) { return !rank.finalized && !rank.wrapped; }))
    return {0, "shoal: note: every rank exited with status 0 without calling MPI_Finalize\n"};
  if (!verdict_) verdict_ = not_finalized(*suspect_);
  elaborate();
  return *verdict_;
}

void Supervisor::hear(const Event& event) {
  using Kind = Event::Kind;
  const int rank = event.rank;
  if (rank < 0 || rank >= std::ssize(ranks_))
    return give_up({1, text("shoal: a process spoke of rank {}, but the job has {}\n", rank, ranks_.size())});
  switch (event.kind) {
    case Kind::joined:
      return joined(rank, static_cast<job::Model>(event.value));
    case Kind::wrapped:
      ranks_[rank].wrapped = true;
      return;
    case Kind::notice:
      return notice(rank, static_cast<job::Notice::Kind>(event.value), event.body);
    case Kind::aborted:
      return blame(rank, death(rank, event.value,
                               event.body.empty() ? text("shoal: {} aborted the job with status {}\n",
                                                         name(rank), event.value)
                                                  : event.body));
    case Kind::hung_up:
      return hung_up(rank);
    case Kind::ended:
      return rank_ended(rank, event.value);
    case Kind::ward_began:
      wards_.insert(event.steward);
      return;
    case Kind::ward_ended:
      return ward_ended(event);
    case Kind::failed:
      return give_up(
          {event.value,
           text("shoal: {}{}\n",
                stewards_.hosts.empty() ? "" : text("on {}: ", stewards_.hosts[event.steward]), event.body)});
    case Kind::signalled:
      return take_signal(event.value);
    case Kind::lost:
      lose(event.steward, event.body);
      return look_out(event);
    case Kind::question:
      return answer(event);
    case Kind::sightings:
    case Kind::journals:
      return look_out(event);
    case Kind::why:
      if (event.steward < 0) return inquiries_.answer(lookout_.gather_journals());
      return stewards_.order(event.steward, {Order::Kind::because, 0, lookout_.gather_journals()});
    default:
      return;
  }
}

void Supervisor::joined(int number, job::Model model) {
  Rank& rank = ranks_[number];
  // The last holder's journal has gone with its round.
  if (!rank.finalized) blame(number, {1, not_finalized(number).report});
  rank = {.rounds = rank.rounds + 1, .finalized = false, .in_world = model == job::Model::world};
  lookout_.follow(rank.rounds);
}

void Supervisor::notice(int number, job::Notice::Kind kind, const std::string& words) {
  using Kind = job::Notice::Kind;
  Rank& rank = ranks_[number];
  if (kind == Kind::remark) remarks_.emplace(number, words);
  if (kind == Kind::address) registry_.publish(rank.rounds - 1, number, words);
  if (job::Notice{kind}.changes_use()) rank.finalized = kind == Kind::finalized;
  rank.in_world |= kind == Kind::began_world;
}

void Supervisor::hung_up(int number) {
  ranks_[number].hung_up = true;
  if (ranks_[number].finalized || verdict_ || suspect_) return;
  suspect_ = number;
  // The status of a started process is certain to come. A wrapper script may carry on instead.
  if (ranks_[number].wrapped) suspect_deadline_ = Clock::now() + kTimeForSuspect;
}

void Supervisor::mark_ended(int rank) {
  if (!std::exchange(ranks_[rank].ended, true)) --running_;
  registry_.close(rank);
}

// Ranks that were still connected to it hear of that themselves.
void Supervisor::ward_ended(const Event& event) {
  (void)wards_.extract(event.steward);
  if (event.value != 0 && !verdict_ && !suspect_ && !ward_failure_)
    ward_failure_ = {event.value, text("shoal: a job that {} spawned ended with status {}\n",
                                       name(event.rank), event.value)};
}

void Supervisor::lose(int steward, const std::string& cause) {
  const bool had_wards = wards_.erase(steward) > 0;
  std::vector<int> lost;
  for (int number = 0; number < std::ssize(ranks_); ++number) {
    const Rank& rank = ranks_[number];
    if (stewards_.by_rank[number] != steward) continue;
    if (!rank.ended && !(terms_.guest && rank.finalized)) lost.push_back(number);
    mark_ended(number);
  }
  if (lost.empty() && !had_wards) return;
  const std::string host = stewards_.hosts.empty() ? "the node" : "host " + stewards_.hosts[steward];
  give_up({1, text("shoal: lost contact with {}, which ran {}: {}\n", host,
                   lost.empty() ? "a spawned job" : diagnosis::name_ranks(lost), cause)});
}

void Supervisor::answer(const Event& asked) {
  const Question question = decode<Question>(asked.body).value_or(Question());
  if (question.kind == job::Claim::Kind::ended) {
    const Rank& rank = ranks_[asked.rank];
    const bool gone = rank.ended || rank.rounds - (rank.hung_up ? 0 : 1) > question.round;
    return stewards_.order(asked.steward, {Order::Kind::answer, asked.value, gone ? job::kYes : job::kNo});
  }
  const bool dispute = question.kind == job::Claim::Kind::dispute;
  if (!dispute && question.kind != job::Claim::Kind::status) return registry_.answer(asked, question);
  const std::string lines = lookout_.explain({dispute ? "dispute" : "status", std::to_string(asked.rank)});
  stewards_.order(asked.steward,
                  {Order::Kind::answer, asked.value, job::kYes + lines.substr(0, job::kMaxReport)});
}

void Supervisor::take_signal(int signal) {
  if (signal == SIGUSR1 || signal == SIGUSR2) return signal_ranks(signal);
  if (signal != SIGTSTP) return interrupt(signal);
  signal_ranks(SIGSTOP);
  raise(SIGSTOP);
  signal_ranks(SIGCONT);
}

// A rank that has ended without joining a round in which others still run, and so would wait for it.
void Supervisor::check_absentees() {
  if (stage_ != Stage::running || running_ == ranks_.size()) return;
  int latest_running = 0;
  for (const Rank& rank : ranks_)
    if (!rank.finalized && rank.in_world) latest_running = std::max(latest_running, rank.rounds);
  for (int number = 0; number < std::ssize(ranks_); ++number)
    if (const Rank& rank = ranks_[number]; rank.ended && rank.rounds < latest_running)
      return blame(number, {1, text("shoal: {} ended without calling MPI_Init{}, which other ranks did\n",
                                    name(number), rank.rounds > 0 ? " in its script's next program" : "")});
}

void Supervisor::rank_ended(int number, int wait_status) {
  const Rank& rank = ranks_[number];
  mark_ended(number);
  Verdict verdict;
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    verdict.status = 128 + signal;
    // As in a shell, "| head" is no news.
    if (signal != SIGPIPE)
      verdict = death(number, verdict.status,
                      text("shoal: {} was killed by {}\n", name(number), signal_name(signal)));
  } else if (const int status = WEXITSTATUS(wait_status); status != 0) {
    verdict = {status, text("shoal: {} exited with status {}{}\n", name(number), status,
                            rank.finalized ? "" : ", without calling MPI_Finalize")};
    if (!rank.finalized) verdict = death(number, status, verdict.report);
  } else if (!rank.finalized) {
    if (verdict_) return;
    suspect_ = suspect_.value_or(number);
    suspect_deadline_ = std::min(suspect_deadline_, Clock::now() + kTimeForSuspect);
    return;
  } else {
    return;
  }
  // Nobody waits for a rank that has finalized, and the others may still be writing results. After a session
  // they may be waiting in the next.
  if (!rank.in_world || !rank.finalized) return blame(number, verdict);
  if (!verdict_ && !suspect_) verdict_ = verdict;
}

void Supervisor::blame(int rank, Verdict verdict) {
  if (!verdict_ && suspect_.value_or(rank) == rank) {
    verdict_ = std::move(verdict);
    suspect_deadline_ = kNever;
  }
  enter(Stage::lingering, 0, kLinger);
}

void Supervisor::give_up(Verdict verdict) {
  if (!verdict_) verdict_ = std::move(verdict);
  enter(Stage::terminating, SIGTERM, kTimeToTerminate);
}

void Supervisor::interrupt(int signal) {
  if (stage_ >= Stage::terminating) {
    if (Clock::now() - interrupted_at_ > kSameInterrupt) enter(Stage::killed, SIGKILL, kTimeToDie);
    return;
  }
  interrupted_at_ = Clock::now();
  if (!verdict_)
    verdict_ = {
        128 + signal, text("shoal: the job was ended by {}\n", signal_name(signal)), signal, {"status"}};
  enter(Stage::terminating, signal, kTimeToHandleSignal);
}

void Supervisor::check_deadlines() {
  const Clock::time_point now = Clock::now();
  if (now >= suspect_deadline_) {
    suspect_deadline_ = kNever;
    blame(*suspect_, not_finalized(*suspect_));
  }
  if (now >= timeout_ && goes_on()) {
    timeout_ = kNever;
    give_up({kTimeoutStatus,
             text("shoal: the job was ended at its time limit of {} s\n", terms_.timeout_seconds),
             0,
             {"status"}});
  }
  if (now >= lookout_.due() && running_ > 0) lookout_.survey();
  if (now < stage_deadline_) return;
  if (stage_ == Stage::killed) {
    running_ = 0;
    return wards_.clear();
  }
  if (stage_ == Stage::terminating) return enter(Stage::killed, SIGKILL, kTimeToDie);
  // From here on a status would show only the launcher's own signal.
  if (!verdict_) verdict_ = not_finalized(*suspect_);
  enter(Stage::terminating, SIGTERM, kTimeToTerminate);
}

void Supervisor::look_out(const Event& event) {
  const std::vector<int> stuck = lookout_.hear(event);
  // Those that wait for a rank that has failed are not to blame.
  if (stuck.empty() || stage_ != Stage::running || suspect_) return;
  Verdict verdict{1,
                  text("shoal: deadlock, {} of {} ranks can never continue\n", stuck.size(), ranks_.size()),
                  0,
                  {"deadlock"}};
  for (const int rank : stuck) verdict.inquiry.push_back(std::to_string(rank));
  give_up(std::move(verdict));
}

std::string Supervisor::remarks() const {
  diagnosis::Groups<std::string> groups;
  for (const auto& [rank, words] : remarks_) groups.add(rank, words);
  std::string lines;
  for (const auto& [words, ranks] : groups.all())
    lines += text("shoal: note: {} {}\n", diagnosis::name_ranks(ranks), words);
  return lines;
}

void Supervisor::elaborate() {
  if (verdict_ && !verdict_->inquiry.empty())
    verdict_->report += lookout_.explain(std::exchange(verdict_->inquiry, {}));
}

void Supervisor::enter(Stage stage, int signal, Clock::duration limit) {
  if (stage <= stage_) return;
  stage_ = stage;
  if (signal != 0) elaborate();  // while the ranks are as they were
  if (terms_.guest && stage == Stage::terminating) {
    job::write_all(STDERR_FILENO, std::exchange(verdict_->report, {}));
    // A rank that has aborted now has its launcher end the job, with the right status.
    stewards_.order_all({Order::Kind::release});
    loop_.run_until([] { return false; }, Clock::now() + kLinger);
  }
  stage_deadline_ = Clock::now() + limit;
  if (signal != 0) signal_ranks(signal);
}

void Supervisor::signal_ranks(int signal) const { stewards_.order_all({Order::Kind::signal, signal}); }

}  // namespace shoal::launcher
