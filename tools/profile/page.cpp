// Fills page.html with the numbers that its script draws. Neighbouring ranks share a row of a plot where
// there are too many for each to have one.
#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>

#include "profile/output.hpp"

asm(".pushsection .rodata\n"
    "shoal_page: .incbin \"" SHOAL_PAGE
    "\"\n"
    ".byte 0\n"
    ".popsection");
extern "C" [[gnu::visibility("hidden")]] const char shoal_page[];

namespace shoal::profile {
namespace {

using Json = nlohmann::json;
using Grid = std::vector<std::vector<double>>;

constexpr int kMostRows = 128;
constexpr int kColumns = 100;
constexpr std::size_t kMostSites = 1000;

Json table_of(std::span<const Row> rows) {
  Json table = Json::array();
  for (const Row& row : rows.first(std::min(rows.size(), kMostSites))) {
    const auto& [rank, longest] =
        *std::max_element(row.by_rank.begin(), row.by_rank.end(),
                          [](const auto& a, const auto& b) { return a.second < b.second; });
    table.push_back({{"call", row.function},
                     {"site", row.place},
                     {"calls", row.calls},
                     {"bytes", row.bytes},
                     {"waiting", row.time.waiting},
                     {"transfer", row.time.transfer},
                     {"ranks", row.by_rank.size()},
                     {"longest", longest},
                     {"longestRank", rank}});
  }
  return table;
}

// Ranks began at different moments, and their periods may differ in length.
void add_periods(const Rank& rank, double column_length, std::vector<double>& waiting,
                 std::vector<double>& transfer) {
  const diagnosis::Totals& totals = rank.profile->totals;
  const double width = std::ldexp(1e-9, static_cast<int>(totals.period_bits % 64)) / column_length;
  double from = rank.start / column_length;
  for (const diagnosis::Spent& period : totals.periods) {
    for (int column = static_cast<int>(std::min<double>(from, kColumns));
         column < std::min<double>(from + width, kColumns); ++column) {
      const double share = (std::min(from + width, column + 1.0) - std::max<double>(from, column)) / width;
      waiting[column] += share * seconds(period.waiting);
      transfer[column] += share * seconds(period.transfer);
    }
    from += width;
  }
}

// In whole microseconds or units, which take few digits.
Json rounded(const Grid& grid, double scale = 1) {
  Json rows = Json::array();
  for (const auto& row : grid) {
    Json& cells = rows.emplace_back(Json::array());
    for (const double cell : row) cells.push_back(std::llround(cell * scale));
  }
  return rows;
}

Json data_of(const Analysis& job) {
  const int step = (job.size() + kMostRows - 1) / kMostRows;
  const int rows = (job.size() + step - 1) / step;
  double end = 1e-9;
  for (const Rank& rank : job.ranks) end = std::max(end, rank.start + rank.length);
  Grid waiting(rows, std::vector<double>(kColumns));
  Grid transfer = waiting;
  Grid bytes(rows, std::vector<double>(rows));
  Grid messages = bytes;
  Grid awaited = bytes;
  Json groups = Json::array();
  for (int row = 0; row < rows; ++row) {
    const auto members =
        std::span(job.ranks).subspan(Count{row} * step, std::min(step, job.size() - row * step));
    Rank sum;
    for (const Rank& rank : members) {
      sum.length += rank.length;
      sum.time = {sum.time.transfer + rank.time.transfer, sum.time.waiting + rank.time.waiting};
      sum.delay += rank.delay;
      if (!rank.profile) continue;
      add_periods(rank, end / kColumns, waiting[row], transfer[row]);
      for (const auto& [other, partner] : rank.profile->partners) {
        if (other >= job.size()) continue;
        bytes[row][other / step] += static_cast<double>(partner.bytes);
        messages[row][other / step] += static_cast<double>(partner.messages);
        awaited[row][other / step] += seconds(partner.awaited);
      }
    }
    groups.push_back({{"first", row * step},
                      {"count", members.size()},
                      {"host", members.front().host == members.back().host ? members.front().host : ""},
                      {"start", members.front().start},
                      {"length", sum.length},
                      {"waiting", sum.time.waiting},
                      {"transfer", sum.time.transfer},
                      {"delay", sum.delay}});
  }
  return {{"command", job.command},
          {"size", job.size()},
          {"length", job.length},
          {"end", end},
          {"rankTime", job.rank_time},
          {"findings", findings(job)},
          {"groups", groups},
          {"calls", table_of(job.calls)},
          {"sites", table_of(job.sites)},
          {"sizes", job.sizes},
          {"waiting", rounded(waiting, 1e6)},
          {"transfer", rounded(transfer, 1e6)},
          {"awaited", rounded(awaited, 1e6)},
          {"bytes", rounded(bytes)},
          {"messages", rounded(messages)}};
}

}  // namespace

std::string page(const Analysis& job) {
  constexpr std::string_view kGap = "PROFILE_DATA";
  // Only a '<' can end a script element or begin a comment in it.
  std::string data;
  for (const char letter : data_of(job).dump())
    letter == '<' ? data.append("\\u003c") : data.append(1, letter);
  std::string html = shoal_page;
  return html.replace(html.find(kGap), kGap.size(), data);
}

}  // namespace shoal::profile
