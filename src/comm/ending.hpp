// The two stages of MPI_Finalize in which a rank waits for all others. Neither is a collective on world,
// which would pair up with the MPI_Barrier of a rank that is one collective ahead.
//
// Members of a communicator must all have made the same collective calls. Those of one node compare that as
// they sign off. Between nodes it is compared here, so that MPI_Comm_free sends no message.
#pragma once

#include <array>
#include <cstdint>

#include "coll/team.hpp"
#include "datatype/op_kind.hpp"

namespace shoal {

class Communicator;
class Process;

// A sum over this rank's communicators that span nodes. Those of all ranks add up to 0 if the members of each
// communicator agree.
struct Ledger {
  std::uint64_t balance = 0;
  std::uint64_t doubts = 0;  // communicators that could not be entered

  // Once, when it will see no more calls.
  void enter(const Communicator& comm);
};

class Ending {
 public:
  explicit Ending(Process& process);

  Error compare_worlds();
  Error balance_ledgers();

 private:
  using Pair = std::array<std::uint64_t, 2>;

  // Until all ranks have reached the stage. Reduces `values` if they are on several nodes.
  Error meet(int stage, Pair& values, OpKind op);

  Process& process_;
  Ref<coll::Team> team_;  // null on one node
};

}  // namespace shoal
