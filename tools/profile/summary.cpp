#include <algorithm>

#include "diagnosis/wording.hpp"
#include "profile/output.hpp"

namespace shoal::profile {
namespace {

using diagnosis::name_ranks;

constexpr std::size_t kMostRows = 8;
constexpr std::size_t kLongestName = 80;

// With three digits, in the largest of the units that leaves a whole part.
std::string scaled(double value, double step, std::initializer_list<const char*> units) {
  const char* const* unit = units.begin();
  for (; value >= 999.5 && unit + 1 != units.end(); ++unit) value /= step;
  return value >= 999.5 ? text("{:.0f} {}", value, *unit) : text("{:.3g} {}", value, *unit);
}
std::string duration(double time) {
  return time > 0 ? scaled(time * 1e9, 1000, {"ns", "us", "ms", "s"}) : "0";
}
std::string amount(double bytes) {
  return bytes > 0 ? scaled(bytes, 1024, {"B", "KiB", "MiB", "GiB", "TiB"}) : "";
}
std::string percent(double part, double whole) { return text("{:.1f}%", whole > 0 ? 100 * part / whole : 0); }

// Keeps both ends of a long C++ name, and cuts no UTF-8 sequence.
std::string shortened(const std::string& name) {
  if (name.size() <= kLongestName) return name;
  const auto boundary = [&](std::size_t at) {
    while ((name[at] & 0xc0) == 0x80) ++at;
    return at;
  };
  return name.substr(0, boundary(kLongestName / 2)) + "..." +
         name.substr(boundary(name.size() - kLongestName / 2 + 3));
}

std::string verdict(const Analysis& job) {
  if (job.laggards.empty()) return "No rank stands out as the one that others wait for.";
  double delay = 0;
  for (const int rank : job.laggards) delay += job.ranks[rank].delay;
  const std::string& host = job.ranks[job.laggards.front()].host;
  const bool one_host = std::all_of(job.laggards.begin(), job.laggards.end(),
                                    [&](int rank) { return job.ranks[rank].host == host; });
  return text("The others wait for {}{}: {} each, {} of all waiting.", name_ranks(job.laggards),
              one_host && !host.empty() ? " on " + host : "",
              duration(delay / static_cast<double>(job.ranks.size() - job.laggards.size())),
              percent(delay, job.time.waiting));
}

// Waiting for them is put down to nobody, since they have had less time to work too.
std::vector<int> latecomers(const Analysis& job) {
  constexpr double kUsualSpread = 0.25;
  std::vector<double> starts;
  for (const Rank& rank : job.ranks) starts.push_back(rank.start);
  std::sort(starts.begin(), starts.end());
  const double limit = starts[(starts.size() - 1) / 2] + std::max(kUsualSpread, job.length / 4);
  std::vector<int> late;
  for (int rank = 0; rank < job.size(); ++rank)
    if (job.ranks[rank].start > limit) late.push_back(rank);
  return late;
}

}  // namespace

std::vector<std::string> findings(const Analysis& job) {
  std::vector<std::string> lines{
      text("MPI took {} of the time: {} waiting and {} transfer.", percent(job.time.total(), job.rank_time),
           percent(job.time.waiting, job.rank_time), percent(job.time.transfer, job.rank_time))};
  if (job.size() > 1) lines.push_back(verdict(job));
  if (const std::vector<int> late = latecomers(job); !late.empty())
    lines.push_back(text("{} reached MPI_Init late, {} after the first rank.",
                         diagnosis::capitalized(name_ranks(late)), duration(job.ranks[late.front()].start)));
  if (std::any_of(job.ranks.begin(), job.ranks.end(),
                  [](const Rank& rank) { return rank.time.total() > 1.25 * rank.length; }))
    lines.emplace_back("These times are sums over threads that were in MPI at once.");
  if (std::any_of(job.calls.begin(), job.calls.end(),
                  [](const Row& row) { return row.function.starts_with("MPI_Comm_spawn"); }))
    lines.emplace_back("The jobs that this one spawned are not in the profile.");
  std::vector<int> missing;
  std::vector<int> unfinished;
  std::vector<int> overrun;
  Count kept = 0;
  for (int rank = 0; rank < job.size(); ++rank) {
    const diagnosis::Profile* profile = job.ranks[rank].profile;
    if (!profile) missing.push_back(rank);
    if (profile && !profile->totals.finalized) unfinished.push_back(rank);
    if (!profile || profile->totals.spans <= profile->totals.span_room) continue;
    overrun.push_back(rank);
    kept = profile->totals.span_room;
  }
  if (!unfinished.empty())
    lines.push_back(text("The profile ends early: {} did not finalize.", name_ranks(unfinished)));
  if (!missing.empty()) lines.push_back(text("There is no profile of {}.", name_ranks(missing)));
  if (!overrun.empty())
    lines.push_back(text("The trace has only the last {} calls of {}.", kept, name_ranks(overrun)));
  return lines;
}

std::string summary(const Analysis& job) {
  std::string lines = text("shoal: profile of {}, {} rank{}, {}\n\n", shortened(job.command), job.size(),
                           job.size() == 1 ? "" : "s", duration(job.length));
  for (const std::string& finding : findings(job)) lines += text("  {}\n", finding);
  std::vector<std::vector<std::string>> rows{
      {"time", "waiting", "transfer", "calls", "data", "call", "site"}};
  for (const Row& row : std::span(job.sites).first(std::min(job.sites.size(), kMostRows)))
    rows.push_back({percent(row.time.total(), job.rank_time), duration(row.time.waiting),
                    duration(row.time.transfer), text("{:.0f}", row.calls), amount(row.bytes), row.function,
                    shortened(row.place)});
  return text("{}\n{}\n", lines, diagnosis::tabulate(rows));
}

}  // namespace shoal::profile
