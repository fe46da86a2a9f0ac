#include "diagnosis/hints.hpp"

#include <algorithm>

#include "diagnosis/wording.hpp"

namespace shoal::diagnosis {
namespace {

constexpr std::size_t kMostHints = 4;  // of each sort
constexpr std::size_t kMostRows = 16;

using Calls = std::map<int, const Record*>;  // by rank

// By sequence number.
std::map<std::uint64_t, Calls> collectives_on(const Scene& scene, CommId comm) {
  std::map<std::uint64_t, Calls> found;
  for (int rank = 0; rank < scene.size(); ++rank)
    for (const Record& call : scene.ranks[rank].calls)
      if (call.head.collective && call.collective.comm == comm) found[call.collective.sequence][rank] = &call;
  return found;
}

bool differ_in_kind_or_root(const Calls& calls) {
  std::set<int> kinds;
  std::set<int> roots;
  for (const auto& [rank, call] : calls) {
    kinds.insert(call->collective.kind);
    roots.insert(call->collective.root);
  }
  // The ranks of an intercommunicator name one root in three ways.
  return kinds.size() > 1 || (roots.size() > 1 && *roots.begin() >= 0);
}

bool differ_in_reduction(const Scene& scene, const Calls& calls) {
  std::set<std::string> arguments;
  for (const auto& [rank, call] : calls)
    if (scene.function(*call).has("op") && call->collective.root >= 0)
      arguments.insert(scene.arguments(rank, *call));
  return arguments.size() > 1;
}

// With `certain` false, nothing is said unless the records themselves differ.
std::string comparison(const Scene& scene, const Dispute& dispute, bool certain) {
  const auto collectives = collectives_on(scene, dispute.comm);
  const auto end = collectives.upper_bound(dispute.sequence);
  auto chosen = std::find_if(collectives.begin(), end,
                             [](auto& entry) { return differ_in_kind_or_root(entry.second); });
  if (chosen == end) {
    chosen = collectives.find(dispute.sequence);
    if (chosen == collectives.end() || !(certain || differ_in_reduction(scene, chosen->second))) return "";
  }
  Groups<std::pair<std::string, std::string>> groups;
  for (const auto& [rank, call] : chosen->second) {
    const std::string arguments = scene.arguments(rank, *call);
    groups.add(rank, {scene.function(*call).name + (arguments.empty() ? "" : text("({})", arguments)),
                      scene.locate(rank, *call)});
  }
  std::vector<std::vector<std::string>> rows;
  for (const auto& [saying, ranks] : groups.all())
    if (rows.size() < kMostRows) rows.push_back({name_ranks(ranks), saying.first, saying.second});
  if (groups.all().size() > rows.size())
    rows.push_back({text("and {} more", groups.all().size() - rows.size())});
  return text("\n  The ranks' calls of collective {}:\n{}", chosen->first, tabulate(rows, 4));
}

// Why a message that a rank holds does not satisfy its receive, if only one thing is amiss.
std::string near_miss(const Stall& stall, const Item& wanted, const Item& held) {
  const bool same_comm = wanted.comm == held.comm;
  const bool same_source = wanted.peer == held.peer || wanted.peer == kAnySource;
  const bool same_tag = wanted.tag == held.tag || wanted.tag == kAnyTag;
  if (same_comm + same_source + same_tag != 2) return "";
  const std::string message =
      text("an unreceived message from {} with tag {}", name_ranks({held.peer}), held.tag);
  if (!same_comm)
    return text("{} on {}, but waits on {}. Is the communicator wrong?", message, name_comm(stall, held.comm),
                name_comm(stall, wanted.comm));
  return text("{}. Is the {} wrong?", message, same_tag ? "source" : "tag");
}

std::string first_near_miss(const Stall& stall) {
  for (const Wait& wait : stall.waits)
    for (const Item& wanted : wait.items)
      for (const Item& held : stall.unreceived)
        if (wanted.kind == Item::Kind::receive || wanted.kind == Item::Kind::probe)
          if (std::string miss = near_miss(stall, wanted, held); !miss.empty()) return miss;
  return "";
}

std::string near_misses(const Scene& scene, const std::vector<int>& ranks) {
  std::string lines;
  std::size_t found = 0;
  for (const int rank : ranks) {
    const std::string miss = first_near_miss(*scene.ranks[rank].stall());
    if (!miss.empty() && ++found <= kMostHints) lines += text("  Rank {} holds {}\n", rank, miss);
  }
  if (found > kMostHints) lines += text("  {} more ranks hold such messages.\n", found - kMostHints);
  return lines.empty() ? "" : "\n" + lines;
}

std::string laggards(const Scene& scene, const std::vector<int>& ranks, const Dispute& awaited) {
  Groups<std::uint64_t> behind;
  std::string name;
  for (const int rank : ranks) {
    const Stall& stall = *scene.ranks[rank].stall();
    const Comm* comm = stall.comm(awaited.comm);
    if (!comm || comm->begun >= awaited.sequence) continue;
    behind.add(rank, awaited.sequence - comm->begun);
    name = name_comm(stall, awaited.comm);
  }
  std::string lines;
  for (const auto& [lag, group] : behind.all())
    lines += text("  {} {} {} behind on {}, where others wait in collective {}.\n",
                  capitalized(name_ranks(group)), group.size() == 1 ? "is" : "are",
                  lag == 1 ? "one collective" : text("{} collectives", lag), name, awaited.sequence);
  return lines.empty() ? "" : "\n" + lines;
}

bool only_sends(const Stall& stall) {
  return std::all_of(stall.waits.begin(), stall.waits.end(), [](const Wait& wait) {
    return wait.finalizing || (!wait.items.empty() && wait.items.front().kind == Item::Kind::send);
  });
}

}  // namespace

std::string compare_calls(const Scene& scene, const Dispute& dispute) {
  return comparison(scene, dispute, true);
}

std::string hints(const Scene& scene, const std::vector<int>& ranks) {
  std::map<CommId, std::uint64_t> collectives;  // the earliest that is waited for on each
  bool sending = !ranks.empty();
  for (const int rank : ranks) {
    const Stall& stall = *scene.ranks[rank].stall();
    sending &= only_sends(stall);
    for (const Wait& wait : stall.waits) {
      for (const Need& need : wait.needs) {
        if (need.sequence == 0 || (collectives.size() == kMostHints && !collectives.contains(need.comm)))
          continue;
        std::uint64_t& earliest = collectives.try_emplace(need.comm, need.sequence).first->second;
        earliest = std::min(earliest, need.sequence);
      }
    }
  }
  std::string lines = near_misses(scene, ranks);
  const bool explained = !lines.empty();  // a rank that misses a message is bound to fall behind
  for (const auto& [comm, sequence] : collectives)
    lines += (explained ? "" : laggards(scene, ranks, {comm, sequence})) +
             comparison(scene, {comm, sequence}, false);
  if (sending)
    lines +=
        "\n  A send may wait until its receive is posted. Post the receives first, or use MPI_Sendrecv.\n";
  if (!ranks.empty() && scene.ranks[ranks.front()].stall()->strict)
    lines +=
        "\n  Under --strict no send is buffered and every collective synchronises, as the standard allows.\n";
  return lines;
}

}  // namespace shoal::diagnosis
