// What a rank adds up under `shoal run --profile`. It lies in shared memory and is kept current, so a rank
// that is killed leaves its profile behind. Its size is fixed when the rank starts. Only that rank writes it,
// under its lock, and any bits are a value that readers must cope with. Times count from MPI_Init.
#pragma once

#include <map>
#include <tuple>
#include <vector>

#include "diagnosis/record.hpp"
#include "shm/host.hpp"

namespace shoal::diagnosis {

// Time inside MPI.
struct Spent {
  shm::Nanoseconds transfer = 0;  // all that is not waiting
  shm::Nanoseconds waiting = 0;   // with nothing to do until another rank acts
};

// The calls of one function from one place.
struct Site {
  // Stands for all places that found the table full.
  static constexpr Address kElsewhere = ~Address{0};

  Address address = 0;  // as in Record; 0 in a free slot
  std::uint64_t function = 0;
  Count calls = 0;
  Bytes bytes = 0;
  Spent spent;
};

// A rank's dealings with one other.
struct Partner {
  Count messages = 0;
  Bytes bytes = 0;
  shm::Nanoseconds awaited = 0;
};

// One call, in a trace.
struct Span {
  Site call;
  shm::Nanoseconds start = 0;
  int thread = 0;
  int peer = -1;  // of its message, if it has exactly one
};

struct Totals {
  static constexpr int kPeriods = 256;

  shm::Nanoseconds began;   // since 1970, so that hosts can be compared
  shm::Nanoseconds latest;  // its last sign of life
  Count finalized;          // 1 or 0
  Count spans;              // so far; the ring keeps the latest
  Count span_room;
  shm::Nanoseconds awaited_anybody;  // in waits that name no rank
  std::array<Count, 64> sizes;       // of messages, by the number of bits in the size
  std::uint64_t period_bits;         // a period lasts 2^this ns, and doubles when they run out
  std::array<Spent, kPeriods> periods;
};

// A Partner for each rank of the job follows it, and then the ring of Spans.
struct ProfilePage {
  static constexpr std::size_t kSites = 4096;
  static constexpr Count kMostSpans = 1 << 20;  // shared among the ranks; more would be slow to open

  static Bytes bytes_for(int ranks, Count spans) {
    return Bytes{sizeof(ProfilePage)} + ranks * Bytes{sizeof(Partner)} + spans * Bytes{sizeof(Span)};
  }

  Totals totals;
  std::array<Site, kSites> sites;  // a hash table
};

// The same, without the empty parts.
struct Profile {
  Totals totals{};
  std::vector<Site> sites;
  std::map<int, Partner> partners;
  std::vector<Span> spans;  // the oldest first

  auto fields() { return std::tie(totals, sites, partners, spans); }
};

}  // namespace shoal::diagnosis
