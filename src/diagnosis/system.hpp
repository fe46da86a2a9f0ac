// What diagnosis asks of the loader, the unwinder and /proc.
#pragma once

#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "diagnosis/record.hpp"

namespace shoal::diagnosis {

struct Module {
  Address bias;  // added to the addresses in its file
  std::string path;

  auto fields() { return std::tie(bias, path); }
};

// Writes as many of this process's modules as fit, in the form that read_modules() takes. Allocates nothing.
void list_modules(std::span<char> room);
std::vector<Module> read_modules(std::span<const char> list);

// Fills `frames` with an address inside the current instruction of each, innermost first, and then with
// zeros. Inside a signal handler it begins at the interrupted frame, and returns true. Allocates nothing.
bool trace_stack(std::span<Address> frames);

// False on a stack that the program has switched to by hand.
bool on_threads_own_stack();

struct ProcessState {
  char letter;  // as ps shows it
  int threads;
  bool traced;
};
// Empty if there is no such process.
std::optional<ProcessState> process_state(int pid);

}  // namespace shoal::diagnosis
