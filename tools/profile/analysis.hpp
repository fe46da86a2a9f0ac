// What the profiles of a job's ranks come to. Sums are doubles, so that no damaged page can overflow them,
// and times are in seconds. Texts are printable unless it says otherwise.
#pragma once

#include <map>

#include "diagnosis/calls.hpp"

namespace shoal::profile {

inline double seconds(shm::Nanoseconds time) { return time > 0 ? static_cast<double>(time) / 1e9 : 0; }

struct Time {
  double transfer = 0;
  double waiting = 0;

  double total() const { return transfer + waiting; }
  void add(const diagnosis::Spent& spent) {
    transfer += seconds(spent.transfer);
    waiting += seconds(spent.waiting);
  }
};

// The calls of one function, or those from one place, on all ranks.
struct Row {
  std::string function;
  std::string place;
  double calls = 0;
  double bytes = 0;
  Time time;
  std::map<int, double> by_rank;  // the total time
};

struct Rank {
  const diagnosis::Profile* profile = nullptr;  // null if it left none
  std::string host;
  double start = 0;  // after the first rank's
  double length = 0;
  Time time;
  double delay = 0;  // the waiting of other ranks that is put down to this one
  std::map<diagnosis::Address, std::string> places;  // as they are in the program's files
};

const char* function_of(const diagnosis::Scene& scene, const diagnosis::Site& site);

struct Analysis {
  // `scene` must outlive it.
  Analysis(const diagnosis::Scene& scene, std::string_view command_line);

  std::string command;
  std::vector<Rank> ranks;
  double length = 0;     // of the longest rank
  double rank_time = 0;  // of all together
  Time time;
  std::vector<Row> calls;  // the costliest first, as in `sites`
  std::vector<Row> sites;
  std::array<double, std::tuple_size_v<decltype(diagnosis::Totals::sizes)>> sizes{};
  std::vector<int> laggards;  // those that the others wait for, if any stand out

  int size() const { return static_cast<int>(ranks.size()); }
};

}  // namespace shoal::profile
