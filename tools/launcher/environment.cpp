#include "launcher/environment.hpp"

#include <sys/stat.h>
#include <unistd.h>

#include <climits>
#include <cstdlib>

#include "base/settings.hpp"
#include "job/foreign.hpp"
#include "job/installation.hpp"
#include "job/protocol.hpp"
#include "launcher/substitution.hpp"
#include "launcher/torch.hpp"

namespace shoal::launcher {
namespace {

bool is_executable_file(const std::string& path) {
  struct stat status {};
  return stat(path.c_str(), &status) == 0 && S_ISREG(status.st_mode) && access(path.c_str(), X_OK) == 0;
}

std::string as_seen_from_here(const Command& command, const std::string& path) {
  return command.directory.empty() || path.starts_with('/') ? path : command.directory + "/" + path;
}

}  // namespace

Result<std::string> find_in_path(const Command& command, const std::string& first_places,
                                 const std::string& last_places) {
  const std::string& name = command.words.front();
  if (name.find('/') != std::string::npos) return name;
  const auto path = command.environment.find("PATH");
  const std::string places =
      text("{}:{}:{}", first_places, path == command.environment.end() ? "/usr/bin:/bin" : path->second,
           last_places);
  for (const std::string_view place : job::split(places, ':')) {
    std::string candidate = text("{}/{}", place, name);
    if (!place.empty() && is_executable_file(as_seen_from_here(command, candidate))) return candidate;
  }
  return fail(ErrorClass::no_such_file, "there is no program '{}' in PATH or in the working directory", name);
}

Environment inherited_environment() {
  Environment environment;
  for (char** entry = environ; *entry; ++entry) {
    const std::string_view whole = *entry;
    const std::size_t equals = whole.find('=');
    if (equals != std::string_view::npos)
      environment.emplace(whole.substr(0, equals), whole.substr(equals + 1));
  }
  return environment;
}

Result<Command> helper_command(std::string_view name, std::span<const std::string> arguments) {
  SHOAL_LET(prefix, job::installation_prefix());
  Words words{text("{}/libexec/shoal/{}", prefix, name)};
  words.insert(words.end(), arguments.begin(), arguments.end());
  return Command{words.front(), words, "", inherited_environment()};
}

Result<Command> prepare_command(const Plan& plan, const Program& program) {
  Command command{"", program.words, program.directory.empty() ? plan.directory : program.directory,
                  inherited_environment()};
  for (const Environment* added : {&plan.environment, &program.environment})
    for (const auto& [name, value] : *added) command.environment[name] = value;
  if (!command.directory.empty()) {
    char absolute[PATH_MAX];
    if (!realpath((command.directory + "/").c_str(), absolute))
      return system_error("cannot use the working directory " + command.directory);
    command.environment["PWD"] = absolute;
  }
  SHOAL_LET(executable, find_in_path(command, program.search_path, "."));
  command.executable = executable;
  SHOAL_TRY(substitute(command.environment, plan.substitution, as_seen_from_here(command, executable)));
  return command;
}

void identify_rank(Environment& environment, const Plan& plan, const std::string& address, const Seat& seat) {
  const auto set = [&](std::initializer_list<const char*> names, int value) {
    for (const char* name : names) environment[name] = std::to_string(value);
  };
  for (const job::ForeignLauncher& launcher : job::kForeignLaunchers) environment.erase(launcher.marker);
  // The second reaches into a container that is given none of the others.
  for (const char* start : {"", "APPTAINERENV_"})
    environment[text("{}{}", start, settings::kJob.name)] = job::Ticket{address, seat.rank}.encode();
  set({"OMPI_COMM_WORLD_RANK", "PMI_RANK", "MV2_COMM_WORLD_RANK"}, seat.rank);
  set({"OMPI_COMM_WORLD_SIZE", "PMI_SIZE", "MV2_COMM_WORLD_SIZE"}, seat.size);
  set({"OMPI_COMM_WORLD_LOCAL_RANK", "OMPI_COMM_WORLD_NODE_RANK", "MPI_LOCALRANKID",
       "MV2_COMM_WORLD_LOCAL_RANK"},
      seat.local_rank);
  set({"OMPI_COMM_WORLD_LOCAL_SIZE", "MPI_LOCALNRANKS", "MV2_COMM_WORLD_LOCAL_SIZE"}, seat.local_size);
  // Slurm's are those of the launcher, by which every rank of a node would choose the same GPU.
  if (environment.contains("SLURM_LOCALID")) {
    set({"SLURM_PROCID"}, seat.rank);
    set({"SLURM_NTASKS", "SLURM_NPROCS"}, seat.size);
    set({"SLURM_LOCALID"}, seat.local_rank);
  }
  if (plan.torch_variables) identify_to_torch(environment, seat);
}

}  // namespace shoal::launcher
