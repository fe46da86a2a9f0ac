#include "launcher/flags.hpp"

#include <climits>

#include "base/settings.hpp"
#include "job/spawning.hpp"
#include "job/system.hpp"
#include "launcher/binding_flags.hpp"
#include "launcher/gpus.hpp"
#include "launcher/hosts.hpp"
#include "launcher/words.hpp"
#include "printing.hpp"

namespace shoal::launcher {
namespace {

using Use = const FlagUse&;

template <class Target, class Value>
Error set(Target& target, const Value& value) {
  target = value;
  return {};
}

template <class Value>
Error set(Value& target, Result<Value> value) {
  if (value.ok()) target = std::move(*value);
  return value.take_error();
}

Error ignore(Use /*unused*/) { return {}; }

Error assign(Environment& environment, std::string_view name, std::string_view value) {
  if (name.empty() || name.find('=') != std::string_view::npos)
    return bad_usage("'{}' is not a variable's name", name);
  return set(environment[std::string(name)], value);
}

// A name alone asks for it to be passed on, and every variable is.
Error export_variable(Use use) {
  const std::string_view word = use.values[0];
  const std::size_t equals = word.find('=');
  if (equals == std::string_view::npos) return {};
  return assign(use.plan.environment, word.substr(0, equals), word.substr(equals + 1));
}

Error choose_input(Use use) {
  const std::string& word = use.values[0];
  if (word == "all" || word == "none") return set(use.plan.input_rank, word == "all" ? kEveryRank : kNoRank);
  const auto rank = job::parse_natural(word);
  return rank ? set(use.plan.input_rank, *rank) : bad_usage("expected a rank, all or none");
}

Error choose_network(Use use) {
  if (use.values[0] != "ucx" && use.values[0] != "ofi") return bad_usage("expected ucx or ofi");
  return assign(use.plan.environment, settings::kNet.name, use.values[0]);
}

Error ask_for_profile(Plan& plan, bool traced) {
  // Better now than after the run.
  if (access(".", W_OK) != 0) return system_error("cannot write to the working directory");
  std::string& wanted = plan.environment[settings::kProfile.name];
  return set(wanted, traced || wanted == "trace" ? "trace" : "1");
}

Error write_to_directory(Use use) {
  constexpr std::string_view kNoCopy = ":nocopy";
  std::string_view given = use.values[0];
  OutputOptions& output = use.plan.output;
  output.also_show = !lower_case(given).ends_with(kNoCopy);
  if (!output.also_show) given.remove_suffix(kNoCopy.size());
  std::string directory;
  for (const char letter : given) directory.append(letter == '%' ? 2 : 1, letter);
  output.file[0] = directory + "/1/rank.%r/stdout";
  output.file[1] = directory + "/1/rank.%r/stderr";
  return {};
}

// clang-format off
constexpr Flag kFlags[] = {
    {"-n -np -c", "N", "how many ranks run the program (default: the hosts' slots, or one for each core)",
     [](Use u) { return set(u.program.ranks, parse_count(u.values[0])); }},
    {"-N --npernode -ppn -perhost", "N", "ranks for each node: the number of ranks if there is no -n",
     [](Use u) { return set(u.plan.ranks_per_node, parse_count(u.values[0])); }},
    {"--pernode", "", "the same as -N 1", [](Use u) { return set(u.plan.ranks_per_node, 1); }},
    {"-H -host -hosts -hostlist", "HOST[:N],...", "the hosts to run on, and their slots",
     [](Use u) { return read_host_list(u.values[0], u.program.hosts); }},
    {"--hostfile --machinefile -f -machine --default-hostfile", "FILE", "the same, one host a line",
     [](Use u) { return read_host_file(u.values[0], u.program.hosts); }},
    {"--launcher -bootstrap", "HOW", "what starts the hosts: slurm, hydra, prrte, fork, or one of Hydra's, such as ssh",
     [](Use u) { return set(u.plan.remote.launcher, u.values[0]); }},
    {"--launcher-exec -bootstrap-exec", "PROGRAM", "what Hydra or PRRTE runs in place of ssh",
     [](Use u) { return set(u.plan.remote.shell, u.values[0]); }},
    {"--iface", "NAME", "the interface on which the other hosts reach this one's launcher",
     [](Use u) { return set(u.plan.remote.interface, u.values[0]); }},
    {"--net", "ucx|ofi", "the network library between nodes (default: whichever works, UCX first)", choose_network},
    {"--app -configfile -config", "FILE", "programs with their flags, one a line",
     [](Use u) { u.app_files.push_back(u.values[0]); return Error(); }},
    {"-wdir -wd", "DIR", "the program's working directory", [](Use u) { return set(u.program.directory, u.values[0]); }},
    {"-gwdir", "DIR", "the same for every program", [](Use u) { return set(u.plan.directory, u.values[0]); }},
    {"-path", "DIRS", "where to look for the program before PATH",
     [](Use u) { return set(u.program.search_path, u.values[0]); }},
    {"-x", "NAME[=VALUE]", "set a variable for every program", export_variable},
    {"-genv", kNameAndValue, "the same", [](Use u) { return assign(u.plan.environment, u.values[0], u.values[1]); }},
    {"-env", kNameAndValue, "set a variable for this program",
     [](Use u) { return assign(u.program.environment, u.values[0], u.values[1]); }},
    {"--torch-env", "", "also set RANK, WORLD_SIZE and the other variables of torchrun",
     [](Use u) { return set(u.plan.torch_variables, true); }},
    {"--substitute", "HOW", "how programs come to load Shoal: auto, audit, links, openmpi, mpich or off",
     [](Use u) { return set(u.plan.substitution, parse_substitution(u.values[0])); }},
    {"--strict", "", "also reject what works only by luck, such as sends that rely on buffering",
     [](Use u) { return assign(u.plan.environment, settings::kStrict.name, "1"); }},
    {"--profile", "", "show where the time in MPI goes, and write a page of plots, shoal-profile-N.html",
     [](Use u) { return ask_for_profile(u.plan, false); }},
    {"--trace", "", "the same, and write a timeline of the calls that Perfetto opens",
     [](Use u) { return ask_for_profile(u.plan, true); }},
    {"-usize", "N", "the value of MPI_UNIVERSE_SIZE (default: the hosts' slots, or the CPUs)",
     [](Use u) { SHOAL_TRY(parse_count(u.values[0], INT_MAX).take_error()); return assign(u.plan.environment, job::kUniverseSize, u.values[0]); }},
    {"--timeout", "SECONDS", "end the job after this long, with status 124",
     [](Use u) { return set(u.plan.timeout_seconds, parse_count(u.values[0], INT_MAX)); }},

    {"--bind-to", "PART", "none, hwthread, core, l1cache, l2cache, l3cache, numa, package, or user:0+1,2+3",
     [](Use u) { return parse_bind_to(u.values[0], u.plan.binding); }},
    {"--map-by", "[ppr:N:]PART[:PE=N]", "deal ranks out to these parts; N ranks a part; N cores a rank",
     [](Use u) { return parse_map_by(u.values[0], u.plan.binding); }},
    {"--rank-by", "ORDER", "fill or core: neighbouring ranks share a part; span or package: they alternate",
     [](Use u) { return parse_rank_by(u.values[0], u.plan.binding); }},
    {"--npersocket", "N", "the same as --map-by ppr:N:package",
     [](Use u) { return parse_map_by("ppr:" + u.values[0] + ":package", u.plan.binding); }},
    {"--cpus-per-proc --cpus-per-rank", "N", "the same as --map-by :PE=N",
     [](Use u) { return set(u.plan.binding.width, parse_count(u.values[0])); }},
    {"--cpu-set --cpu-list", "CORES", "use only these of the allowed cores, such as 0,2-5",
     [](Use u) { return set(u.plan.binding.cpu_set, parse_ranges(u.values[0])); }},
    {"--rankfile -rf", "FILE", "each rank's cores, in lines of: rank N=HOST slot=[PACKAGE:]CORES",
     [](Use u) { return read_rank_file(u.values[0], u.plan.binding); }},
    {"--use-hwthread-cpus", "", "count hardware threads as cores", [](Use u) { return set(u.plan.binding.hwthreads, true); }},
    {"--oversubscribe", "", "allow more ranks than cores (the default)",
     [](Use u) { return set(u.plan.binding.oversubscribe, true); }},
    {"--nooversubscribe", "", "refuse more ranks than cores", [](Use u) { return set(u.plan.binding.oversubscribe, false); }},
    {"--gpus", "all|LIST", "show each rank one of the visible GPUs, or of those listed, near its cores",
     [](Use u) { return set(u.plan.gpus.emplace(), parse_gpus(u.values[0])); }},
    {"--report-bindings --display-map -print-rank-map", "", "show each rank's CPUs and GPU",
     [](Use u) { return set(u.plan.binding.report, true); }},

    {"--stdin -s", "RANK", "which rank reads standard input: a number (default: 0), all or none", choose_input},
    {"--tag-output", "", "start lines with [1,RANK]<stdout>:", [](Use u) { return set(u.plan.output.prefix, "[1,%r]<%s>:"); }},
    {"-l -prepend-rank", "", "start lines with [RANK]", [](Use u) { return set(u.plan.output.prefix, "[%r] "); }},
    {"-prepend-pattern", "PATTERN", "start lines with this, where %r is the rank and %h the host",
     [](Use u) { return set(u.plan.output.prefix, u.values[0]); }},
    {"--timestamp-output", "", "start lines with the time", [](Use u) { return set(u.plan.output.timestamps, true); }},
    {"--merge-stderr-to-stdout", "", "send standard error to standard output",
     [](Use u) { return set(u.plan.output.merge, true); }},
    {"--output-filename", "DIR[:nocopy]", "also write DIR/1/rank.RANK/stdout and stderr", write_to_directory},
    {"-outfile-pattern -outfile", "PATTERN", "send standard output to these files",
     [](Use u) { return set(u.plan.output.file[0], u.values[0]); }},
    {"-errfile-pattern -errfile", "PATTERN", "send standard error to these files",
     [](Use u) { return set(u.plan.output.file[1], u.values[0]); }},

    {"--allow-run-as-root -q --quiet -genvall -envall -genvnone -envnone -export -export-all -ssh -rsh", "",
     "accepted, with no effect", ignore},
    {"--prefix -genvlist -envlist", "VALUE", "accepted, with no effect", ignore},
    {"--mca --gmca --omca --prtemca --pmixmca", "KEY VALUE", "accepted; Open MPI's parameters do not apply", ignore},
    {"-h --help", "", "show this help", [](Use u) { return set(u.plan.action, Plan::Action::show_help); }},
    {"-V --version -info", "", "show the version", [](Use u) { return set(u.plan.action, Plan::Action::show_version); }},
};
// clang-format on

std::string_view without_dashes(std::string_view word) { return word.substr(word.starts_with("--") ? 2 : 1); }

}  // namespace

Result<const Flag*> find_flag(std::string_view word) {
  for (const Flag& flag : kFlags)
    for (const std::string_view name : job::split(flag.names, ' '))
      if (without_dashes(name) == without_dashes(word)) return &flag;

  std::string hint;
  int nearest = static_cast<int>(without_dashes(word).size()) / 3 + 1;
  for (const Flag& flag : kFlags) {
    for (const std::string_view name : job::split(flag.names, ' ')) {
      const int distance = settings::edit_distance(without_dashes(word), without_dashes(name));
      if (distance >= nearest) continue;
      nearest = distance;
      hint = text(" Did you mean {}?", name);
    }
  }
  return bad_usage("unknown flag {}.{} 'shoal run --help' lists the flags.", word, hint);
}

Result<Substitution> parse_substitution(std::string_view word) {
  constexpr std::pair<std::string_view, Substitution> kNames[] = {
      {"auto", Substitution::automatic},  {"audit", Substitution::audit}, {"links", Substitution::links},
      {"openmpi", Substitution::openmpi}, {"mpich", Substitution::mpich}, {"off", Substitution::off}};
  for (const auto& [name, substitution] : kNames)
    if (word == name) return substitution;
  return bad_usage("'{}' is not one of auto, audit, links, openmpi, mpich, off", word);
}

std::string describe_flags() {
  std::string lines;
  for (const Flag& flag : kFlags)
    lines += entry(text("{}{}{}", flag.names, flag.values.empty() ? "" : " ", flag.values), flag.help);
  return lines;
}

}  // namespace shoal::launcher
