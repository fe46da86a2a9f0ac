#include "dynamic/spawner.hpp"

#include <poll.h>
#include <spawn.h>
#include <sys/wait.h>

#include <cerrno>
#include <climits>

#include "base/settings.hpp"
#include "comm/process.hpp"
#include "dynamic/ports.hpp"
#include "job/installation.hpp"
#include "job/protocol.hpp"
#include "job/spawning.hpp"

namespace shoal::dynamic {
namespace {

using Words = std::vector<std::string>;

// These hints are the launcher's flags of the same names.
constexpr std::array kFlagHints{"wdir", "path", "host", "hostfile"};

const std::string* hint(const Program& program, std::string_view key) {
  return program.hints ? program.hints->find(key) : nullptr;
}

// What the root makes of its arguments.
struct Order {
  Words words{"shoal", "spawn"};
  int processes = 0;
  bool names_hosts = false;

  Error add(const Program& program) {
    if (!program.command) return fail(ErrorClass::arg, "command is null");
    if (program.processes < 1 || program.processes > job::kMaxRanks - processes)
      return fail(ErrorClass::arg,
                  "maxprocs = {} is not a number of processes to start; a job has at most {}",
                  program.processes, job::kMaxRanks);
    if (processes > 0) words.emplace_back(":");
    processes += program.processes;
    names_hosts |= hint(program, "host") || hint(program, "hostfile");
    words.insert(words.end(), {"-n", std::to_string(program.processes)});
    for (const char* key : kFlagHints)
      if (const std::string* value = hint(program, key))
        words.insert(words.end(), {text("-{}", key), *value});
    if (const std::string* variables = hint(program, "env")) SHOAL_TRY(add_variables(*variables));
    words.push_back(text("{}{}", job::kLiteral, program.command));
    for (const char* const* argument = program.arguments; argument && *argument; ++argument)
      words.push_back(text("{}{}", job::kLiteral, *argument));
    return {};
  }

  Error add_variables(std::string_view lines) {
    for (const std::string_view line : job::split(lines, '\n')) {
      const std::size_t equals = line.find('=');
      if (line.empty()) continue;
      if (equals == std::string_view::npos)
        return fail(ErrorClass::info_value, "the hint env has the line \"{}\", which is not NAME=VALUE",
                    line);
      words.insert(words.end(),
                   {"-env", std::string(line.substr(0, equals)), std::string(line.substr(equals + 1))});
    }
    return {};
  }
};

Result<Order> order_of(Result<std::vector<Program>> described) {
  SHOAL_LET(programs, std::move(described));
  Order order;
  for (const Program& program : programs) SHOAL_TRY(order.add(program));
  return order;
}

std::vector<char*> pointers(Words& words) {
  std::vector<char*> list;
  for (std::string& word : words) list.push_back(word.data());
  list.push_back(nullptr);
  return list;
}

// Whether a read would not wait.
bool is_ready(const job::Descriptor& socket, int timeout = 0) {
  pollfd ready{socket.get(), POLLIN, 0};
  return TEMP_FAILURE_RETRY(poll(&ready, 1, timeout)) > 0;
}

// The new job's launcher, as the root sees it.
class Launcher {
 public:
  // `variables` are set beside this process's own.
  Error start(p2p::Engine& engine, Words words, Words variables) {
    SHOAL_LET(prefix, job::installation_prefix());
    const std::string path = prefix + "/bin/shoal";
    // The first of two that have the same name counts.
    for (char** entry = environ; *entry; ++entry) variables.emplace_back(*entry);
    SHOAL_LET(ends, job::socket_pair());
    line_ = std::move(ends[0]);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, ends[1].get(), STDIN_FILENO);
    posix_spawn_file_actions_addclosefrom_np(&actions, STDERR_FILENO + 1);
    pid_t pid = 0;
    errno = posix_spawn(&pid, path.c_str(), &actions, nullptr, pointers(words).data(),
                        pointers(variables).data());
    Error error = errno == 0 ? Error() : system_error("cannot run " + path);
    posix_spawn_file_actions_destroy(&actions);
    SHOAL_TRY(std::move(error));
    ends[1] = {};

    await_outside(engine, [&](Sockets& sockets) {
      sockets = {line_.get()};
      return is_ready(line_);
    });
    TEMP_FAILURE_RETRY(waitpid(pid, nullptr, 0));  // it has forked
    char runs = 0;
    return job::receive_message(line_.get(), &runs, sizeof runs, {&leash_, 1}) > 0 ? Error() : vanished();
  }

  Error check_running(Sockets& sockets) const {
    sockets.push_back(line_.get());
    if (!is_ready(line_)) return {};
    std::string reason(job::kMaxReport, '\0');
    const ssize_t length = job::receive_message(line_.get(), reason.data(), reason.size());
    return length > 0 ? fail(ErrorClass::spawn, "the new job failed: {}", reason.substr(0, length))
                      : vanished();
  }

  // Returns its leash, if it has one.
  job::Descriptor confirm_meeting() {
    job::send_message(line_.get(), job::kYes);
    return std::move(leash_);
  }

 private:
  static Error vanished() { return fail(ErrorClass::spawn, "the new job's launcher has died"); }

  job::Descriptor line_;
  job::Descriptor leash_;
};

}  // namespace

Origin Origin::of(const job::Job& job) {
  const auto fields = job::split(settings::kParent.value(), ' ');
  // A subprocess of a spawned rank inherits the variable.
  if (!job.launched || fields.size() != 3) return {text("{:016x}", job.id), job.size};
  return {std::string(fields[0]), job::parse_natural(fields[1]).value_or(0), std::string(fields[2])};
}

NewCommunicator Spawner::spawn(const std::function<Result<std::vector<Program>>()>& describe, int root,
                               Communicator& comm, int& processes) {
  SHOAL_TRY(check_intra(comm));
  Result<Order> planned = comm.rank() == root ? order_of(describe()) : Order();
  processes = planned.ok() ? planned->processes : 0;
  SHOAL_TRY(broadcast(comm, root, &processes, sizeof processes));

  Launcher launcher;
  NewCommunicator children = bridge(comm, root, [&]() -> NewLink {
    SHOAL_LET(order, std::move(planned));
    SHOAL_LET(port, Port::open(order.names_hosts || !settings::kHosts.value().empty()));
    slot_ = slot_ % (INT_MAX / 2) + order.processes;
    const int universe = comm.process.keyvals.predefined[PredefinedAttributes::kUniverseSize];
    Words variables{text("{}={} {} {}", settings::kParent.name, family_, slot_, port->name()),
                    text("{}={}", job::kUniverseSize, universe)};
    // A rank's subprocess inherits the rank's ticket.
    if (!comm.process.job().launched) variables.push_back(text("{}=", settings::kJob.name));
    SHOAL_TRY(launcher.start(comm.engine, std::move(order.words), std::move(variables)));
    return take_call(comm.engine, *port, [&](Sockets& sockets) { return launcher.check_running(sockets); });
  });
  if (!children.ok()) {
    Error error = children.take_error();
    return processes == 0 ? std::move(error) : Error(ErrorClass::spawn, std::string(error.message()));
  }

  std::erase_if(leashes_, [](const job::Descriptor& leash) { return is_ready(leash); });
  if (job::Descriptor leash = launcher.confirm_meeting()) leashes_.push_back(std::move(leash));
  return children;
}

void Spawner::outlive_dependents() {
  for (const job::Descriptor& leash : std::exchange(leashes_, {})) is_ready(leash, -1);
}

}  // namespace shoal::dynamic
