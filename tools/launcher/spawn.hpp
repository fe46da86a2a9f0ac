// Starts one process. It leads a process group of its own, so that a signal reaches whatever a wrapper script
// has started, and that whole group is killed by the kernel if the launcher goes.
#pragma once

#include <sys/resource.h>

#include <array>
#include <csignal>

#include "launcher/loop.hpp"
#include "launcher/placement.hpp"

namespace shoal::launcher {

struct Command {
  std::string executable;
  Words words;
  std::string directory;
  Environment environment;
};

// What the launcher has changed about itself, and its children get back.
struct Inheritance {
  sigset_t signal_mask;
  rlimit open_files;

  // For one of the launcher's own helpers.
  static Inheritance plain();
};

struct Child {
  pid_t pid = 0;
  job::Descriptor lifeline;  // closing it kills the group
};

struct Pipe {
  job::Descriptor reader;
  job::Descriptor writer;
};

Result<Pipe> open_pipe();

// A program that is missing fails as ErrorClass::no_such_file, and one that cannot be run as
// ErrorClass::access.
Result<Child> spawn(const Command& command, const std::array<int, 3>& streams, const CpuSet& cpus,
                    const Inheritance& inheritance);

// What a command prints before it closes its output, which it must do within `patience`.
Result<std::string> output_of(const Command& command, int input = STDIN_FILENO,
                              Clock::duration patience = std::chrono::seconds(20));

// Runs the command in place of this process, so it returns only a failure. PATH is searched for a bare name.
Error replace_process(const Command& command);

}  // namespace shoal::launcher
