// What a message is matched by.
#pragma once

#include <cstdint>

#include "base/types.hpp"

namespace shoal::p2p {

// Keeps the traffic of one communicator apart from all others. Never reused, so never exhausted.
using Context = std::uint64_t;

// Each communicator has this many in a row, of which the first is for the program's own messages.
inline constexpr int kContextsPerComm = 4;
inline std::uint64_t comm_of(Context context) { return context / kContextsPerComm; }
inline bool is_programs(Context context) { return context % kContextsPerComm == 0 && context >> 63 == 0; }

struct Envelope {
  Context context;
  int source;  // the sender's rank in the communicator; kAnySource in a pattern
  int tag;     // kAnyTag in a pattern

  bool operator==(const Envelope&) const = default;
};

inline bool matches(const Envelope& pattern, const Envelope& message) {
  return pattern.context == message.context &&
         (pattern.source == message.source || pattern.source == kAnySource) &&
         (pattern.tag == message.tag || pattern.tag == kAnyTag);
}

}  // namespace shoal::p2p
