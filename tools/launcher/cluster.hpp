// A job on several hosts. Under `shoal run` the command that the user typed is the head, and has another
// launcher start `shoal node` once on each host. Under any other launcher the ranks start `shoal watch head`
// and `shoal watch node` themselves: see job/rendezvous.hpp.
#pragma once

#include "launcher/supervisor.hpp"
#include "launcher/topology.hpp"

namespace shoal::launcher {

// A steward's first word under `shoal run`.
struct Greeting {
  std::string name;  // of its host, or its position among those that were handed over
  std::vector<Cpu> cpus;

  auto fields() { return std::tie(name, cpus); }
};

// `used` are positions in `hosts`. The verdict's report has been shown.
Result<Verdict> run_on_cluster(Plan plan, const Words& hosts, std::vector<int> used, const Review& review);

// `shoal node VARIABLE`, where the variable holds the name for its Greeting.
Result<int> serve_node(std::span<const std::string> words);

// `shoal watch head` and `shoal watch node`.
Result<int> watch(std::span<const std::string> words);

}  // namespace shoal::launcher
