// The phrases and tables that reports are made of.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "diagnosis/stall.hpp"

namespace shoal::diagnosis {

// Stands in a Stall for any process of another job. No rank has it, so a wait on it is never proved stuck.
inline constexpr int kOtherJob = 1 << 30;

// "rank 3", or "ranks 0-2,5". `ranks` is in ascending order.
std::string name_ranks(const std::vector<int>& ranks);
std::string capitalized(std::string words);

// `stall` is that of a member.
std::string name_comm(const Stall& stall, CommId comm);
// "a receive from rank 1 with tag 7 on MPI_COMM_WORLD"
std::string describe(const Stall& stall, const Item& item);

// Indented lines with aligned columns.
std::string tabulate(const std::vector<std::vector<std::string>>& rows, int indent = 2);

// Gathers the ranks of which the same is to be said, in the order in which each thing was first said.
template <class Saying>
class Groups {
 public:
  struct Group {
    Saying saying;
    std::vector<int> ranks;
  };

  // Ranks come in ascending order.
  void add(int rank, const Saying& saying) {
    const auto [place, fresh] = places_.try_emplace(saying, groups_.size());
    if (fresh) groups_.push_back({saying});
    std::vector<int>& ranks = groups_[place->second].ranks;
    if (ranks.empty() || ranks.back() != rank) ranks.push_back(rank);
  }

  const std::vector<Group>& all() const { return groups_; }

 private:
  std::map<Saying, std::size_t> places_;
  std::vector<Group> groups_;
};

}  // namespace shoal::diagnosis
