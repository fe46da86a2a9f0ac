// Turns a program of the plan into a command: the file to run, and the variables that it starts with.
#pragma once

#include "launcher/spawn.hpp"

namespace shoal::launcher {

Environment inherited_environment();

// The file for the command's first word. The places are lists like PATH, which is searched between them.
Result<std::string> find_in_path(const Command& command, const std::string& first_places = "",
                                 const std::string& last_places = "");

// One of Shoal's own programs.
Result<Command> helper_command(std::string_view name, std::span<const std::string> arguments);

// A bare name is looked for in -path, PATH and the working directory, and fails as ErrorClass::no_such_file.
Result<Command> prepare_command(const Plan& plan, const Program& program);

struct Seat {
  int rank;
  int size;
  int local_rank;
  int local_size;
  int node;
};

// Tells a rank who it is, under every name that other launchers use.
void identify_rank(Environment& environment, const Plan& plan, const std::string& address, const Seat& seat);

}  // namespace shoal::launcher
