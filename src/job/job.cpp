#include "job/job.hpp"

#include <poll.h>
#include <sys/prctl.h>

#include <cstdio>

#include "base/settings.hpp"
#include "job/foreign.hpp"
#include "job/protocol.hpp"
#include "job/resources.hpp"

namespace shoal::job {
namespace {

class LocalJob final : public Job {
 public:
  // `line` is -1 in a job of one. It is never closed: the process stays this rank for as long as it lives.
  LocalJob(Descriptor shared, int line) : shared_(std::move(shared)), line_(line) { memory = shared_.get(); }

  void finalize() override { tell(Notice::Kind::finalized); }
  void resume(Model model) override {
    tell(model == Model::world ? Notice::Kind::began_world : Notice::Kind::began_session);
  }

  Error publish(std::string_view /*address*/) override { return {}; }
  Result<std::string> address_of(int of) override {
    return fail(ErrorClass::intern, "rank {} is on this node, and has no network address", of);
  }

  void remark(std::string_view words) override {
    if (line_ < 0 || !send_message(line_, std::string(bytes_of(Notice{Notice::Kind::remark})).append(words)))
      write_all(STDERR_FILENO, text("shoal: note: rank {} {}\n", rank, words));
  }

  [[noreturn]] void abort(int status, std::string_view report) override {
    // Only eight bits survive, and a failure must not turn into success.
    const int exit_status = status != 0 && (status & 0xff) == 0 ? 1 : status & 0xff;
    std::string shown(report.substr(0, kMaxReport - 1));
    if (!shown.empty() && !shown.ends_with('\n')) shown += '\n';
    std::fflush(stdout);
    std::fflush(stderr);
    const Notice notice{Notice::Kind::aborted, exit_status};
    if (line_ < 0 || !send_message(line_, std::string(bytes_of(notice)) + shown))
      write_all(STDERR_FILENO, shown);
    _exit(exit_status);
  }

 private:
  void tell(Notice::Kind kind) const {
    // A forked worker that runs the exit handlers does not speak for the rank.
    if (line_ >= 0 && getpid() == process_) send_message(line_, bytes_of(Notice{kind}));
  }

  Descriptor shared_;
  int line_;
  pid_t process_ = getpid();
};

Result<std::unique_ptr<Job>> start_alone() {
  SHOAL_LET(memory, create_memory());
  std::unique_ptr<Job> job = std::make_unique<LocalJob>(std::move(memory), -1);
  job->cpus = within_quota(allowed_cpus());
  SHOAL_LET(identity, Identity::draw());
  job->id = identity.id;
  job->secret = identity.secret;
  return job;
}

Error tie_to_launcher(int line, pid_t launcher) {
  if (!kill_on_hangup(line, getpid())) return system_error("cannot watch the launcher");
  pollfd ended{line, POLLIN, 0};
  if (poll(&ended, 1, 0) > 0) return fail(ErrorClass::other, "the launcher has ended");
  // Under Yama's default policy ranks may read each other's memory only if they admit the launcher's
  // children.
  prctl(PR_SET_PTRACER, launcher, 0, 0, 0);
  // Through a pipe stdio would hold back whole pages, and lose them when the job is ended. With input
  // line-buffered as well, a read shows the prompt that precedes it.
  setlinebuf(stdout);
  setlinebuf(stdin);
  return {};
}

Result<std::unique_ptr<Job>> claim(const Ticket& ticket, Model model) {
  SHOAL_LET(connection, connect_to(ticket.address));
  const auto launcher = trusted_peer(connection.get());
  if (!launcher) return fail(ErrorClass::other, "the launcher belongs to another user than this process");

  Answer answer;
  Descriptor attached[kMaxAttached];
  if (!send_message(connection.get(), bytes_of(Claim{.rank = ticket.rank, .model = model})) ||
      receive_message(connection.get(), &answer, sizeof answer, attached) <= 0)
    return fail(ErrorClass::other, "the launcher did not admit rank {}", ticket.rank);
  switch (answer.kind) {
    case Answer::Kind::admitted:
      break;
    case Answer::Kind::alone:
      return start_alone();
    case Answer::Kind::other_version:
      return fail(ErrorClass::other,
                  "the launcher is from another version of Shoal than this library, " SHOAL_VERSION);
    case Answer::Kind::taken:
      return fail(
          ErrorClass::other,
          "another program is already running as rank {}. A script may run MPI programs one after the "
          "other, but not at once",
          ticket.rank);
  }

  auto& [memory, line] = attached;
  if (!line) return fail(ErrorClass::other, "rank {} has too many open files to join its job", ticket.rank);
  SHOAL_TRY(tie_to_launcher(line.get(), *launcher));
  std::unique_ptr<Job> job = std::make_unique<LocalJob>(std::move(memory), line.release());
  job->launched = true;
  job->rank = ticket.rank;
  job->size = answer.size;
  job->appnum = answer.appnum;
  job->cpus = answer.cpus;
  job->id = answer.identity.id;
  job->secret = answer.identity.secret;
  return job;
}

}  // namespace

std::vector<int> Job::ranks_of_this_node() const {
  std::vector<int> ranks;
  for (int other = 0; other < size; ++other)
    if (node_of(other) == node_of(rank)) ranks.push_back(other);
  return ranks;
}

Result<std::unique_ptr<Job>> Job::join(Model model) {
  SHOAL_TRY(refuse_foreign_launcher());
  const std::string_view value = settings::kJob.value();
  if (value.empty()) {
    settings::report_misspelt();
    return start_alone();
  }
  const auto ticket = Ticket::decode(value);
  if (!ticket)
    return fail(ErrorClass::other, "{}={} was not set by Shoal's launcher", settings::kJob.name, value);
  return claim(*ticket, model);
}

}  // namespace shoal::job
