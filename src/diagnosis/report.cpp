#include "diagnosis/report.hpp"

#include <algorithm>
#include <numeric>

#include "diagnosis/hints.hpp"
#include "diagnosis/proof.hpp"
#include "diagnosis/wording.hpp"

namespace shoal::diagnosis {
namespace {

constexpr std::size_t kFewGroups = 8;
constexpr std::size_t kMostGroups = 32;
constexpr std::size_t kRecentCalls = 8;
constexpr std::size_t kLongestName = 120;

using Rows = std::vector<std::vector<std::string>>;

// One line of the table of ranks, and those that hang from it.
struct Doing {
  std::string call;
  std::string place;
  std::string awaited;  // empty unless it waits
  std::string remark;
  std::vector<std::string> pending;

  std::strong_ordering operator<=>(const Doing&) const = default;  // NOLINT(modernize-use-nullptr)
};

std::string name_awaited(const Scene& scene, int rank, const Wait& wait, Peers peers) {
  const std::vector<int> ranks = scene.awaited(rank, wait);
  if (ranks.empty()) {
    const auto need =
        std::find_if(wait.needs.begin(), wait.needs.end(), [](const Need& n) { return n.any_member; });
    if (need == wait.needs.end()) return "its own work";
    return text("{} of {}", need->sequence == 0 ? "any rank" : "other ranks",
                name_comm(*scene.ranks[rank].stall(), need->comm));
  }
  const bool in_collective = !wait.needs.empty() && wait.needs.begin()->sequence != 0;
  if (peers == Peers::relative && ranks.size() == 1 && ranks.front() != kOtherJob && !in_collective &&
      !wait.finalizing)
    return text("rank{:+}", ranks.front() - rank);
  return (wait.any && ranks.size() > 1 ? "any of " : "") + name_ranks(ranks);
}

Doing waiting(const Scene& scene, int rank, const Wait& wait, Peers peers) {
  const Stall& stall = *scene.ranks[rank].stall();
  Doing doing{scene.describe(rank, wait.call, peers), scene.locate(rank, wait.call, wait.frames),
              name_awaited(scene, rank, wait, peers)};
  if (!wait.of_requests && !wait.items.empty() && wait.items.front().comm != 0)
    doing.call += " on " + name_comm(stall, wait.items.front().comm);
  if (stall.other_threads > 0 && !wait.finalizing) doing.remark = "other threads may yet call MPI";
  if (!wait.of_requests) return doing;
  for (const Item& item : wait.items) doing.pending.push_back(describe(stall, item));
  if (wait.pending > std::ssize(wait.items))
    doing.pending.push_back(text("and {} more requests", wait.pending - std::ssize(wait.items)));
  return doing;
}

std::vector<Doing> doings(const Scene& scene, int rank, Peers peers) {
  const Snapshot& snapshot = scene.ranks[rank];
  const State state = state_of(scene, rank);
  if (state == State::starting) return {{"has not called MPI_Init"}};
  if (state == State::unknown) return {{"unknown: no answer from " + snapshot.host}};
  std::vector<Doing> all;
  if (const Stall* stall = snapshot.stall())
    for (const Wait& wait : stall->waits) all.push_back(waiting(scene, rank, wait, peers));
  if (all.empty() && snapshot.calls.empty()) all.push_back({"outside MPI, after MPI_Init"});
  if (all.empty()) {
    const Record& last = snapshot.calls.back();
    all.push_back({(snapshot.in_call ? "" : "outside MPI, after ") + scene.describe(rank, last, peers),
                   scene.locate(rank, last)});
  }
  for (Doing& doing : all) {
    if (snapshot.process && snapshot.process->traced)
      doing.remark = "in a debugger";
    else if (state == State::stopped)
      doing.remark = "stopped";
    else if (state == State::ended)
      doing.remark = "ended";
  }
  return all;
}

// Ranks that differ only in their requests are one group, with those of its first rank for an example.
struct Table {
  Groups<Doing> groups;
  std::map<std::pair<int, Doing>, std::vector<std::string>> examples;
};

Table gather(const Scene& scene, const std::vector<int>& ranks, Peers peers) {
  Table table;
  for (const int rank : ranks) {
    for (Doing& doing : doings(scene, rank, peers)) {
      std::vector<std::string> pending = std::exchange(doing.pending, {});
      table.groups.add(rank, doing);
      table.examples.try_emplace({rank, doing}, std::move(pending));
    }
  }
  return table;
}

std::string hosts_of(const Scene& scene, const std::vector<int>& ranks) {
  Groups<std::string> hosts;
  for (const int rank : ranks)
    if (!scene.ranks[rank].host.empty()) hosts.add(rank, scene.ranks[rank].host);
  if (hosts.all().empty() || hosts.all().size() > kFewGroups) return "";
  Rows rows;
  for (const auto& [host, group] : hosts.all()) rows.push_back({name_ranks(group), "on " + host});
  return "\n" + tabulate(rows);
}

std::string table_of(const Scene& scene, const std::vector<int>& ranks) {
  Table table = gather(scene, ranks, Peers::absolute);
  // In a ring or a grid, ranks are alike only in where their peers lie from them.
  if (table.groups.all().size() > kFewGroups)
    if (Table other = gather(scene, ranks, Peers::relative);
        other.groups.all().size() < table.groups.all().size())
      table = std::move(other);

  Rows rows;
  std::size_t shown = 0;
  for (const auto& [doing, group] : table.groups.all()) {
    if (++shown > kMostGroups) {
      rows.push_back({text("and {} more lines", table.groups.all().size() - kMostGroups)});
      break;
    }
    std::string last =
        doing.awaited.empty() ? "" : text("{} for {}", group.size() == 1 ? "waits" : "wait", doing.awaited);
    if (!doing.remark.empty()) last += text("{}({})", last.empty() ? "" : " ", doing.remark);
    rows.push_back({name_ranks(group), doing.call, doing.place, last});
    for (const std::string& line : table.examples[{group.front(), doing}])
      rows.push_back({"", group.size() == 1 ? "  " + line : text("  rank {}: {}", group.front(), line)});
  }
  return "\n" + tabulate(rows) + hosts_of(scene, ranks);
}

std::vector<int> those_waiting(const Scene& scene, std::vector<int> ranks) {
  std::erase_if(ranks, [&](int rank) { return rank >= scene.size() || !scene.ranks[rank].stall(); });
  return ranks;
}

std::string backtrace_of(const Scene& scene, int rank) {
  std::vector<Frame> frames = scene.frames(rank, scene.ranks[rank].backtrace);
  if (!scene.ranks[rank].crashed) {
    // It begins in Shoal, which took it. The program's part begins with its call of exit() or of MPI.
    auto own = std::find_if(frames.begin(), frames.end(),
                            [](const Frame& frame) { return frame.function == "exit"; });
    if (own == frames.end())
      own = std::find_if(frames.begin(), own, [](const Frame& frame) { return !frame.plumbing; });
    frames.erase(frames.begin(), own);
  }
  Rows rows;
  for (std::size_t i = 0; i < frames.size(); ++i) {
    const Frame& frame = frames[i];
    // Of the frames inside MPI, only the one that crashed and the one that the program called are of
    // interest.
    if (i > 0 && frame.plumbing && i + 1 < frames.size() && frames[i + 1].plumbing) continue;
    rows.push_back(
        {frame.place.empty() ? frame.module : frame.place, frame.function.substr(0, kLongestName)});
    if (frame.function == "main") break;
  }
  return rows.empty() ? "" : "\n  Its backtrace:\n" + tabulate(rows, 4);
}

std::string recent_calls_of(const Scene& scene, int rank) {
  Rows rows;
  std::vector<int> repeats;
  const std::vector<Record>& calls = scene.ranks[rank].calls;
  for (auto call = calls.rbegin(); call != calls.rend(); ++call) {
    if (call->head.resumed) continue;
    std::vector<std::string> row{scene.describe(rank, *call), scene.locate(rank, *call)};
    if (!rows.empty() && rows.back() == row) {
      ++repeats.back();
      continue;
    }
    if (rows.size() == kRecentCalls) break;
    rows.push_back(std::move(row));
    repeats.push_back(1);
  }
  for (std::size_t i = 0; i < rows.size(); ++i)
    rows[i].push_back(repeats[i] > 1 ? text("{} times", repeats[i]) : "");
  return rows.empty() ? "" : "\n  Its recent MPI calls, the latest first:\n" + tabulate(rows, 4);
}

}  // namespace

State state_of(const Scene& scene, int rank) {
  const Snapshot& snapshot = scene.ranks[rank];
  if (snapshot.silent) return State::unknown;
  if (snapshot.pid == 0) return State::starting;
  if (!snapshot.process || snapshot.process->letter == 'Z') return State::ended;
  if (snapshot.process->letter == 'T' || snapshot.process->letter == 't') return State::stopped;
  if (snapshot.stall()) return State::waiting;
  if (snapshot.in_call) return State::calling;
  const bool finalized = !snapshot.calls.empty() &&
                         scene.function(snapshot.calls.back()).name == std::string_view("MPI_Finalize");
  return finalized ? State::finalized : State::outside;
}

std::string report_deadlock(const Scene& scene, const std::vector<int>& stuck) {
  const std::vector<int> ranks = those_waiting(scene, stuck);
  return table_of(scene, ranks) + hints(scene, ranks);
}

std::string report_status(const Scene& scene) {
  if (scene.size() == 0) return "";
  std::vector<int> all(scene.size());
  std::iota(all.begin(), all.end(), 0);
  Stalls stalls;
  for (const Snapshot& snapshot : scene.ranks) stalls.push_back(snapshot.stall());
  // A rank that waits for a slow one has missed nothing.
  return table_of(scene, all) + hints(scene, stuck_ranks(stalls, Threads::disregarded));
}

std::string report_death(const Scene& scene, int rank) {
  if (rank >= scene.size()) return "";
  const Snapshot& snapshot = scene.ranks[rank];
  std::string lines;
  if (snapshot.in_call && !snapshot.calls.empty()) {
    const Record& call = snapshot.calls.back();
    const std::string place = scene.locate(rank, call, snapshot.backtrace);
    lines += text("\n  It was in {}{}.\n", scene.describe(rank, call), place.empty() ? "" : " at " + place);
  }
  if (!snapshot.fault.empty()) lines += text("\n  {}\n", snapshot.fault);
  if (snapshot.dispute.sequence != 0) lines += compare_calls(scene, snapshot.dispute);
  return lines + backtrace_of(scene, rank) + recent_calls_of(scene, rank);
}

}  // namespace shoal::diagnosis
