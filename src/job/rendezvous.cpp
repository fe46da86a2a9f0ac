#include "job/rendezvous.hpp"

#include <fcntl.h>
#include <spawn.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <cerrno>

#include "base/settings.hpp"
#include "job/installation.hpp"

namespace shoal::job {
namespace {

constexpr const char* kKey = "shoal";

// Runs `shoal watch ROLE`, with `socket` as its standard input and `job` as its SHOAL_JOB. It detaches itself
// at once, so that the program never meets a child that it did not start.
Error start_watcher(std::string role, int socket, std::string_view job) {
  SHOAL_LET(prefix, installation_prefix());
  std::string command = prefix + "/bin/shoal";
  std::string verb = "watch";
  char* words[] = {command.data(), verb.data(), role.data(), nullptr};
  std::string assignment = text("{}={}", settings::kJob.name, job);
  std::vector<char*> variables{assignment.data()};  // the first of a name counts
  for (char** entry = environ; *entry; ++entry) variables.push_back(*entry);
  variables.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, socket, STDIN_FILENO);
  pid_t child = 0;
  const int failure = posix_spawn(&child, command.c_str(), &actions, nullptr, words, variables.data());
  posix_spawn_file_actions_destroy(&actions);
  errno = failure;
  if (failure != 0) return system_error(text("cannot run {} to watch the job", command));
  TEMP_FAILURE_RETRY(waitpid(child, nullptr, 0));
  return {};
}

Result<std::string> start_head(Store& store, int size) {
  SHOAL_LET(ends, socket_pair());
  SHOAL_TRY(start_watcher("head", ends[1].get(), std::to_string(size)));
  ends[1] = {};
  char contact[kMaxContact];
  const ssize_t length = receive_message(ends[0].get(), contact, sizeof contact);
  if (length <= 0) return fail(ErrorClass::other, "the process that watches the job did not start");
  SHOAL_TRY(store.put(kKey, std::string(contact, length)));
  return std::string(contact, length);
}

}  // namespace

Result<std::string> find_steward(Store& store, int rank, int size) {
  SHOAL_LET(contact, rank == 0 ? start_head(store, size) : store.get(kKey));
  std::string address = "shoal-" + contact.substr(0, contact.find(','));
  if (auto listener = listen_at(address); listener.ok()) {
    SHOAL_TRY(start_watcher("node", listener->get(), contact));
    return address;
  }
  // The rank that has bound the name may not be listening yet, and its steward may be slow to start.
  constexpr int kTries = 10'000;
  constexpr int kMillisecondsForRoom = 60'000;
  for (int tries = 1;; ++tries) {
    auto trial = connect_to(address, kMillisecondsForRoom);
    if (trial.ok() && trusted_peer(trial->get())) return address;
    if (!trial.ok() && errno != ECONNREFUSED && errno != EAGAIN) return trial.take_error();
    if (trial.ok() || errno == EAGAIN || tries == kTries)
      return fail(ErrorClass::other, "the name @{}, at which this host's ranks meet, is held by {}", address,
                  trial.ok() ? "another user" : "a process that does not answer");
    usleep(1000);
  }
}

}  // namespace shoal::job
