#include "diagnosis/wording.hpp"

#include <algorithm>
#include <cctype>

#include "base/error.hpp"

namespace shoal::diagnosis {

std::string name_ranks(const std::vector<int>& ranks) {
  if (!ranks.empty() && ranks.back() == kOtherJob)
    return (ranks.size() > 1 ? name_ranks({ranks.begin(), ranks.end() - 1}) + " and " : "") + "another job";
  constexpr int kMostRuns = 8;
  std::string words = ranks.size() == 1 ? "rank " : "ranks ";
  int runs = 0;
  for (std::size_t first = 0, last = 0; first < ranks.size(); first = ++last) {
    if (++runs > kMostRuns) return text("{} and {} more", words, ranks.size() - first);
    while (last + 1 < ranks.size() && ranks[last + 1] == ranks[last] + 1) ++last;
    words += text("{}{}", first > 0 ? "," : "", ranks[first]);
    if (last > first) words += text("-{}", ranks[last]);
  }
  return words;
}

std::string capitalized(std::string words) {
  if (!words.empty()) words[0] = static_cast<char>(std::toupper(static_cast<unsigned char>(words[0])));
  return words;
}

std::string name_comm(const Stall& stall, CommId comm) {
  const Comm* known = stall.comm(comm);
  return known && !known->name.empty() ? known->name : text("communicator {}", comm);
}

std::string describe(const Stall& stall, const Item& item) {
  const std::string comm = name_comm(stall, item.comm);
  if (item.kind == Item::Kind::collective)
    return text("{} (collective {}) on {}", item.name, item.sequence, comm);
  const std::string envelope = text("{} with {} on {}", item.peer < 0 ? "any rank" : name_ranks({item.peer}),
                                    item.tag < 0 ? "any tag" : text("tag {}", item.tag), comm);
  switch (item.kind) {
    case Item::Kind::send:
      return text("a send of {} bytes to {}", item.bytes, envelope);
    case Item::Kind::message:
      return text("a message of {} bytes from {}", item.bytes, envelope);
    case Item::Kind::probe:
      return "a probe for a message from " + envelope;
    default:
      return "a receive from " + envelope;
  }
}

std::string tabulate(const std::vector<std::vector<std::string>>& rows, int indent) {
  // A row's last cell may run on, so it does not widen its column.
  std::vector<std::size_t> widths;
  for (const auto& row : rows) {
    widths.resize(std::max(widths.size(), row.size()));
    for (std::size_t i = 0; i + 1 < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string lines;
  for (const auto& row : rows) {
    std::string line(indent, ' ');
    for (std::size_t i = 0; i < row.size(); ++i) line += text("{:<{}}  ", row[i], widths[i]);
    lines += line.substr(0, line.find_last_not_of(' ') + 1) + '\n';
  }
  return lines;
}

}  // namespace shoal::diagnosis
