// What binds a process to other jobs: the communicators that hold any of their processes. Every member leaves
// such a communicator through one barrier, which MPI_Comm_free only begins, and MPI_Comm_disconnect and
// MPI_Finalize wait for. So any of the three meets any other, and no process exits while another needs it.
//
// Each member also watches a process of every other job in it. When that is lost, the communicator is
// revoked.
#pragma once

#include <map>
#include <vector>

#include "coll/team.hpp"
#include "p2p/request.hpp"

namespace shoal {

class Communicator;

class Connections {
 public:
  explicit Connections(p2p::Engine& engine);

  // A communicator is established, freed by the program, and destroyed. Those of one job are ignored.
  void add(Communicator& comm);
  void leave(const Communicator& comm);
  void forget(const Communicator& comm);

  // An active request that the program has freed, and so cannot wait for itself.
  void adopt(Request& request);

  // Follows Communicator::free(), for any communicator. Waits for its freed requests, and for all members.
  Error disconnect(const Communicator& comm);
  // Leaves the communicators of the world model, or all, and waits for their members.
  Error finalize(bool of_sessions_too);

  // Adds the teams of those barriers, so that a wait on one is seen to involve another job.
  void testify(diagnosis::Stall& stall) const;

 private:
  struct Bond {
    Ref<coll::Team> team;
    Communicator* comm;  // null once it is destroyed
    bool of_session;
    Ref<Request> farewell;  // null until this process leaves
  };

  void lose(int peer, const Error& cause);
  void tidy();
  Error see_off(const Ref<Request>& farewell);

  p2p::Engine& engine_;
  std::map<const coll::Team*, Bond> bonds_;
  std::vector<Ref<Request>> orphans_;
};

}  // namespace shoal
