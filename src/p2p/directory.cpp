#include "p2p/directory.hpp"

namespace shoal::p2p {

NodeKey Directory::node_of(int peer) const {
  constexpr std::uint64_t kOdd = 0x9e3779b97f4a7c15;
  return foreign(peer) ? entry(peer).node : host_.job_id * kOdd + host_.node_of(peer);
}

std::string Directory::describe(int peer) const {
  const Name name = name_of(peer);
  return foreign(peer) ? text("rank {} of job {:016x}", name.rank, name.job) : text("rank {}", peer);
}

int Directory::find(const Name& name) const {
  if (name.job == host_.job_id) return name.rank >= 0 && name.rank < host_.size ? name.rank : -1;
  const auto known = numbers_.find(name);
  return known == numbers_.end() ? -1 : known->second;
}

int Directory::add(const Name& name, NodeKey node, std::string_view address) {
  if (const int known = find(name); known >= 0) {
    if (foreign(known) && entry(known).address.empty())
      entries_[known - host_.size] = {name, node, std::string(address)};
    return known;
  }
  entries_.push_back({name, node, std::string(address)});
  return numbers_[name] = host_.size + static_cast<int>(entries_.size()) - 1;
}

}  // namespace shoal::p2p
