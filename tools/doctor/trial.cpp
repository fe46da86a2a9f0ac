#include "doctor/trial.hpp"

#include <poll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cstdio>
#include <cstring>

#include "launcher/spawn.hpp"

namespace shoal::doctor {
namespace {

// The driver of a large machine takes some seconds for each GPU.
constexpr int kSecondsToAnswer = 60;

using Answer = std::pair<Findings, std::string>;

struct Outcome {
  std::optional<Answer> answer;
  std::string failure;
  std::string printed;
};

Result<Outcome> run(const std::function<std::string(Findings&)>& work) {
  SHOAL_LET(pipe, launcher::open_pipe());
  const job::Descriptor log(memfd_create("log", MFD_CLOEXEC));
  const pid_t child = log ? fork() : -1;
  if (child < 0) return system_error("cannot start a trial");
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    for (const int stream : {STDOUT_FILENO, STDERR_FILENO}) dup2(log.get(), stream);
    Answer answer;
    answer.second = work(answer.first);
    std::fflush(stdout);
    _exit(!job::write_all(pipe.writer.get(), encode(answer)));
  }
  pipe.writer = {};
  Outcome outcome;
  pollfd answered{pipe.reader.get(), POLLIN, 0};
  if (poll(&answered, 1, kSecondsToAnswer * 1000) > 0) {
    std::string bytes;
    job::read_all(pipe.reader.get(), bytes);
    outcome.answer = decode<Answer>(bytes);
    int status = 0;
    waitpid(child, &status, 0);
    outcome.failure = WIFSIGNALED(status) ? text("was killed by SIG{}", sigabbrev_np(WTERMSIG(status)))
                                          : text("exited with status {}", WEXITSTATUS(status));
  } else {
    kill(child, SIGKILL);  // and not awaited, since a process that is stuck in a driver may never end
    outcome.failure = text("hung for {} s", kSecondsToAnswer);
  }
  lseek(log.get(), 0, SEEK_SET);
  job::read_all(log.get(), outcome.printed);
  return outcome;
}

}  // namespace

std::string try_apart(const std::string& topic, Findings& findings,
                      const std::function<std::string(Findings&)>& work) {
  auto outcome = run(work);
  if (!outcome.ok()) {
    findings.warn(topic, std::string(outcome.take_error().message()));
    return "";
  }
  if (outcome->answer)
    findings.add(outcome->answer->first);
  else
    findings.warn(topic, "the process that tried it " + outcome->failure,
                  "A job that uses it would fare no better.");
  constexpr std::size_t kMostLines = 5;
  const auto lines = job::split(outcome->printed, '\n');
  for (const std::string_view line : std::span(lines).first(std::min(lines.size(), kMostLines)))
    if (!line.empty()) findings.note(topic, text("the trial printed: {}", line));
  return outcome->answer ? outcome->answer->second : "";
}

}  // namespace shoal::doctor
