#include "explain/json.hpp"

#include "diagnosis/report.hpp"
#include "diagnosis/wording.hpp"

namespace shoal::explain {
namespace {

using namespace diagnosis;

// In the order of State.
constexpr std::array kStates{"starting",  "outside", "calling", "waiting",
                             "finalized", "stopped", "ended",   "unknown"};

Json call_of(const Scene& scene, int rank, const Record& call, std::span<const Address> stack = {}) {
  Json object{{"function", scene.function(call).name},
              {"arguments", scene.arguments(rank, call)},
              {"location", scene.locate(rank, call, stack)}};
  if (call.head.collective) object["collective"] = call.collective.sequence;
  return object;
}

Json items_of(const Stall& stall, const std::vector<Item>& items) {
  Json list = Json::array();
  for (const Item& item : items) list.push_back(describe(stall, item));
  return list;
}

Json rank_of(const Scene& scene, int rank) {
  const Snapshot& snapshot = scene.ranks[rank];
  Json object{{"rank", rank},
              {"pid", snapshot.pid},
              {"state", kStates[static_cast<int>(state_of(scene, rank))]},
              {"waits", Json::array()},
              {"unreceived", Json::array()},
              {"recent_calls", Json::array()}};
  if (!snapshot.host.empty()) object["host"] = snapshot.host;
  if (const Stall* stall = snapshot.stall()) {
    for (const Wait& wait : stall->waits)
      object["waits"].push_back({{"call", call_of(scene, rank, wait.call, wait.frames)},
                                 {"waits_for", scene.awaited(rank, wait)},
                                 {"pending_count", wait.pending},
                                 {"pending", items_of(*stall, wait.items)}});
    object["unreceived"] = items_of(*stall, stall->unreceived);
  }
  for (auto call = snapshot.calls.rbegin(); call != snapshot.calls.rend(); ++call)
    if (!call->head.resumed) object["recent_calls"].push_back(call_of(scene, rank, *call));
  return object;
}

}  // namespace

Json ranks_as_json(const Scene& scene) {
  Json ranks = Json::array();
  for (int rank = 0; rank < scene.size(); ++rank) ranks.push_back(rank_of(scene, rank));
  return ranks;
}

std::string written(const Json& value) {
  return value.dump(2, ' ', true, Json::error_handler_t::replace) + '\n';
}

}  // namespace shoal::explain
