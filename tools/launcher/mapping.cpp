#include "launcher/mapping.hpp"

#include <algorithm>
#include <cstdlib>

#include "base/settings.hpp"
#include "launcher/hosts.hpp"
#include "launcher/placement.hpp"
#include "launcher/words.hpp"

namespace shoal::launcher {
namespace {

// A host's position, and how many ranks it takes in its turn.
struct Turn {
  int host;
  int ranks;
};
using Turns = std::vector<Turn>;

// An allocation is the outermost launcher's to use: a rank's own jobs stay on its host.
bool is_inside_a_job() {
  const char* tasks = std::getenv("SLURM_STEP_NUM_TASKS");
  return !settings::kJob.value().empty() || (tasks && job::parse_natural(tasks) != 1);
}

bool is_loopback(std::string_view host) {
  const std::string_view name = without_user(host);
  return same_name(name, "localhost") || name.starts_with("127.") || name == "::1";
}

class Spellings {
 public:
  Words hosts;

  void settle(std::string& name) {
    const auto [known, fresh] = settled_.try_emplace(name, name);
    if (fresh) known->second = look_up(name);
    name = known->second;
  }

 private:
  std::string look_up(std::string name) {
    const bool here = is_this_host(name);
    if (here && !here_.empty()) return here_;
    // The other hosts are told to call back to this name, which must not be one such as "localhost".
    if (const char* in_slurm = std::getenv("SLURMD_NODENAME"); here && is_loopback(name))
      name = in_slurm ? in_slurm : host_name();
    // Only names that begin alike can be the same.
    const std::string_view bare = without_user(name);
    Words& alike = by_first_label_[lower_case(bare.substr(0, bare.find('.')))];
    for (const std::string& host : alike)
      if (same_name(without_user(host), bare)) return host;
    if (here) here_ = name;
    alike.push_back(name);
    return hosts.emplace_back(name);
  }

  std::map<std::string, std::string> settled_;
  std::map<std::string, Words> by_first_label_;
  std::string here_;
};

// The names in a list must be all different for those without a count to stand for all their cores.
bool stands_for_cores(const std::vector<Slots>& list) {
  std::map<std::string_view, int> times;
  for (const Slots& slots : list)
    if (++times[slots.host] > 1) return false;
  return std::any_of(list.begin(), list.end(), [](const Slots& slots) { return slots.count == 0; });
}

class Mapper {
 public:
  Mapper(const Plan& plan, const Words& hosts, std::span<const std::vector<Cpu>> cpus)
      : plan_(plan), policy_(plan.binding), cpus_(cpus) {
    for (const std::string& host : hosts) positions_.emplace(host, static_cast<int>(positions_.size()));
  }

  int position(const std::string& host) const { return positions_.at(host); }

  Result<Turns> turns_of(const std::vector<Slots>& list) const {
    const bool by_host = plan_.ranks_per_node > 0 || policy_.ranks_per_part > 0;
    const bool by_cores = stands_for_cores(list);
    Turns turns;
    std::vector<bool> seen(positions_.size());
    for (const Slots& slots : list) {
      const int host = position(slots.host);
      if (by_host && seen[host]) continue;
      seen[host] = true;
      SHOAL_LET(count, by_host                        ? quota_of(host)
                       : slots.count == 0 && by_cores ? cores_of(host)
                                                      : std::max(slots.count, 1));
      if (turns.empty() || turns.back().host != host) turns.push_back({host, 0});
      turns.back().ranks = std::min(turns.back().ranks + count, kMaxRanks + 1);
    }
    if (!by_host)
      for (Turn& turn : turns) turn.ranks = std::max(turn.ranks / std::max(policy_.width, 1), 1);
    return turns;
  }

  // Hosts take their turns, over and over if there are more ranks than slots.
  void deal(Turns turns, int ranks, std::vector<int>& host_by_rank) const {
    if (policy_.across_nodes) {
      turns = one_by_one(turns);
    } else if (plan_.ranks_per_node == 0 && policy_.ranks_per_part == 0 && says_nothing_of_order(turns)) {
      // Neighbouring ranks talk most.
      const int hosts = static_cast<int>(turns.size());
      for (int i = 0; i < hosts; ++i) turns[i].ranks = ranks / hosts + (i < ranks % hosts ? 1 : 0);
    }
    for (std::size_t i = 0; ranks > 0; ++i) {
      const Turn& turn = turns[i % turns.size()];
      host_by_rank.insert(host_by_rank.end(), std::min(turn.ranks, ranks), turn.host);
      ranks -= turn.ranks;
    }
  }

 private:
  Result<int> cores_of(int host) const { return cpus_[host].empty() ? 1 : count_parts(policy_, cpus_[host]); }

  Result<int> quota_of(int host) const {
    if (plan_.ranks_per_node > 0) return plan_.ranks_per_node;
    if (cpus_[host].empty()) return policy_.ranks_per_part;
    SHOAL_LET(parts, count_parts(policy_, cpus_[host], policy_.map_by));
    return policy_.ranks_per_part * parts;
  }

  bool says_nothing_of_order(const Turns& turns) const {
    std::vector<int> slots(positions_.size());
    for (const Turn& turn : turns) slots[turn.host] += turn.ranks;
    return *std::max_element(slots.begin(), slots.end()) == 1;
  }

  Turns one_by_one(const Turns& turns) const {
    std::vector<int> taken(positions_.size());
    std::multimap<int, int> by_depth;
    for (const Turn& turn : turns)
      for (int i = 0; i < turn.ranks; ++i) by_depth.emplace(taken[turn.host]++, turn.host);
    Turns single;
    for (const auto& [depth, host] : by_depth) single.push_back({host, 1});
    return single;
  }

  const Plan& plan_;
  const BindingPolicy& policy_;
  std::span<const std::vector<Cpu>> cpus_;
  std::map<std::string, int> positions_;
};

// The programs from `first` that share its hosts.
Result<std::size_t> map_group(Plan& plan, const Mapper& mapper, std::size_t first,
                              std::vector<int>& host_by_rank) {
  SHOAL_LET(turns, mapper.turns_of(plan.programs[first].hosts));
  long slots = 0;
  for (const Turn& turn : turns) slots += turn.ranks;
  if (!plan.binding.rank_file.empty()) slots = std::ssize(plan.binding.rank_file);
  long ranks = 0;
  std::size_t next = first;
  do {
    Program& program = plan.programs[next];
    const bool fills = plan.programs.size() == 1 || (next == first && !plan.hosts_by_default);
    if (program.ranks == 0) program.ranks = fills ? static_cast<int>(std::min(slots, kMaxRanks + 1L)) : 1;
    ranks += program.ranks;
  } while (++next < plan.programs.size() && plan.programs[next].hosts.empty());
  if (ranks + std::ssize(host_by_rank) > kMaxRanks)
    return bad_usage("a job can have at most {} ranks", kMaxRanks);
  mapper.deal(turns, static_cast<int>(ranks), host_by_rank);
  return next;
}

}  // namespace

Result<Words> settle_hosts(Plan& plan) {
  std::vector<Slots>& first = plan.programs.front().hosts;
  plan.hosts_by_default = first.empty();
  if (first.empty() && !is_inside_a_job()) SHOAL_TRY(read_allocation(first));
  if (first.empty()) first.push_back({"localhost"});
  Spellings spellings;
  for (Program& program : plan.programs)
    for (Slots& slots : program.hosts) spellings.settle(slots.host);
  const Words listed = spellings.hosts;
  for (auto& [rank, host] : plan.binding.rank_hosts) {
    if (host.starts_with("+n")) {
      const auto position = job::parse_natural(host.substr(2));
      if (!position || *position >= std::ssize(listed))
        return bad_usage("the rank file puts rank {} on {}, but the last host is +n{}", rank, host,
                         listed.size() - 1);
      host = listed[*position];
    }
    spellings.settle(host);
  }
  return spellings.hosts;
}

bool counts_cpus(const Plan& plan) {
  if (plan.ranks_per_node > 0 || !plan.binding.rank_file.empty()) return false;
  if (plan.binding.ranks_per_part > 0) return plan.binding.map_by != Level::machine;
  const Program& first = plan.programs.front();
  const bool some_counted =
      std::any_of(first.hosts.begin(), first.hosts.end(), [](const Slots& slots) { return slots.count > 0; });
  return plan.programs.size() == 1 && (first.ranks == 0 || some_counted) && stands_for_cores(first.hosts);
}

Result<std::vector<int>> map_ranks(Plan& plan, const Words& hosts, std::span<const std::vector<Cpu>> cpus) {
  const std::vector<std::vector<Cpu>> unknown(hosts.size());
  const Mapper mapper(plan, hosts, counts_cpus(plan) ? cpus : unknown);
  std::vector<int> host_by_rank;
  for (std::size_t first = 0; first < plan.programs.size();) {
    SHOAL_LET(next, map_group(plan, mapper, first, host_by_rank));
    first = next;
  }
  const int size = static_cast<int>(host_by_rank.size());
  for (int rank = 0; rank < size && !plan.binding.rank_hosts.empty(); ++rank) {
    const auto listed = plan.binding.rank_hosts.find(rank);
    if (listed == plan.binding.rank_hosts.end())
      return bad_usage("the rank file does not list rank {}", rank);
    host_by_rank[rank] = mapper.position(listed->second);
  }
  if (plan.input_rank >= size) return bad_usage("--stdin {}: the last rank is {}", plan.input_rank, size - 1);
  return host_by_rank;
}

}  // namespace shoal::launcher
