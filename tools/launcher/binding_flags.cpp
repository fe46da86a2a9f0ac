#include "launcher/binding_flags.hpp"

#include "job/system.hpp"
#include "launcher/hosts.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

Result<Level> parse_level(std::string_view word) {
  constexpr std::pair<std::string_view, Level> kNames[] = {
      {"hwthread", Level::hwthread}, {"core", Level::core},       {"l1cache", Level::l1cache},
      {"l2cache", Level::l2cache},   {"l3cache", Level::l3cache}, {"numa", Level::numa},
      {"package", Level::package},   {"socket", Level::package},  {"machine", Level::machine},
      {"board", Level::machine},     {"node", Level::machine},    {"slot", Level::machine},
      {"none", Level::machine},      {"rr", Level::hwthread}};
  for (const auto& [name, level] : kNames)
    if (word == name) return level;
  return bad_usage(
      "'{}' is not one of hwthread, core, l1cache, l2cache, l3cache, numa, package, socket, node, none",
      word);
}

Error parse_qualifiers(std::span<const std::string_view> fields, BindingPolicy& policy) {
  for (const std::string_view field : fields) {
    for (const std::string_view word : job::split(field, ',')) {
      if (word.starts_with("pe=") || job::parse_natural(word)) {  // Hydra writes core:2 for core:PE=2
        SHOAL_LET(width, parse_count(word.substr(word.find('=') + 1)));
        policy.width = width;
      } else if (word == "oversubscribe" || word == "nooversubscribe") {
        policy.oversubscribe = word == "oversubscribe";
      } else if (word == "hwtcpus" || word == "corecpus") {
        policy.hwthreads = word == "hwtcpus";
      } else if (word == "report") {
        policy.report = true;
      } else if (word != "span" && word != "overload-allowed" && word != "if-supported") {
        return bad_usage("'{}' is not a known qualifier", word);
      }
    }
  }
  return {};
}

// "1:0-2" is cores of package 1, "0,3" is cores of the machine, and ";" joins several such.
Result<std::vector<CoreList>> parse_slots(std::string_view slots) {
  std::vector<CoreList> lists;
  for (std::string_view part : job::split(slots, ';')) {
    CoreList& list = lists.emplace_back();
    if (const std::size_t colon = part.find(':'); colon != std::string_view::npos) {
      list.package = job::parse_natural(part.substr(0, colon));
      if (!list.package) return bad_usage("'{}' is not a package number", part.substr(0, colon));
      part.remove_prefix(colon + 1);
    }
    if (part == "*") continue;
    SHOAL_LET(cores, parse_ranges(part));
    list.cores = cores;
  }
  return lists;
}

}  // namespace

Error parse_bind_to(std::string_view value, BindingPolicy& policy) {
  const std::string lower = lower_case(value);
  const auto fields = job::split(lower, ':');
  policy.enabled = fields[0] != "none";
  if (fields[0] == "user" && fields.size() == 2) {
    for (const std::string_view rank : job::split(fields[1], ',')) {
      SHOAL_LET(cpus, parse_ranges(rank, '+'));
      policy.user_cpus.push_back(cpus);
    }
    return {};
  }
  SHOAL_LET(level, parse_level(fields[0]));
  policy.bind_to = level;
  return parse_qualifiers(std::span(fields).subspan(1), policy);
}

Error parse_map_by(std::string_view value, BindingPolicy& policy) {
  const std::string lower = lower_case(value);
  const auto all = job::split(lower, ':');
  std::span fields = all;
  if (fields[0] == "ppr") {
    if (fields.size() < 3) return bad_usage("write it as ppr:N:PART, for example ppr:2:package");
    SHOAL_LET(count, parse_count(fields[1]));
    policy.ranks_per_part = count;
    fields = fields.subspan(2);
  }
  if (!fields[0].empty()) {
    SHOAL_LET(level, parse_level(fields[0]));
    policy.map_by = level;
    policy.across_nodes = fields[0] == "node" && policy.ranks_per_part == 0;
  }
  return parse_qualifiers(fields.subspan(1), policy);
}

Error parse_rank_by(std::string_view value, BindingPolicy& policy) {
  const std::string lower = lower_case(value);
  const auto fields = job::split(lower, ':');
  if (fields.back() == "fill" || fields.back() == "span") {
    policy.consecutive = fields.back() == "fill";
    if (fields.size() == 1) return {};
  }
  SHOAL_LET(level, parse_level(fields[0]));
  if (fields.size() == 1) policy.consecutive = level <= Level::core || level == Level::machine;
  return {};
}

Error read_rank_file(const std::string& path, BindingPolicy& policy) {
  return for_each_line(path, [&](const Words& words) -> Error {
    Words fields;  // rank N HOST slot LIST
    for (const std::string& word : words)
      for (const std::string_view field : job::split(word, '='))
        if (!field.empty()) fields.emplace_back(field);
    const bool shaped = fields.size() == 5 && fields[0] == "rank" && fields[3] == "slot";
    const auto rank = shaped ? job::parse_natural(fields[1]) : std::nullopt;
    if (!rank) return bad_usage("'{}' is not of the form: rank N=HOST slot=CORES", join(words));
    if (!fields[2].starts_with("+n")) SHOAL_TRY(check_host_name(fields[2]));
    policy.rank_hosts[*rank] = fields[2];
    SHOAL_LET(slots, parse_slots(fields[4]));
    return policy.rank_file.emplace(*rank, slots).second ? Error()
                                                         : bad_usage("rank {} is listed twice", *rank);
  });
}

}  // namespace shoal::launcher
