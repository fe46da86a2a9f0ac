#include "launcher/placement.hpp"

#include <algorithm>

namespace shoal::launcher {
namespace {

using Shares = std::vector<Cpus>;

int count(const Shares& shares) { return static_cast<int>(shares.size()); }

Cpus through(Cpus first, Cpus last) { return {first.data(), last.data() + last.size()}; }

void add(CpuSet& set, Cpus cpus) {
  for (const Cpu& cpu : cpus) set.push_back(cpu.number);
}

// What the policy counts as one processor.
Level unit_of(const BindingPolicy& policy) {
  const bool threads =
      policy.hwthreads || policy.bind_to == Level::hwthread || policy.map_by == Level::hwthread;
  return threads ? Level::hwthread : Level::core;
}

// The whole part of the given level that holds `cpu`.
Cpus part_holding(const Shares& parts, const Cpu& cpu) {
  return *std::find_if(parts.begin(), parts.end(), [&](Cpus part) { return &cpu <= &part.back(); });
}

// Gives each domain ranks in proportion to its units, then divides its units evenly among them. A domain too
// small for a rank joins the next. There must be a unit for every rank.
Shares divide(Cpus cpus, int ranks, Level domain, Level unit) {
  const std::size_t total = parts_of(cpus, unit).size();
  Shares shares;
  Shares units;
  std::size_t seen = 0;
  for (const Cpus part : parts_of(cpus, domain)) {
    const Shares more = parts_of(part, unit);
    units.insert(units.end(), more.begin(), more.end());
    seen += more.size();
    const std::size_t here = ranks * seen / total - shares.size();
    for (std::size_t i = 0; i < here; ++i)
      shares.push_back(through(units[i * units.size() / here], units[(i + 1) * units.size() / here - 1]));
    if (here > 0) units.clear();
  }
  return shares;
}

Shares share_evenly(Cpus cpus, int ranks) {
  const Shares cores = parts_of(cpus, Level::core);
  if (ranks <= count(cores)) {
    const bool numa_is_finer = parts_of(cpus, Level::numa).size() > parts_of(cpus, Level::package).size();
    return divide(cpus, ranks, numa_is_finer ? Level::numa : Level::package, Level::core);
  }
  if (ranks <= std::ssize(cpus)) return divide(cpus, ranks, Level::core, Level::hwthread);
  // Waiting ranks look idle to the scheduler, which would then leave the cores unevenly loaded.
  Shares shares;
  for (int rank = 0; rank < ranks; ++rank)
    shares.push_back(part_holding(cores, cpus[rank * cpus.size() / ranks]));
  return shares;
}

Result<std::vector<Cpu>> select_units(Cpus cpus, Level unit, const std::vector<int>& positions) {
  const Shares units = parts_of(cpus, unit);
  for (const int position : positions)
    if (position >= count(units))
      return bad_usage("there is no core {}: the allowed ones are numbered 0 to {}", position,
                       count(units) - 1);
  std::vector<Cpu> selected;
  for (int i = 0; i < count(units); ++i)
    if (positions.empty() || std::find(positions.begin(), positions.end(), i) != positions.end())
      selected.insert(selected.end(), units[i].begin(), units[i].end());
  return selected;
}

Result<CpuSet> from_rank_file(const BindingPolicy& policy, Cpus cpus, int rank) {
  const auto entry = policy.rank_file.find(rank);
  if (entry == policy.rank_file.end()) return bad_usage("the rank file does not list rank {}", rank);
  const Shares packages = parts_of(cpus, Level::package);
  CpuSet set;
  for (const CoreList& list : entry->second) {
    if (list.package >= count(packages))
      return bad_usage("there is no package {} for rank {}", *list.package, rank);
    SHOAL_LET(selected,
              select_units(list.package ? packages[*list.package] : cpus, unit_of(policy), list.cores));
    add(set, selected);
  }
  return set;
}

Result<CpuSet> from_user_list(const BindingPolicy& policy, Cpus cpus, int rank) {
  const CpuSet& set = policy.user_cpus[rank % policy.user_cpus.size()];
  for (const int number : set)
    if (std::none_of(cpus.begin(), cpus.end(), [&](const Cpu& cpu) { return cpu.number == number; }))
      return bad_usage("CPU {}, named for rank {}, is not among those that this job may use", number, rank);
  return set;
}

// The ranks that go to each part.
std::vector<std::vector<int>> deal(const BindingPolicy& policy, int parts, int ranks) {
  const int batch = std::max(policy.ranks_per_part, 1);
  std::vector<int> quota(parts);
  for (int rank = 0; rank < ranks; ++rank) ++quota[rank / batch % parts];
  const bool consecutive = policy.consecutive.value_or(policy.ranks_per_part > 0);
  std::vector<std::vector<int>> members(parts);
  for (int rank = 0, part = 0; rank < ranks; ++rank) {
    while (std::ssize(members[part]) == quota[part]) part = (part + 1) % parts;
    members[part].push_back(rank);
    if (!consecutive) part = (part + 1) % parts;
  }
  return members;
}

Level mapping_level(const BindingPolicy& policy) {
  const Level level = policy.map_by.value_or(policy.bind_to > Level::core ? *policy.bind_to : Level::machine);
  return policy.width > 1 && level <= Level::core ? Level::machine : level;
}

std::vector<CpuSet> map_and_bind(const BindingPolicy& policy, Cpus cpus, int ranks) {
  const Shares parts = parts_of(cpus, mapping_level(policy));
  const Shares targets = parts_of(cpus, policy.bind_to.value_or(unit_of(policy)));
  const auto members = deal(policy, count(parts), ranks);
  const int width = std::max(policy.width, 1);
  std::vector<CpuSet> sets(ranks);
  for (int p = 0; p < count(parts); ++p) {
    const std::vector<int>& here = members[p];
    if (!policy.bind_to && policy.width == 0) {
      const Shares shares = share_evenly(parts[p], static_cast<int>(here.size()));
      for (int i = 0; i < count(shares); ++i) add(sets[here[i]], shares[i]);
      continue;
    }
    const Shares units = parts_of(parts[p], unit_of(policy));
    for (std::size_t i = 0; i < here.size() * width; ++i)
      add(sets[here[i / width]], part_holding(targets, units[i % units.size()].front()));
  }
  return sets;
}

}  // namespace

bool needs_topology(const Plan& plan) {
  const BindingPolicy& policy = plan.binding;
  const int first = plan.programs.front().ranks;
  const bool single = plan.programs.size() == 1;
  if ((single && first == 0) || !policy.oversubscribe || !policy.cpu_set.empty()) return true;
  if (!policy.enabled) return false;
  const bool by_default = !policy.bind_to && !policy.map_by && policy.width == 0 &&
                          policy.user_cpus.empty() && policy.rank_file.empty();
  return !(by_default && single && first == 1);
}

Result<int> count_parts(const BindingPolicy& policy, Cpus allowed, std::optional<Level> level) {
  SHOAL_LET(cpus, select_units(allowed, unit_of(policy), policy.cpu_set));
  return count(parts_of(cpus, level.value_or(unit_of(policy))));
}

Result<std::vector<CpuSet>> place_ranks(const BindingPolicy& policy, Cpus allowed,
                                        std::span<const int> numbers) {
  const int ranks = static_cast<int>(numbers.size());
  std::vector<CpuSet> sets;
  if (allowed.empty()) return sets;
  SHOAL_LET(cpus, select_units(allowed, unit_of(policy), policy.cpu_set));
  const int units = count(parts_of(cpus, unit_of(policy)));
  const long wanted = long{ranks} * std::max(policy.width, 1);
  if ((!policy.oversubscribe && wanted > units) || policy.width > units)
    return bad_usage("{} cores are asked for, and only {} are allowed", wanted, units);

  if (!policy.enabled) {
    if (!policy.cpu_set.empty()) sets.resize(ranks);
    for (CpuSet& set : sets) add(set, cpus);
  } else if (policy.rank_file.empty() && policy.user_cpus.empty()) {
    sets = map_and_bind(policy, cpus, ranks);
  } else {
    for (int rank = 0; rank < ranks; ++rank) {
      SHOAL_LET(set, policy.rank_file.empty() ? from_user_list(policy, cpus, rank)
                                              : from_rank_file(policy, cpus, numbers[rank]));
      sets.push_back(set);
    }
  }
  for (CpuSet& set : sets) {
    std::sort(set.begin(), set.end());
    set.erase(std::unique(set.begin(), set.end()), set.end());
  }
  return sets;
}

}  // namespace shoal::launcher
