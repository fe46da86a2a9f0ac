#include "job/job.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/socket.h>

#include <cstdio>
#include <exception>

#include "base/codec.hpp"
#include "base/settings.hpp"
#include "job/foreign.hpp"
#include "job/rendezvous.hpp"
#include "job/resources.hpp"

namespace shoal::job {
namespace {

constexpr int kMillisecondsForReport = 30'000;

// A connection on which the answer to `claim` will come.
Result<Descriptor> ask(const std::string& steward, const Claim& claim, std::string_view words = {}) {
  SHOAL_LET(connection, connect_to(steward));
  if (!trusted_peer(connection.get()))
    return fail(ErrorClass::other, "the launcher belongs to another user than this process");
  if (!send_message(connection.get(), std::string(bytes_of(claim)).append(words)))
    return system_error("cannot speak to the launcher");
  return std::move(connection);
}

class Member final : public Job {
 public:
  // Under Shoal's launcher the line is never closed: the process stays this rank for as long as it lives.
  ~Member() override {
    // Nothing but memory makes a start throw. A rank cannot join twice, so it could not tell of that later.
    if (speaks() && !self_watched_ && std::uncaught_exceptions() > 0)
      abort(static_cast<int>(ErrorClass::no_mem),
            text("shoal: rank {} ran out of memory as it started", rank));
    if (!self_watched_ || !speaks()) return;
    // A forked worker may hold the line too.
    fcntl(line_, F_SETFL, 0);
    shutdown(line_, SHUT_RDWR);
    close(line_);
  }

  Error start_alone() {
    SHOAL_LET(file, create_memory());
    SHOAL_LET(identity, Identity::draw());
    take(std::move(file), {.size = 1, .cpus = within_quota(allowed_cpus()), .identity = identity});
    return {};
  }

  Error claim(const Ticket& ticket, Claim claim);

  Error meet(Store& store, int own_rank, int ranks, Model model) {
    if (ranks > kMaxRanks || own_rank < 0 || own_rank >= ranks)
      return fail(ErrorClass::arg, "there is no rank {} in a job of {}, and a job has at most {}", own_rank,
                  ranks, kMaxRanks);
    self_watched_ = true;
    SHOAL_LET(steward, find_steward(store, own_rank, ranks));
    return claim({steward, own_rank}, {.model = model});
  }

  Error meet(std::unique_ptr<Launcher> launcher, Model model) {
    launcher_ = std::move(launcher);
    SHOAL_TRY(meet(*launcher_, launcher_->rank, launcher_->size, model));
    appnum = launcher_->appnum;
    return {};
  }

  void finalize() override {
    tell({Notice::Kind::finalized});
    if (launcher_ && speaks()) std::exchange(launcher_, nullptr)->finalize();
  }
  void resume(Model model) override {
    tell({model == Model::world ? Notice::Kind::began_world : Notice::Kind::began_session});
  }

  Error publish(std::string_view address) override {
    if (address.size() > kMaxReport)
      return fail(ErrorClass::intern, "a network address of {} bytes is too long", address.size());
    return nodes == 1 || tell({Notice::Kind::address}, address) ? Error()
                                                                : system_error("cannot publish an address");
  }

  Result<std::string> address_of(int of) override {
    SHOAL_LET(address, inquire(Claim::Kind::address, of));
    if (!address) return fail(ErrorClass::other, "rank {} has ended without joining the job", of);
    return *address;
  }
  bool has_ended(int of) override {
    auto reply = inquire(Claim::Kind::ended, of);
    return reply.ok() && reply->has_value();
  }

  Result<bool> share(const std::string& key, const std::string& value) override {
    SHOAL_LET(reply, inquire(Claim::Kind::share, rank, encode(std::pair(key, value))));
    return reply.has_value();
  }
  Error unshare(const std::string& key) override {
    return inquire(Claim::Kind::unshare, rank, key).take_error();
  }
  Result<std::optional<std::string>> shared(const std::string& key) override {
    return inquire(Claim::Kind::shared, rank, key);
  }

  std::string disputed_calls() override { return report_on(Claim::Kind::dispute); }
  std::string status() override { return report_on(Claim::Kind::status); }

  void remark(std::string_view words) override {
    if (!tell({Notice::Kind::remark}, words))
      write_all(STDERR_FILENO, text("shoal: note: rank {} {}\n", rank, words));
  }

  [[noreturn]] void abort(int status, std::string_view report) override;

 private:
  // A forked worker that runs the exit handlers does not speak for the rank.
  bool speaks() const { return line_ >= 0 && getpid() == process_; }
  bool send(Notice notice, std::string_view words) const {
    return line_ >= 0 && send_message(line_, std::string(bytes_of(notice)).append(words));
  }
  bool tell(Notice notice, std::string_view words = {}) const { return speaks() && send(notice, words); }

  void take(Descriptor file, const Answer& answer) {
    shared_ = std::move(file);
    memory = shared_.get();
    size = answer.size;
    nodes = answer.nodes;
    appnum = answer.appnum;
    cpus = answer.cpus;
    id = answer.identity.id;
    round_ = answer.round;
  }
  std::string report_on(Claim::Kind topic) const {
    auto lines = inquire(topic, rank);
    return lines.ok() ? lines->value_or("") : "";
  }
  Error read_nodes(int connection);
  Result<std::optional<std::string>> inquire(Claim::Kind kind, int about, std::string_view words = {}) const;

  Descriptor shared_;
  std::string steward_;
  int round_ = 0;
  int line_ = -1;              // none in a job that nobody watches
  bool self_watched_ = false;  // the ranks have started their own watchers
  std::unique_ptr<Launcher> launcher_;
  pid_t process_ = getpid();
};

Error Member::claim(const Ticket& ticket, Claim claim) {
  claim.rank = ticket.rank;
  SHOAL_LET(connection, ask(ticket.address, claim));
  Answer answer;
  Descriptor attached[kMaxAttached];
  if (receive_message(connection.get(), &answer, sizeof answer, attached) <= 0)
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

  auto& [file, line] = attached;
  if (!line) return fail(ErrorClass::other, "rank {} has too many open files to join its job", ticket.rank);
  if (!kill_on_hangup(line.get(), getpid())) return system_error("cannot watch the launcher");
  if (pollfd ended{line.get(), POLLIN, 0}; poll(&ended, 1, 0) > 0)
    return fail(ErrorClass::other, "the launcher has ended");
  take(std::move(file), answer);
  launched = true;
  rank = ticket.rank;
  watcher = answer.steward;
  steward_ = ticket.address;
  line_ = line.release();
  // Under Yama's default policy ranks may read each other's memory only if they admit the launcher's
  // children.
  if (!self_watched_) prctl(PR_SET_PTRACER, trusted_peer(connection.get()).value_or(0), 0, 0, 0);
  return nodes > 1 ? read_nodes(connection.get()) : Error();
}

Error Member::read_nodes(int connection) {
  std::vector<NodeNumber> numbers(size);
  const std::size_t bytes = numbers.size() * sizeof(NodeNumber);
  if (receive_message(connection, numbers.data(), bytes) != static_cast<ssize_t>(bytes))
    return fail(ErrorClass::other, "the launcher did not tell rank {} where the others are", rank);
  node_by_rank.assign(numbers.begin(), numbers.end());
  return {};
}

Result<std::optional<std::string>> Member::inquire(Claim::Kind kind, int about,
                                                   std::string_view words) const {
  if (!launched) return fail(ErrorClass::other, "no launcher watches this job");
  SHOAL_LET(connection, ask(steward_, {.kind = kind, .rank = about, .round = round_}, words));
  std::string reply(kMaxReport + 1, '\0');
  const ssize_t length = receive_message(connection.get(), reply.data(), reply.size());
  if (length <= 0) return fail(ErrorClass::other, "the launcher did not answer rank {}", rank);
  return reply.starts_with(kYes) ? std::optional(reply.substr(1, length - 1)) : std::nullopt;
}

void Member::abort(int status, std::string_view report) {
  // Only eight bits survive, and a failure must not turn into success.
  const int exit_status = status != 0 && (status & 0xff) == 0 ? 1 : status & 0xff;
  std::string shown(report.substr(0, kMaxReport - 1));
  if (!shown.empty() && !shown.ends_with('\n')) shown += '\n';
  std::fflush(stdout);
  std::fflush(stderr);
  if (!send({Notice::Kind::aborted, exit_status}, shown)) write_all(STDERR_FILENO, shown);
  // Another launcher ends the watchers along with the job, so they must have their say first.
  if (self_watched_) {
    if (auto connection = ask(steward_, {.kind = Claim::Kind::farewell}); connection.ok()) {
      pollfd released{connection->get(), POLLIN, 0};
      TEMP_FAILURE_RETRY(poll(&released, 1, kMillisecondsForReport));
    }
  }
  if (launcher_) launcher_->abort(exit_status);
  _exit(exit_status);
}

Error join_as_started(Member& job, Model model) {
  SHOAL_LET(launcher, find_foreign_launcher());
  const std::string_view value = settings::kJob.value();
  if (launcher ? launcher->rank == 0 : value.empty()) settings::report_misspelt();
  if (launcher) return job.meet(std::move(launcher), model);
  if (value.empty() || value == kNoJob) return job.start_alone();
  const auto ticket = Ticket::decode(value);
  if (!ticket)
    return fail(ErrorClass::other, "{}={} was not set by Shoal's launcher", settings::kJob.name, value);
  return job.claim(*ticket, {.model = model});
}

}  // namespace

Result<std::unique_ptr<Job>> Job::join(Model model) {
  auto job = std::make_unique<Member>();
  SHOAL_TRY(join_as_started(*job, model));
  if (job->launched) {
    // Through a pipe stdio would hold back whole pages, and lose them when the job is ended. With input
    // line-buffered as well, a read shows the prompt that precedes it.
    setlinebuf(stdout);
    setlinebuf(stdin);
  }
  return std::unique_ptr<Job>(std::move(job));
}

Result<std::unique_ptr<Job>> Job::join(Store& store, int rank, int size) {
  auto job = std::make_unique<Member>();
  SHOAL_TRY(job->meet(store, rank, size, Model::world));
  return std::unique_ptr<Job>(std::move(job));
}

}  // namespace shoal::job
