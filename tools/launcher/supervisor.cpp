#include "launcher/supervisor.hpp"

#include <sys/epoll.h>
#include <sys/random.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/settings.hpp"
#include "diagnosis/wording.hpp"

namespace shoal::launcher {
namespace {

using namespace std::chrono_literals;

constexpr auto kNever = Clock::time_point::max();
// When all ranks fail alike, the one that explains why is often not the first.
constexpr auto kLinger = 200ms;
constexpr auto kTimeToTerminate = 1s;
constexpr auto kTimeToHandleSignal = 5s;
// timeout(1) signals its child and then its whole group, which is one request and not two.
constexpr auto kSameInterrupt = 200ms;
// Ranks that never finalize leave at their own pace. OSU's threaded receiver sleeps for a second first.
constexpr auto kTimeForSuspect = 3s;
constexpr int kTimeoutStatus = 124;

std::string signal_name(int signal) {
  const char* name = sigabbrev_np(signal);
  return name ? text("SIG{} ({})", name, strsignal(signal)) : text("signal {}", signal);
}

Verdict failure(const Error& error) { return {1, text("shoal: {}\n", error.message())}; }

Verdict death(int rank, int status, std::string report) {
  return {status, std::move(report), 0, {"death", std::to_string(rank)}};
}

Verdict not_finalized(int rank) {
  return death(rank, 1, text("shoal: rank {} ended without calling MPI_Finalize\n", rank));
}

}  // namespace

Supervisor::Supervisor(Roster roster, int timeout_seconds)
    : roster_(std::move(roster)),
      lookout_(roster_, settings::kLetHang.on()),
      timeout_seconds_(timeout_seconds) {
  if (timeout_seconds > 0) timeout_ = Clock::now() + std::chrono::seconds(timeout_seconds);
}

Error Supervisor::prepare() {
  std::uint64_t random[2];
  if (getrandom(random, sizeof random, 0) != sizeof random) return system_error("cannot name the job");
  address_ = text("shoal-{:016x}{:016x}", random[0], random[1]);
  SHOAL_LET(listener, job::listen_at(address_));
  listener_ = std::move(listener);

  std::signal(SIGCHLD, SIG_DFL);
  sigemptyset(&handled_);
  for (const int signal : {SIGCHLD, SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2, SIGTSTP}) {
    struct sigaction action {};
    sigaction(signal, nullptr, &action);
    if (action.sa_handler != SIG_IGN) sigaddset(&handled_, signal);  // as under nohup
  }
  sigset_t blocked = handled_;
  for (const int signal : {SIGPIPE, SIGTTIN, SIGXFSZ}) sigaddset(&blocked, signal);
  sigprocmask(SIG_BLOCK, &blocked, nullptr);

  signals_ = job::Descriptor(signalfd(-1, &handled_, SFD_CLOEXEC | SFD_NONBLOCK));
  events_ = job::Descriptor(epoll_create1(EPOLL_CLOEXEC));
  SHOAL_TRY(watch(signals_.get(), Source::signals, 0));
  return watch(listener_.get(), Source::listener, 0);
}

Error Supervisor::watch(int descriptor, Source source, int index) {
  epoll_event event{EPOLLIN,
                    {.u64 = static_cast<std::uint64_t>(source) << 32 | static_cast<std::uint32_t>(index)}};
  if (epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &event) != 0)
    return system_error("cannot watch the ranks");
  return {};
}

void Supervisor::adopt(int rank, pid_t started, int appnum) {
  roster_[rank].started = started;
  roster_[rank].appnum = appnum;
  running_[started] = rank;
}

Verdict Supervisor::supervise() {
  std::vector<epoll_event> ready(2 * roster_.size() + 2);
  while (!running_.empty() || !reaped_.empty()) {
    // The lines report ends in order and waitpid() does not, so a status is judged only after one more look
    // at them.
    const auto ended = std::exchange(reaped_, {});
    const int timeout =
        ended.empty()
            ? milliseconds_until(std::min({timeout_, suspect_deadline_, stage_deadline_, lookout_.due()}))
            : 0;
    const int count = epoll_wait(events_.get(), ready.data(), static_cast<int>(ready.size()), timeout);
    for (int i = 0; i < count; ++i) {
      const std::uint64_t tag = ready[i].data.u64;
      dispatch(static_cast<Source>(tag >> 32), static_cast<int>(tag));
    }
    for (const auto& [rank, wait_status] : ended) rank_ended(rank, wait_status);
    if (const auto absent = roster_.find_absentee(); absent && stage_ == Stage::running)
      blame(*absent, {1, text("shoal: rank {} ended without calling MPI_Init{}, which other ranks did\n",
                              *absent, roster_[*absent].rounds > 0 ? " in its script's next program" : "")});
    check_deadlines();
    if (Clock::now() >= lookout_.due()) look_out();
  }
  listener_ = {};
  pthread_sigmask(SIG_UNBLOCK, &handled_, nullptr);
  if (!verdict_ && !suspect_) return {0, remarks()};
  // Some programs never finalize, and other launchers run them. If all ranks agree, none was left waiting.
  if (!verdict_ && stage_ == Stage::running && roster_.all_skipped_finalize())
    return {0, "shoal: note: every rank exited with status 0 without calling MPI_Finalize\n"};
  if (!verdict_) verdict_ = not_finalized(*suspect_);
  elaborate();
  return *verdict_;
}

void Supervisor::dispatch(Source source, int index) {
  switch (source) {
    case Source::signals:
      return read_signals();
    case Source::listener:
      return accept_claim();
    case Source::claim:
      return read_claim(index);
    case Source::line:
      return read_line(index);
  }
}

// One at a time, so that waiting claims do not use up descriptors.
void Supervisor::accept_claim() {
  job::Descriptor connection(accept4(listener_.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
  if (!connection) {
    if (errno == EAGAIN || errno == ECONNABORTED || !listener_) return;
    give_up(failure(system_error("cannot admit a rank")));
    listener_ = {};
    return;
  }
  const int number = connection.get();
  if (!job::trusted_peer(number)) return;
  if (const Error error = watch(number, Source::claim, number)) return give_up(failure(error));
  claims_[number] = std::move(connection);
}

void Supervisor::read_claim(int connection) {
  job::Claim claim;
  const ssize_t length = job::receive_message(connection, &claim, sizeof claim);
  if (length < 0 && errno == EAGAIN) return;
  const auto closed_on_return = claims_.extract(connection);
  if (length != sizeof claim) return;
  if (claim.version != job::kProtocolVersion) {
    job::send_message(connection, job::bytes_of(job::Answer{job::Answer::Kind::other_version}));
    return;
  }
  if (claim.rank < 0 || claim.rank >= roster_.size()) return;

  Roster::Rank& rank = roster_[claim.rank];
  read_line(claim.rank);  // the last holder's end may be news
  const bool was_finalized = rank.finalized;
  auto admitted = roster_.answer(connection, job::trusted_peer(connection).value_or(0), claim.rank);
  if (!admitted.ok()) return give_up(failure(admitted.take_error()));
  if (!*admitted) return;
  rank.in_world = claim.model == job::Model::world;
  // Its journal has gone with its round.
  if (!was_finalized) blame(claim.rank, {1, not_finalized(claim.rank).report});
  if (const Error error = watch(rank.line.get(), Source::line, claim.rank)) give_up(failure(error));
}

void Supervisor::read_line(int number) {
  Roster::Rank& rank = roster_[number];
  char message[sizeof(job::Notice) + job::kMaxReport];
  while (rank.line) {
    const ssize_t length = recv(rank.line.get(), message, sizeof message, MSG_DONTWAIT);
    if (length < 0 && errno == EAGAIN) return;
    job::Notice notice;
    if (length < static_cast<ssize_t>(sizeof notice)) {
      rank.line = {};
      if (rank.finalized || verdict_ || suspect_) return;
      suspect_ = number;
      // The status of a started process is certain to come. A wrapper script may carry on instead.
      if (rank.holder != rank.started) suspect_deadline_ = Clock::now() + kTimeForSuspect;
      return;
    }
    std::memcpy(&notice, message, sizeof notice);
    if (notice.kind == job::Notice::Kind::remark) {
      remarks_.emplace(number, std::string(message + sizeof notice, message + length));
      continue;
    }
    if (notice.kind != job::Notice::Kind::aborted) {
      rank.finalized = notice.kind == job::Notice::Kind::finalized;
      rank.in_world |= notice.kind == job::Notice::Kind::began_world;
      continue;
    }
    std::string report(message + sizeof notice, message + length);
    if (report.empty())
      report = text("shoal: rank {} aborted the job with status {}\n", number, notice.status);
    blame(number, death(number, notice.status, report));
  }
}

void Supervisor::read_signals() {
  signalfd_siginfo received{};
  if (read(signals_.get(), &received, sizeof received) != sizeof received) return;
  switch (const int signal = static_cast<int>(received.ssi_signo)) {
    case SIGCHLD:  // it names the first child to have ended since the last one was read
      reap(static_cast<pid_t>(received.ssi_pid));
      return reap(-1);
    case SIGUSR1:
    case SIGUSR2:
      return signal_ranks(signal);
    case SIGTSTP:
      return suspend();
    default:
      return interrupt(signal);
  }
}

void Supervisor::reap(pid_t which) {
  int wait_status = 0;
  for (pid_t pid; (pid = waitpid(which, &wait_status, WNOHANG)) > 0;)
    if (const auto entry = running_.extract(pid)) reaped_.emplace_back(entry.mapped(), wait_status);
}

void Supervisor::rank_ended(int number, int wait_status) {
  Roster::Rank& rank = roster_[number];
  read_line(number);
  rank.ended = true;
  Verdict verdict;
  if (WIFSIGNALED(wait_status)) {
    const int signal = WTERMSIG(wait_status);
    verdict.status = 128 + signal;
    // As in a shell, "| head" is no news.
    if (signal != SIGPIPE)
      verdict = death(number, verdict.status,
                      text("shoal: rank {} was killed by {}\n", number, signal_name(signal)));
  } else if (const int status = WEXITSTATUS(wait_status); status != 0) {
    verdict = {status, text("shoal: rank {} exited with status {}{}\n", number, status,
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
    if (Clock::now() - interrupted_at_ > kSameInterrupt) enter(Stage::killed, SIGKILL, {});
    return;
  }
  interrupted_at_ = Clock::now();
  if (!verdict_)
    verdict_ = {
        128 + signal, text("shoal: the job was ended by {}\n", signal_name(signal)), signal, {"status"}};
  enter(Stage::terminating, signal, kTimeToHandleSignal);
}

void Supervisor::suspend() {
  signal_ranks(SIGSTOP);
  raise(SIGSTOP);
  signal_ranks(SIGCONT);
}

void Supervisor::check_deadlines() {
  const Clock::time_point now = Clock::now();
  if (now >= suspect_deadline_) {
    suspect_deadline_ = kNever;
    blame(*suspect_, not_finalized(*suspect_));
  }
  if (now >= timeout_ && !running_.empty()) {
    timeout_ = kNever;
    give_up({kTimeoutStatus,
             text("shoal: the job was ended at its time limit of {} s\n", timeout_seconds_),
             0,
             {"status"}});
  }
  if (now < stage_deadline_) return;
  if (stage_ == Stage::terminating) return enter(Stage::killed, SIGKILL, {});
  // From here on a status would show only the launcher's own signal.
  if (!verdict_) verdict_ = not_finalized(*suspect_);
  enter(Stage::terminating, SIGTERM, kTimeToTerminate);
}

void Supervisor::look_out() {
  const std::vector<int> stuck = lookout_.look();
  // Those that wait for a rank that has failed are not to blame.
  if (stuck.empty() || stage_ != Stage::running || suspect_ || !reaped_.empty()) return;
  Verdict verdict{1,
                  text("shoal: deadlock, {} of {} ranks can never continue\n", stuck.size(), roster_.size()),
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
  stage_deadline_ = stage == Stage::killed ? kNever : Clock::now() + limit;
  if (signal != 0) signal_ranks(signal);
}

// Only a group whose leader has not been reaped is sure to be ours still. The lifelines end the others.
void Supervisor::signal_ranks(int signal) {
  for (const auto& [leader, rank] : running_) killpg(leader, signal);
}

}  // namespace shoal::launcher
