// What a rank says of itself once all its waiting threads have slept a while. Ranks here are those of the
// job. Leaving out a Need of a wait for all, or a communicator, can only weaken a proof and never make it
// wrong.
#pragma once

#include <compare>
#include <optional>
#include <set>
#include <string>
#include <tuple>
#include <vector>

#include "diagnosis/record.hpp"

namespace shoal::diagnosis {

// What other ranks must do before an operation can end. One that asks nothing of them may end by itself.
struct Need {
  std::vector<int> each;  // every one of these must act
  CommId comm = 0;
  bool any_member = false;     // some member of `comm` must act
  bool every_member = false;   // all members of `comm` must begin this collective
  std::uint64_t sequence = 0;  // of a collective; 0 for a message

  static constexpr CommId kWholeJob = ~CommId{0};
  static Need of_anybody() { return {.comm = kWholeJob, .any_member = true}; }

  auto fields() { return std::tie(each, comm, any_member, every_member, sequence); }
  std::strong_ordering operator<=>(const Need&) const = default;  // NOLINT(modernize-use-nullptr)
};

// An operation under way, or a message that no receive has taken.
struct Item {
  enum class Kind : std::uint8_t { send, receive, probe, collective, message };

  Kind kind = Kind::send;
  CommId comm = 0;
  int peer = 0;  // or kAnySource
  int tag = 0;
  Bytes bytes = 0;
  std::uint64_t sequence = 0;
  std::string name;  // of a collective

  auto fields() { return std::tie(kind, comm, peer, tag, bytes, sequence, name); }
};

// One thread's wait.
struct Wait {
  static constexpr std::size_t kMostItems = 8;

  Record call{};
  std::vector<Address> frames;
  bool any = false;          // it ends with the first of its operations, and not with the last
  bool of_requests = false;  // the program holds their handles, so another thread could cancel a message
  bool finalizing = false;   // the rank will start nothing more, and waits for all to say the same
  std::set<Need> needs;      // with none at all, nothing is known of the wait
  std::vector<Item> items;   // the first few of `pending`
  Count pending = 0;

  void add(Need need, Item item);
  auto fields() { return std::tie(call, frames, any, of_requests, finalizing, needs, items, pending); }
};

struct Comm {
  CommId id = 0;
  std::string name;
  std::uint64_t begun = 0;   // collectives
  std::vector<int> members;  // only if a Need is of any member

  auto fields() { return std::tie(id, name, begun, members); }
};

struct Stall {
  std::vector<Wait> waits;
  // What the rank's unfinished collectives and GPU work need. When one advances, it may release other ranks.
  std::set<Need> background;
  std::vector<Item> unreceived;
  std::vector<Comm> comms;
  bool strict = false;
  bool sessions = false;      // it has had one
  bool could_buffer = false;  // it would let senders go on if it were allowed more memory
  int other_threads = 0;      // that are not waiting in MPI, and may call it
  std::uint64_t calls = 0;    // so far, which shows whether they do

  bool finalizing() const { return waits.size() == 1 && waits.front().finalizing; }
  const Comm* comm(CommId id) const;

  auto fields() {
    return std::tie(waits, background, unreceived, comms, strict, sessions, could_buffer, other_threads,
                    calls);
  }
  std::string encode() const;
  static std::optional<Stall> decode(std::string_view bytes);
};

}  // namespace shoal::diagnosis
