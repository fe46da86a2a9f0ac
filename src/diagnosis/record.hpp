// What a rank notes of each MPI call. Writing one is on the path of every call, so a record holds values as
// they come, and whoever reads it does the interpreting.
#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include "base/types.hpp"

namespace shoal::diagnosis {

// False in a build that leaves diagnosis out, to measure what it costs.
inline constexpr bool kEnabled = SHOAL_DIAGNOSIS;

using Address = std::uint64_t;  // in the rank's own process
using CommId = std::uint64_t;   // equal on all members of a communicator, and never reused

// A row of the bindings' table, which Record::function counts in.
struct Function {
  const char* name;
  const char* arguments;  // the names of those that are on record, each between spaces

  bool has(std::string_view argument) const;
};

// The sending or the receiving arguments of a point-to-point call, in the program's ABI.
struct Half {
  const void* buffer;
  std::uint64_t datatype;
  Count count;
  int peer;
  int tag;
};

struct Collective {
  static constexpr std::uint8_t kUnknown = 0xff;

  CommId comm;
  std::uint64_t sequence;
  std::array<Count, 2> counts;  // sent and received
  int root;
  std::uint8_t kind;
  std::uint8_t op;                        // an OpKind
  std::array<std::uint8_t, 2> datatypes;  // each a Builtin
};

struct Record {
  struct Head {
    std::uint16_t function;
    bool collective;  // the call has begun one, and its last is described here
    bool resumed;     // a copy of an earlier record, whose call goes on after others came between
  };

  Address site;  // the return address
  Head head;
  union {
    std::array<Half, 2> halves;  // sending and receiving
    Collective collective;
  };
};

}  // namespace shoal::diagnosis
