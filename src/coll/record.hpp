// Collectives in the rank's journal; see diagnosis/journal.hpp.
#pragma once

#include "coll/operation.hpp"

namespace shoal::coll {

// Adds a collective to the record of the program's call.
inline void put_on_record(const Team& team, const Call& call, std::uint64_t number) {
  if constexpr (!diagnosis::kEnabled) return;
  constexpr std::uint8_t kUnknown = diagnosis::Collective::kUnknown;
  const auto builtin = [](const Side& side) {
    return side.type ? static_cast<std::uint8_t>(side.type->builtin()) : kUnknown;
  };
  diagnosis::Record& record = team.engine.witness.journal.latest();
  record.head.collective = true;
  record.collective = {team.id(),
                       number,
                       {call.send.count, call.receive.count},
                       call.root,
                       static_cast<std::uint8_t>(call.kind),
                       call.op ? static_cast<std::uint8_t>(call.op->kind()) : kUnknown,
                       {builtin(call.send), builtin(call.receive)}};
}

// A short allreduce takes little longer than its post travels, so it goes on record meanwhile.
inline void catch_up_record(Team& team) {
  if (!diagnosis::kEnabled || !team.unrecorded) return;
  put_on_record(team, team.unrecorded->call, team.unrecorded->number);
  team.unrecorded = nullptr;
}

}  // namespace shoal::coll
