// A communicator or intercommunicator. Requests and claimed messages refer to it, so it outlives the
// program's handle while they do. The functions that make one are in constructors.hpp and topology.hpp.
#pragma once

#include <string>

#include "coll/team.hpp"
#include "comm/error_handler.hpp"
#include "comm/group.hpp"
#include "comm/info.hpp"
#include "comm/send_buffer.hpp"

namespace shoal {

class Process;
struct Topology;

// The kinds of message on a communicator, which never match each other.
enum class Traffic : p2p::Context { program, create_group, leaders };

// What one member draws up for a new communicator and passes to the others.
struct Charters {
  coll::Charter team;
  coll::Charter everyone;  // of an intercommunicator only

  static Charters draw_up(p2p::Engine& engine, std::span<const int> members, bool inter);
};

// Who is in a communicator; the arguments of coll::Team.
struct Roster {
  Group::Members members;
  int me = 0;
  int first_group = 0;
  Ref<Object> session;                                       // as in Group
  mutable std::shared_ptr<const coll::Placement> placement;  // its team's, which a duplicate can share

  int size() const { return static_cast<int>(members->size()); }
  bool inter() const { return first_group != 0; }
};

class Communicator final : public Object {
 public:
  // It cannot communicate until establish(), which every member must call once.
  Communicator(Process& process, Roster roster, Ref<ErrorHandler> error_handler);
  ~Communicator() override;
  Error establish(const Charters& charters);
  // Fails while the MPI_Comm_idup that makes it is not complete.
  Error check_established() const { return team_ ? Error() : unestablished(); }

  p2p::Engine& engine;

  int rank() const { return rank_; }
  int size() const { return size_; }
  bool inter() const { return roster.inter(); }
  // The ranks that messages go to and come from: the remote group if there is one, else the only group.
  int peer_count() const { return peer_count_; }
  int job_rank_of(int peer) const { return peers_[peer]; }

  p2p::Envelope envelope(int source, int tag, Traffic traffic = Traffic::program) const {
    return {context_ + static_cast<p2p::Context>(traffic), source, tag};
  }
  coll::Team& team() const { return *team_; }
  // All members as one group, in the order of the roster.
  coll::Team& everyone() const { return inter() ? *everyone_ : *team_; }

  Ref<Group> group() const;
  Result<Ref<Group>> remote_group() const;
  Result<int> remote_size() const;
  Comparison compare(const Communicator& other) const;

  // Only the hints that Shoal knows are kept. `hints` may be null.
  void set_info(const Info* hints);
  Ref<Info> info() const;

  ErrorHandler& error_handler() const { return *error_handler_; }
  Error set_error_handler(ErrorHandler& handler);

  // For a call that goes on afterwards, whatever calls their delete functions have made.
  Error drop_attributes();
  // Fails if a member that has also made its last collective call did not make the same ones.
  Error sign_off() const;
  // The error, if it is one, with this communicator's name.
  Error about(const Error& error) const;

  // MPI_Comm_free and MPI_Comm_disconnect, while the handle is still valid. After a success the caller drops
  // its reference. Waits for no other member, except to empty `send_buffer`.
  Error free();
  bool freed() const { return freed_; }

 private:
  [[gnu::cold]] static Error unestablished();

  // What every message and collective reads comes first.
  p2p::Context context_ = p2p::Context{1} << 62;  // matches no communicator until it is established
  const int* peers_;
  int peer_count_;
  int rank_;
  int size_;
  Ref<coll::Team> team_;

 public:
  const Roster roster;
  Process& process;
  std::string name;
  std::shared_ptr<const Topology> topology;  // null if it has none
  Ref<Object> attributes;
  std::string_view hardware;  // the level that its members share, if a split by hardware made it
  Ref<Object> stream;         // a p2p::Stream, or null
  SendBuffer send_buffer;

 private:
  Hook<Communicator> hook_;  // among the process's, once it is established
  Ref<coll::Team> everyone_;
  Ref<ErrorHandler> error_handler_;
  mutable Ref<Group> group_;
  mutable Ref<Group> remote_group_;
  std::string asserted_kinds_;  // of memory; empty if the program has not said
  unsigned assertions_ = 0;     // a bit for each hint that is "true"
  bool freed_ = false;
};

// A null communicator is MPI_COMM_NULL.
using NewCommunicator = Result<Ref<Communicator>>;

}  // namespace shoal
