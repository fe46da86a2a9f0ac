// The shoal command. The name that it is called by may choose a launcher's dialect or a compiler wrapper.
// The man pages and the shells' completion are made from what `shoal help` and each command's --help print.
#include <cstdlib>
#include <exception>
#include <system_error>

#include "compiler.hpp"
#include "launcher/cluster.hpp"
#include "launcher/environment.hpp"
#include "launcher/launch.hpp"
#include "launcher/spawn.hpp"
#include "launcher/spawned.hpp"
#include "launcher/torch.hpp"
#include "launcher/words.hpp"
#include "printing.hpp"

namespace shoal {
namespace {

using namespace launcher;
using Line = std::span<const std::string>;

constexpr std::string_view kVersion = "Shoal " SHOAL_VERSION "\n";
// Horovod and others choose their flags by finding one of these names, and Shoal takes the flags of both.
constexpr std::string_view kLauncherVersion =
    "mpirun (Open MPI) 5.0.0 and MPICH compatible: Shoal " SHOAL_VERSION "\n";

constexpr std::string_view kRunUsage =
    R"(Usage: shoal run [FLAGS] [NAME=VALUE...] PROGRAM [ARGUMENTS] [: FLAGS PROGRAM...]

Starts the ranks of a job, and ends with the status of the first that fails. PROGRAM may have been built for
Open MPI, MPICH, MVAPICH, Intel MPI or the standard ABI. Flags may be written with one dash or two.

)";

constexpr std::string_view kExecUsage =
    R"(Usage: shoal exec [--substitute HOW] [--torch-env] [NAME=VALUE...] PROGRAM [ARGUMENTS]

Becomes PROGRAM, with Shoal's library in place of the MPI that it was built for. The process is a job of one
rank, or a rank of the launcher that started it. The flags mean what they do in 'shoal run'.
)";

Result<int> run(Line words, Dialect dialect) {
  SHOAL_LET(plan, parse_command_line(words, dialect));
  if (plan.action == Plan::Action::show_version) return print(kLauncherVersion);
  if (plan.action == Plan::Action::show_help) return print(std::string(kRunUsage) + describe_flags());
  return launch(std::move(plan));
}

Result<int> exec(Line words) {
  SHOAL_LET(plan, parse_command_line(words, Dialect::exec));
  if (plan.action == Plan::Action::show_help) return print(kExecUsage);
  SHOAL_LET(command, prepare_command(plan, plan.programs.front()));
  if (plan.torch_variables) SHOAL_TRY(translate_for_torch(command.environment));
  return replace_process(command);
}

Result<int> hand_over(std::string_view helper, Line words) {
  SHOAL_LET(command, helper_command(helper, words));
  return replace_process(command);
}

Result<int> help(Line words);

struct Verb {
  std::string_view name;
  std::string_view example;    // of the words that follow
  std::string_view summary;    // empty for what Shoal runs by itself; any other verb must answer --help
  Result<int> (*start)(Line);  // the line begins with the name
};

// clang-format off
constexpr Verb kVerbs[] = {
    {"run", "-n 4 ./app", "launch a job; also installed as mpiexec, mpirun and mpirun_rsh",
     [](Line l) { return run(l.subspan(1), Dialect::mpiexec); }},
    {"exec", "./app", "run one process on Shoal's library, as in: srun shoal exec ./app",
     [](Line l) { return exec(l.subspan(1)); }},
    {"why", "[PID]", "show what each rank of a running job is doing",
     [](Line l) { return hand_over("shoal-explain", l); }},
    {"check", "", "test this machine or allocation, with the data verified",
     [](Line l) { return hand_over("shoal-check", l.subspan(1)); }},
    {"doctor", "[FILE...]", "say what is wrong with this machine or with a program, or write a report to send",
     [](Line l) { return hand_over("shoal-doctor", l.subspan(1)); }},
    {"bench", "", "time MPI calls, beside other MPIs",
     [](Line l) { return hand_over("shoal-bench", l.subspan(1)); }},
    {"node", "", "", [](Line l) { return serve_node(l.subspan(1)); }},
    {"spawn", "", "", [](Line l) { return launch_spawned(l.subspan(1)); }},
    {"watch", "", "", [](Line l) { return watch(l.subspan(1)); }},
    {"complete", "", "", [](Line l) { return hand_over("shoal-manual", l); }},
};
// clang-format on

Result<int> start(Line words) {
  const std::string& name = words.front();
  if (name == "--version" || name == "-V" || name == "version") return print(kVersion);
  if (name == "--help" || name == "-h" || name == "help") return help(words.subspan(1));
  Words names;
  for (const Verb& verb : kVerbs) {
    if (verb.name == name) return verb.start(words);
    if (!verb.summary.empty()) names.emplace_back(verb.name);
  }
  return bad_usage("'{}' is not a command. The commands are {} and help.", name, join(names, ", "));
}

Result<int> help(Line words) {
  if (!words.empty() && words.front() != "--help") return start(Words{words.front(), "--help"});
  std::string lines = R"(Usage: shoal COMMAND [ARGUMENTS]
       shoal help [COMMAND]
       shoal --version

Shoal runs MPI programs, whichever MPI they were built for. mpicc, mpicxx and mpifort compile against it.
The exit status is 0 for success, 2 for a mistake in the command line, and otherwise 1 or as a command says.

Commands:
)";
  for (const Verb& verb : kVerbs)
    if (!verb.summary.empty()) lines += entry(text("shoal {} {}", verb.name, verb.example), verb.summary);
  lines += "\nEnvironment:\n";
  for (const settings::Setting& setting : settings::kSettings) lines += entry(setting.name, setting.help);
  return print(lines);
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
  return words.empty() ? help({}) : start(words);
}

// Shoal throws nothing, but the standard library does when it cannot get memory or a thread. The ranks go
// with their launcher.
[[noreturn]] void end_for_exception() {
  try {
    if (std::current_exception()) throw;
  } catch (const std::bad_alloc&) {
    job::write_all(STDERR_FILENO, "shoal: the launcher has run out of memory\n");
    _exit(1);
  } catch (const std::system_error&) {
    job::write_all(
        STDERR_FILENO,
        "shoal: the launcher cannot start a thread; it is at its limit of memory or of processes\n");
    _exit(1);
  } catch (const std::exception& exception) {
    job::write_all(STDERR_FILENO, text("shoal: internal error: {}\n", exception.what()));
  }
  std::abort();
}

}  // namespace
}  // namespace shoal

int main(int count, char** words) {
  std::set_terminate(shoal::end_for_exception);
  auto status = shoal::dispatch(words[0], {words + 1, words + count});
  if (status.ok()) return *status;
  const shoal::Error error = status.take_error();
  shoal::job::write_all(STDERR_FILENO, shoal::text("shoal: {}\n", error.message()));
  return shoal::launcher::exit_status_for(error);
}
