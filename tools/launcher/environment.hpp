// Turns a program of the plan into a command: the file to run, and the variables that it starts with.
#pragma once

#include "launcher/spawn.hpp"

namespace shoal::launcher {

Environment inherited_environment();

// One of Shoal's own programs.
Result<Command> helper_command(std::string_view name, std::span<const std::string> arguments);

// A bare name is looked for in -path, PATH and the working directory, and fails as ErrorClass::no_such_file.
Result<Command> prepare_command(const Plan& plan, const Program& program);

// Tells a rank who it is, under every name that other launchers use.
void identify_rank(Environment& environment, const Plan& plan, const std::string& address, int rank,
                   int size);

}  // namespace shoal::launcher
