// The shoal command. The name that it is called by may choose a launcher's dialect or a compiler wrapper.
#include "compiler.hpp"
#include "launcher/cluster.hpp"
#include "launcher/environment.hpp"
#include "launcher/launch.hpp"
#include "launcher/spawn.hpp"
#include "launcher/spawned.hpp"
#include "launcher/torch.hpp"

namespace shoal {
namespace {

using namespace launcher;

constexpr std::string_view kVersion = "Shoal " SHOAL_VERSION "\n";
// Horovod and others choose their flags by finding one of these names, and Shoal takes the flags of both.
constexpr std::string_view kLauncherVersion =
    "mpirun (Open MPI) 5.0.0 and MPICH compatible: Shoal " SHOAL_VERSION "\n";

constexpr std::string_view kUsage = R"(Shoal runs MPI programs, whichever MPI they were built for.

  shoal run -n 4 ./app    launch a job; also installed as mpiexec, mpirun and mpirun_rsh
  shoal exec ./app        run one process on Shoal's library, as in: srun shoal exec ./app
  shoal why [PID]         show what each rank of a running job is doing
  shoal bench             time MPI calls, beside other MPIs
  shoal --version
  mpicc, mpicxx, mpifort  compile against Shoal

'shoal run --help' and 'shoal bench --help' list their flags.

Environment:
)";

constexpr std::string_view kRunUsage =
    R"(Usage: shoal run [FLAGS] [NAME=VALUE...] PROGRAM [ARGUMENTS] [: FLAGS PROGRAM...]

Flags may be written with one dash or two.

)";

constexpr std::string_view kExecUsage =
    "Usage: shoal exec [--substitute HOW] [--torch-env] [NAME=VALUE...] PROGRAM [ARGUMENTS]\n";

int print(std::string_view lines) { return job::write_all(STDOUT_FILENO, lines) ? 0 : 1; }

int print_usage() {
  std::string usage(kUsage);
  for (const settings::Setting& setting : settings::kSettings)
    usage += text("  {:<24}{}\n", setting.name, setting.help);
  return print(usage);
}

Result<int> run(std::span<const std::string> words, Dialect dialect) {
  SHOAL_LET(plan, parse_command_line(words, dialect));
  if (plan.action == Plan::Action::show_version) return print(kLauncherVersion);
  if (plan.action == Plan::Action::show_help) return print(std::string(kRunUsage) + describe_flags());
  return launch(std::move(plan));
}

Result<int> exec(std::span<const std::string> words) {
  SHOAL_LET(plan, parse_command_line(words, Dialect::exec));
  if (plan.action == Plan::Action::show_help) return print(kExecUsage);
  SHOAL_LET(command, prepare_command(plan, plan.programs.front()));
  if (plan.torch_variables) SHOAL_TRY(translate_for_torch(command.environment));
  return replace_process(command);
}

Result<int> hand_over(std::string_view helper, std::span<const std::string> words) {
  SHOAL_LET(command, helper_command(helper, words));
  return replace_process(command);
}

Result<int> dispatch(std::string_view name, const Words& words) {
  // Distributions add a suffix, as in mpicc.shoal.
  name.remove_prefix(name.rfind('/') + 1);
  name = name.substr(0, name.find('.'));
  if (name == "mpiexec" || name == "mpirun") return run(words, Dialect::mpiexec);
  if (name == "mpirun_rsh") return run(words, Dialect::mpirun_rsh);
  if (name == "mpicc") return wrap_compiler(settings::kCc, "cc", words);
  if (name == "mpicxx" || name == "mpic++") return wrap_compiler(settings::kCxx, "c++", words);
  if (name == "mpifort" || name == "mpif90" || name == "mpif77")
    return wrap_compiler(settings::kFc, "gfortran", words);

  if (words.empty()) return print_usage();
  const std::string& verb = words.front();
  const auto rest = std::span(words).subspan(1);
  if (verb == "run") return run(rest, Dialect::mpiexec);
  if (verb == "exec") return exec(rest);
  if (verb == "node") return serve_node(rest);
  if (verb == "spawn") return launch_spawned(rest);
  if (verb == "watch") return watch(rest);
  if (verb == "bench") return hand_over("shoal-bench", rest);
  if (verb == "why") return hand_over("shoal-explain", words);
  if (verb == "--version" || verb == "-V" || verb == "version") return print(kVersion);
  if (verb == "--help" || verb == "-h" || verb == "help") return print_usage();
  return bad_usage("'{}' is not a command. The commands are run, exec, why, bench and help.", verb);
}

}  // namespace
}  // namespace shoal

int main(int count, char** words) {
  auto status = shoal::dispatch(words[0], {words + 1, words + count});
  if (status.ok()) return *status;
  const shoal::Error error = status.take_error();
  shoal::job::write_all(STDERR_FILENO, shoal::text("shoal: {}\n", error.message()));
  return shoal::launcher::exit_status_for(error);
}
