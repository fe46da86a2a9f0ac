#include "launcher/spawn.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sched.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include <cerrno>
#include <cstring>

#include "job/protocol.hpp"

namespace shoal::launcher {
namespace {

// A command in the form that exec takes, prepared beforehand because a child of vfork() must not allocate.
class Image {
 public:
  explicit Image(const Command& command) : command_(command) {
    for (const auto& [name, value] : command.environment) assignments_.push_back(text("{}={}", name, value));
    words_ = pointers(command.words);
    environment_ = pointers(assignments_);
  }

  // Unlike execve, this runs a script that has no #! line.
  void execute() const {
    if (command_.directory.empty() || chdir(command_.directory.c_str()) == 0)
      execvpe(command_.executable.c_str(), words_.data(), environment_.data());
  }

  Error failure(int cause) const {
    return fail(cause == ENOENT ? ErrorClass::no_such_file : ErrorClass::access, "cannot run {}{}: {}",
                command_.executable, command_.directory.empty() ? "" : " in " + command_.directory,
                std::strerror(cause));
  }

 private:
  static std::vector<char*> pointers(const Words& words) {
    std::vector<char*> list;
    for (const std::string& word : words) list.push_back(const_cast<char*>(word.c_str()));
    list.push_back(nullptr);
    return list;
  }

  const Command& command_;
  Words assignments_;
  std::vector<char*> words_;
  std::vector<char*> environment_;
};

struct Setup {
  const Image& image;
  const std::array<int, 3>& streams;
  const Inheritance& inheritance;
  int lifeline;
  std::vector<cpu_set_t> mask;
  volatile int failure = 0;  // the child's errno: it shares this memory until it execs
};

[[noreturn, gnu::noinline]] void become_rank(Setup& setup) {
  setpgid(0, 0);
  // The lifeline reaches the whole group. The death signal covers a program that closes its descriptors.
  job::kill_on_hangup(setup.lifeline, -getpid());
  fcntl(setup.lifeline, F_SETFD, 0);
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  for (int stream = 0; stream < 3; ++stream) dup2(setup.streams[stream], stream);
  // A sandbox that forbids binding is no reason not to run.
  if (!setup.mask.empty()) sched_setaffinity(0, setup.mask.size() * sizeof(cpu_set_t), setup.mask.data());
  setrlimit(RLIMIT_NOFILE, &setup.inheritance.open_files);
  sigprocmask(SIG_SETMASK, &setup.inheritance.signal_mask, nullptr);
  setup.image.execute();
  setup.failure = errno;
  _exit(127);
}

// posix_spawn can set neither the affinity nor the death signal, and fork would copy the page tables.
[[gnu::noinline]] pid_t start(Setup& setup) {
  const pid_t pid = vfork();
  if (pid == 0) become_rank(setup);
  return pid;
}

}  // namespace

Result<Pipe> open_pipe() {
  int ends[2];
  if (pipe2(ends, O_CLOEXEC) != 0) return system_error("cannot make a pipe");
  return Pipe{job::Descriptor(ends[0]), job::Descriptor(ends[1])};
}

Result<Child> spawn(const Command& command, const std::array<int, 3>& streams, const CpuSet& cpus,
                    const Inheritance& inheritance) {
  SHOAL_LET(lifeline, open_pipe());
  const Image image(command);
  Setup setup{image, streams, inheritance, lifeline.reader.get()};
  if (!cpus.empty()) setup.mask.resize(cpus.back() / CPU_SETSIZE + 1);
  for (const int cpu : cpus) CPU_SET(cpu % CPU_SETSIZE, &setup.mask[cpu / CPU_SETSIZE]);

  const pid_t pid = start(setup);
  if (pid < 0) return system_error("cannot start a process");
  if (setup.failure == 0) return Child{pid, std::move(lifeline.writer)};
  waitpid(pid, nullptr, 0);
  return image.failure(setup.failure);
}

Inheritance Inheritance::plain() {
  Inheritance inheritance{};
  getrlimit(RLIMIT_NOFILE, &inheritance.open_files);
  return inheritance;
}

Result<std::string> output_of(const Command& command, int input, Clock::duration patience) {
  SHOAL_LET(pipe, open_pipe());
  SHOAL_LET(child, spawn(command, {input, pipe.writer.get(), STDERR_FILENO}, {}, Inheritance::plain()));
  pipe.writer = {};
  const Clock::time_point deadline = Clock::now() + patience;
  std::string lines;
  char chunk[4096];
  ssize_t length = -1;
  for (pollfd readable{pipe.reader.get(), POLLIN, 0}; poll(&readable, 1, milliseconds_until(deadline)) > 0;) {
    length = read(readable.fd, chunk, sizeof chunk);
    if (length <= 0) break;
    lines.append(chunk, length);
  }
  kill(child.pid, SIGKILL);
  waitpid(child.pid, nullptr, 0);
  if (length != 0) return fail(ErrorClass::other, "{} took too long", command.executable);
  return lines;
}

Error replace_process(const Command& command) {
  const Image image(command);
  image.execute();
  return image.failure(errno);
}

}  // namespace shoal::launcher
