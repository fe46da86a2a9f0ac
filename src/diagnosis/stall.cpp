#include "diagnosis/stall.hpp"

#include <algorithm>

#include "base/codec.hpp"

namespace shoal::diagnosis {

void Wait::add(Need need, Item item) {
  needs.insert(std::move(need));
  if (items.size() < kMostItems) items.push_back(std::move(item));
  ++pending;
}

const Comm* Stall::comm(CommId id) const {
  const auto found =
      std::find_if(comms.begin(), comms.end(), [&](const Comm& comm) { return comm.id == id; });
  return found == comms.end() ? nullptr : &*found;
}

std::string Stall::encode() const { return shoal::encode(*this); }

std::optional<Stall> Stall::decode(std::string_view bytes) { return shoal::decode<Stall>(bytes); }

}  // namespace shoal::diagnosis
