#include "profile/analysis.hpp"

#include <algorithm>
#include <limits>

#include "explain/terminal.hpp"

namespace shoal::profile {
namespace {

using namespace diagnosis;
using explain::printable;

constexpr int kNone = -1;

Record record_of(const Site& site) {
  return {.site = site.address, .head = {static_cast<std::uint16_t>(site.function)}};
}

std::string locate(const Scene& scene, int rank, const Site& site) {
  if (site.address == Site::kElsewhere) return "(other places)";
  // A Fortran call that never returned is known only by the stack of its wait.
  std::span<const Address> stack;
  if (const Stall* stall = scene.ranks[rank].stall())
    for (const Wait& wait : stall->waits)
      if (wait.call.site == site.address) stack = wait.frames;
  const std::string place = scene.locate(rank, record_of(site), stack);
  const Frame frame = scene.frames(rank, std::array{site.address - 1}).front();
  // Without source lines, only the offset tells the calls in one function apart.
  const bool vague = frame.place.empty() && frame.offset != 0 && place == place_of(frame);
  return vague ? text("{}+{:#x}", place, frame.offset) : place;
}

using Rows = std::map<std::pair<std::string, std::string>, Row>;

std::vector<Row> costliest_first(Rows&& rows) {
  std::vector<Row> list;
  for (auto& [key, row] : rows) {
    row.function = key.first;
    row.place = printable(key.second);
    list.push_back(std::move(row));
  }
  std::stable_sort(list.begin(), list.end(),
                   [](const Row& a, const Row& b) { return a.time.total() > b.time.total(); });
  return list;
}

// A rank that is waited for may itself be waiting: in a ring, or as the head of a node in a collective. So
// each wait is followed from rank to rank, each time to the one that was waited for longest, until it reaches
// one that hardly waits or can go no lower. It counts against that rank as far as that rank waited less, so
// ranks that merely take turns blame nobody. A wait that names no rank leads to the one that waited least.
class Blame {
 public:
  explicit Blame(Analysis& job) : ranks_(job.ranks), length_(job.length), lower_(job.size(), kNone) {
    const int size = job.size();
    for (int rank = 0; rank < size; ++rank)
      if (waiting(rank) < waiting(least_)) least_ = rank;
    std::vector<int> most_awaited(size, least_);
    for (int rank = 0; rank < size; ++rank) {
      double longest = 0;
      for (const auto& [other, time] : waits_of(rank))
        if (time > longest) std::tie(most_awaited[rank], longest) = std::pair(other, time);
    }
    for (int rank = 0; rank < size; ++rank)
      for (int step = 0, at = most_awaited[rank]; step < size && lower_[rank] == kNone;
           ++step, at = most_awaited[at])
        if (waiting(at) < waiting(rank)) lower_[rank] = at;
  }

  void lay() {
    constexpr double kHardly = 0.25;
    for (int rank = 0; rank < std::ssize(ranks_); ++rank) {
      for (auto [cause, time] : waits_of(rank)) {
        while (waiting(cause) > kHardly * waiting(rank) && lower_[cause] != kNone) cause = lower_[cause];
        if (waiting(cause) < waiting(rank))
          ranks_[cause].delay += time * (1 - waiting(cause) / waiting(rank));
      }
    }
  }

 private:
  // A rank that starts late has had less time to wait, so what it missed of the run is added. Nothing is
  // known of one without a profile, so it is never blamed.
  double waiting(int rank) const {
    return ranks_[rank].profile ? ranks_[rank].time.waiting + length_ - ranks_[rank].length
                                : std::numeric_limits<double>::infinity();
  }

  std::vector<std::pair<int, double>> waits_of(int rank) const {
    const Profile* profile = ranks_[rank].profile;
    if (!profile) return {};
    std::vector waits{std::pair(least_, seconds(profile->totals.awaited_anybody))};
    for (const auto& [other, partner] : profile->partners)
      if (other < std::ssize(ranks_)) waits.emplace_back(other, seconds(partner.awaited));
    return waits;
  }

  std::vector<Rank>& ranks_;
  const double length_;
  int least_ = 0;
  std::vector<int> lower_;  // the first on each rank's trail that waited less than it
};

// The worst and those like it, if they are few and account for much.
std::vector<int> find_laggards(const Analysis& job) {
  constexpr double kShareOfWaiting = 0.3;
  constexpr double kShareOfRun = 0.02;
  double worst = 0;
  for (const Rank& rank : job.ranks) worst = std::max(worst, rank.delay);
  std::vector<int> laggards;
  double delay = 0;
  for (int rank = 0; rank < job.size(); ++rank) {
    if (job.ranks[rank].delay < worst / 2) continue;
    laggards.push_back(rank);
    delay += job.ranks[rank].delay;
  }
  const bool much = delay > kShareOfWaiting * job.time.waiting && delay > kShareOfRun * job.rank_time;
  return much && 2 * std::ssize(laggards) <= job.size() ? laggards : std::vector<int>();
}

}  // namespace

const char* function_of(const Scene& scene, const Site& site) { return scene.function(record_of(site)).name; }

Analysis::Analysis(const Scene& scene, std::string_view command_line)
    : command(printable(command_line)), ranks(scene.size()) {
  shm::Nanoseconds first = std::numeric_limits<shm::Nanoseconds>::max();
  for (const Snapshot& snapshot : scene.ranks) {
    if (!snapshot.profile) continue;
    first = std::clamp<shm::Nanoseconds>(snapshot.profile->totals.began, 0, first);
    length = std::max(length, seconds(snapshot.profile->totals.latest));
  }
  Rows by_call;
  Rows by_site;
  for (int number = 0; number < size(); ++number) {
    const Snapshot& snapshot = scene.ranks[number];
    Rank& rank = ranks[number];
    rank.host = printable(snapshot.host);
    if (!snapshot.profile) continue;
    rank.profile = &*snapshot.profile;
    const Totals& totals = rank.profile->totals;
    rank.start = seconds(std::max(totals.began, first) - first);
    // One that was killed may have been computing long after its last call.
    rank.length = totals.finalized ? seconds(totals.latest) : length;
    rank_time += rank.length;
    for (std::size_t bits = 0; bits < sizes.size(); ++bits)
      sizes[bits] += static_cast<double>(totals.sizes[bits]);
    for (const Site& site : rank.profile->sites) {
      const std::string function = function_of(scene, site);
      const std::string& place = rank.places[site.address] = locate(scene, number, site);
      for (Row* row : {&by_call[{function, ""}], &by_site[{function, place}]}) {
        row->calls += static_cast<double>(site.calls);
        row->bytes += static_cast<double>(site.bytes);
        row->time.add(site.spent);
        row->by_rank[number] += seconds(site.spent.transfer) + seconds(site.spent.waiting);
      }
      rank.time.add(site.spent);
      time.add(site.spent);
    }
  }
  calls = costliest_first(std::move(by_call));
  sites = costliest_first(std::move(by_site));
  Blame(*this).lay();
  laggards = find_laggards(*this);
}

}  // namespace shoal::profile
