// A job as it stood at one moment, with the means to put its call records into words.
#pragma once

#include <functional>

#include "datatype/builtins.hpp"
#include "diagnosis/observer.hpp"

namespace shoal::diagnosis {

struct Frame {
  std::string function;   // empty if unknown
  std::string place;      // "halo.c:88"; empty without debug information
  std::string module;     // the name of its file
  bool plumbing = false;  // part of an MPI library or of a language's bindings
  Address offset = 0;     // in its module
};

// The frames at an address in a rank, the innermost first: several where calls were inlined.
using Symbolizer = std::function<std::vector<Frame>(const Snapshot& rank, Address address)>;

// How a call's peers are written.
enum class Peers { absolute, relative };

class Scene {
 public:
  Scene(std::vector<Snapshot> ranks, std::span<const Function> functions, Symbolizer symbolizer);

  const std::vector<Snapshot> ranks;
  int size() const { return static_cast<int>(ranks.size()); }

  const Function& function(const Record& call) const;
  // "source=1, tag=7"
  std::string arguments(int rank, const Record& call, Peers peers = Peers::absolute) const;
  // "MPI_Recv(source=1, tag=7)", or "MPI_Barrier (collective 212)"
  std::string describe(int rank, const Record& call, Peers peers = Peers::absolute) const;
  // Where the program made the call. With the `stack` of that moment, wrappers are looked through.
  std::string locate(int rank, const Record& call, std::span<const Address> stack = {}) const;
  std::vector<Frame> frames(int rank, std::span<const Address> stack) const;

  // The ranks of which a wait needs something, as far as is known. Empty if any rank will do.
  std::vector<int> awaited(int rank, const Wait& wait) const;

 private:
  std::string value(int rank, const Record& call, std::string_view argument, Peers peers) const;
  std::string datatype(std::uint8_t builtin) const;

  std::span<const Function> functions_;
  Symbolizer symbolizer_;
  Builtins builtins_;
};

// "halo.c:88", or "exchange in libhalo.so" without debug information.
std::string place_of(const Frame& frame);

}  // namespace shoal::diagnosis
