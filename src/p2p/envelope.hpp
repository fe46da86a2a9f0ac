// What a message is matched by.
#pragma once

#include <cstdint>

#include "base/types.hpp"

namespace shoal::p2p {

// Keeps the traffic of one communicator apart from all others. Never reused, so never exhausted.
using Context = std::uint64_t;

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
