// What the user asked for, in one form whichever MPI's dialect the command line was written in.
// A member that a node needs in order to start its ranks must be among its structure's fields().
#pragma once

#include <array>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <tuple>
#include <vector>

#include "job/protocol.hpp"

namespace shoal::launcher {

using Words = std::vector<std::string>;
using Environment = std::map<std::string, std::string, std::less<>>;

using job::kMaxRanks;

// The parts of a machine, from small to large.
enum class Level { hwthread, core, l1cache, l2cache, l3cache, numa, package, machine };

// Cores by their position among the allowed ones, counted within a package if one is named.
struct CoreList {
  std::optional<int> package;
  std::vector<int> cores;  // empty for all

  auto fields() { return std::tie(package, cores); }
};

struct BindingPolicy {
  bool enabled = true;
  std::optional<Level> bind_to;  // without it a rank gets an even share of the part that it is mapped to
  std::optional<Level> map_by;
  int ranks_per_part = 0;           // ppr:N; 0 deals ranks out to the parts in turn
  std::optional<bool> consecutive;  // --rank-by: whether neighbouring ranks share a part
  int width = 0;                    // PE=n
  bool hwthreads = false;           // count hardware threads where cores would be counted
  bool oversubscribe = true;
  bool report = false;
  std::vector<int> cpu_set;                 // use only these cores
  std::vector<std::vector<int>> user_cpus;  // the kernel's CPU numbers for each rank, repeated as needed
  std::map<int, std::vector<CoreList>> rank_file;
  std::map<int, std::string> rank_hosts;  // of the same file
  bool across_nodes = false;              // --map-by node

  auto fields() {
    return std::tie(enabled, bind_to, map_by, ranks_per_part, consecutive, width, hwthreads, oversubscribe,
                    report, cpu_set, user_cpus, rank_file);
  }
};

struct OutputOptions {
  // Patterns, in which %r is the rank. See expand_pattern().
  std::string prefix;
  std::array<std::string, 2> file;  // for standard output and standard error

  bool timestamps = false;
  bool also_show = false;  // what goes to a file is shown as well
  bool merge = false;      // standard error goes where standard output does

  auto fields() { return std::tie(prefix, file, timestamps, also_show, merge); }
};

// How a program built for another MPI comes to load Shoal.
enum class Substitution { automatic, audit, links, openmpi, mpich, off };

// An entry of a host list.
struct Slots {
  std::string host;  // as ssh takes it
  int count = 0;     // 0 stands for all its cores
};

struct Program {
  Words words;
  int ranks = 0;             // 0 if not given
  std::vector<Slots> hosts;  // empty if it shares those of the program before it
  std::string directory;
  std::string search_path;
  Environment environment;

  auto fields() { return std::tie(words, ranks, directory, search_path, environment); }
};

// How the other hosts are reached. Each is empty for the default.
struct Remote {
  std::string launcher;
  std::string shell;  // in place of ssh
  std::string interface;
};

inline constexpr int kNoRank = -1;
inline constexpr int kEveryRank = -2;

struct Plan {
  enum class Action { run, show_help, show_version };
  Action action = Action::run;
  std::vector<Program> programs;
  Environment environment;
  std::string directory;
  int ranks_per_node = 0;
  int input_rank = 0;
  int timeout_seconds = 0;
  bool torch_variables = false;
  Substitution substitution = Substitution::automatic;
  std::optional<std::vector<int>> gpus;  // as from parse_gpus()
  BindingPolicy binding;
  OutputOptions output;
  Remote remote;
  bool hosts_by_default = false;  // the command line names none for the first program

  auto fields() {
    return std::tie(programs, environment, directory, input_rank, torch_variables, substitution, gpus,
                    binding, output);
  }
};

// mpirun_rsh takes host names as bare words before the program. `shoal exec` takes one program and few flags.
enum class Dialect { mpiexec, mpirun_rsh, exec };

Result<Plan> parse_command_line(std::span<const std::string> words, Dialect dialect);

// One line for each flag.
std::string describe_flags();

// A mistake in what the user wrote.
template <class... Values>
Error bad_usage(fmt::format_string<const Values&...> pattern, const Values&... values) {
  return {ErrorClass::arg, vtext(pattern, fmt::make_format_args(values...))};
}

}  // namespace shoal::launcher
