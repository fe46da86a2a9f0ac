// The ranks that run collectives together, and the order in which they do. Each communicator has one team;
// an intercommunicator's holds both of its groups.
#pragma once

#include <coroutine>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "coll/board.hpp"
#include "p2p/engine.hpp"

namespace shoal::coll {

class Operation;
class Placement;
class Task;
struct Call;

// Spreads every bit of `x` over the result.
inline std::uint64_t scramble(std::uint64_t x) {
  x = (x ^ x >> 30) * 0xbf58476d1ce4e5b9;
  x = (x ^ x >> 27) * 0x94d049bb133111eb;
  return x ^ x >> 31;
}

// The first of a communicator's contexts, for use among `peers`. Nothing else in the job has it; if other
// jobs are among them, it is drawn from 2^59 by the job's identity.
p2p::Context fresh_context(p2p::Engine& engine, std::span<const int> peers);

// What the members of a new team must share. One member draws it up and sends it to the others, as bytes;
// every member must then make its Team from it, once.
struct Charter {
  static constexpr int kContexts = p2p::kContextsPerComm;
  static constexpr shm::Offset kOnEachNode = -1;  // the first collective makes the boards

  p2p::Context context = 0;  // this and the next kContexts - 2 are for the communicator's own use
  shm::Offset boards = 0;    // 0 if memory has run out

  static Charter draw_up(p2p::Engine& engine, std::span<const int> members);
  // Of all ranks of the job; every rank knows them. The second is for MPI_Finalize, on several nodes only.
  static Charter world(p2p::Engine& engine);
  static Charter ending() { return {kContexts, kOnEachNode}; }
};

// Members [first, first + size) of a team.
struct Range {
  int first;
  int size;

  int end() const { return first + size; }
  bool contains(int member) const { return member >= first && member < end(); }
};

class Team final : public Object, public p2p::Activity {
 public:
  using Members = std::shared_ptr<const std::vector<int>>;  // each member's peer number

  // For an intercommunicator, `members` lists one group and then the other, in the same order on both sides,
  // and `first_group` is the size of the first. Otherwise it is 0. `known` is as in Placement::of().
  Team(p2p::Engine& engine, const Charter& charter, Members members, int me, int first_group = 0,
       std::shared_ptr<const Placement> known = {});
  // The members of `whole` that are on this node, at its board. It has no queue, and runs steps of the
  // other's collectives; see far_device.cpp.
  explicit Team(Team* whole);
  ~Team() override;

  p2p::Engine& engine;
  const Members members;
  const int size;
  const int me;
  const int first_group;
  const Range local;           // this rank's group
  const Range remote;          // those that its blocks go to and come from: the other group, if there are two
  const p2p::Context context;  // of the collectives' own messages
  const std::shared_ptr<const Placement> placement;  // null if all members are on one node
  Board& board;
  Ref<Object> device;  // whatever GPU collectives keep between calls
  Team* const whole = nullptr;
  bool node_folded = false;  // this member's input is already that of its whole node

  bool inter() const { return first_group != 0; }
  int rank_of(int member) const { return (*members)[member]; }

  // The number of the running collective, from 1; equal on all members.
  std::uint64_t sequence() const { return sequence_; }
  // A digest of the kinds and roots of the collectives so far in which a member may only send, and so would
  // never notice that it disagreed with the others; equal on all members.
  std::uint32_t history() const { return history_; }
  // Whether the running collective is a blocking call, which may spin before it suspends.
  bool blocking() const { return blocking_; }

  // Runs the operation after those before it. It is begun at once if there are none, and if it then ends
  // too, the result is true and `outcome` is set.
  bool enqueue(Operation& operation, Error& outcome);
  // For a team that is part of another.
  void begin_step(std::uint64_t number) {
    sequence_ = number;
    blocking_ = whole->blocking_;
  }
  // Whether it is on one node and not under `--strict`.
  bool plain;

  // A team of the same members, which is revoked with this one.
  Ref<Team> split_off(const Charter& charter);
  // For a team that spans nodes and has lost a member: fails what its collectives wait for, and later ones.
  void revoke(const Error& cause);
  const Error& revoked() const { return revoked_; }

  // For diagnosis; see explain.cpp.
  diagnosis::CommId id() const { return p2p::comm_of(context); }
  std::uint64_t next_number() const { return (queue_.empty() ? sequence_ : last_number_) + 1; }
  const Call* running_call() const;  // null if there is none
  void explain(diagnosis::Wait& into, const Operation& operation) const;
  bool silent = false;  // what its collectives wait for is no part of a deadlock
  // The number and the history of the calls so far. Empty while that is open, or once members may differ in
  // it.
  std::optional<std::uint64_t> ending() const;
  // Fails if another member's ending() is not this one's.
  Error check_ending(std::uint64_t other);
  // For a member that will make no more calls. Fails if one on its node that said so before had made others.
  Error sign_off();

  // What the running coroutine is suspended on; see task.hpp.
  struct Wait {
    std::coroutine_handle<> coroutine;
    bool (*ready)(void*) = nullptr;
    void* condition = nullptr;
    int awaited = shm::kNobody;
  } wait;
  const Operation* unrecorded = nullptr;  // see record.hpp

 private:
  Task begin(const Operation& operation);
  Error outcome_of(Task& task);
  bool advance() override;
  int awaited() const override { return wait.awaited; }
  void explain(diagnosis::Stall& stall) override;
  diagnosis::Need need() const;
  [[gnu::cold]] void note_failure(const Error& error);

  List<Operation> queue_;
  std::uint64_t sequence_ = 0;
  std::uint64_t last_number_ = 0;
  std::uint32_t history_ = 0;
  bool blocking_ = false;
  bool running_ = false;  // guards against a user operation that calls back into MPI
  bool disputed_ = false;
  Error revoked_;
  List<Team> offshoots_;
  Ref<Team> origin_;
  Hook<Team> among_offshoots_;
};

}  // namespace shoal::coll
