// Orders between far members of one communicator. An origin gathers them in batches, each of which is one
// message and may also take or give back the target's lock; so lock, put and unlock make one round trip. A
// target carries out each origin's batches in order, and never waits to do so. Both sides advance whenever
// their rank does, and the helper thread stands in while the program is outside MPI.
#pragma once

#include <deque>
#include <map>

#include "comm/communicator.hpp"
#include "rma/seat.hpp"

namespace shoal::rma {

class Courier final : p2p::Activity {
 public:
  enum class Hold : std::uint8_t { none, shared, exclusive };
  // What ends a batch. From `remote` on it is complete only when the target has done all before it.
  enum class Ending : std::uint8_t { local, post, complete, fence, remote, unlock };

  // `comm` has no other use for its Traffic::leaders. Arriving orders are carried out on `memory`, which is
  // null for this process's host memory. A message that is malformed, goes beyond `addresses`, or signals to
  // a seat without signals, ends the job.
  static Result<std::unique_ptr<Courier>> make(Communicator& comm, Seat& seat, Memory* memory, Span addresses,
                                               bool has_signals = false);
  // One for which the helper thread does not stand in.
  Courier(Communicator& comm, Seat& seat, Memory* memory, Span addresses, bool has_signals);
  ~Courier() override;

  // The target carries out nothing more until it has the lock. Does nothing if that is held already.
  void lock(int rank, Hold hold);
  // The target's addresses are those of its own process. The origin's and the result's buffers are in use
  // until a later ending is complete. Waits for no peer.
  Error send(int rank, const Operation& operation, Span span, bool guarded);
  // The same, but waits whenever much is under way, so that memory stays bounded.
  Error send_paced(int rank, const Operation& operation, Span span, bool guarded);

  // Each returns what is complete once that ending is, or null if nothing is left to wait for.
  Ref<Request> end(int rank, Ending ending);
  std::vector<Ref<Request>> end_all(Ending ending);  // towards all that have been reached
  // Both wait, and report the first failure that no request has reported.
  Error finish(int rank, Ending ending);
  Error finish_all(Ending ending);
  Error take_failure();

  // Whether fence() serves: it takes one step, but a message between each pair of members, and nobody may
  // reach a member's memory except through its courier. The same on all members.
  bool can_fence() const;
  // Collective. All that any member has sent to this one before is carried out on return, and nothing later
  // is.
  Error fence();

  // Before it is destroyed, once all members have finished.
  void drain();

 private:
  using Parcel = std::vector<std::byte>;

  // A batch is this and then its orders.
  struct alignas(Order) Heading {
    Hold take = Hold::none;
    Hold give = Hold::none;
    Ending ending = Ending::local;
    std::uint8_t guarded = 0;  // not bool, since any value may arrive
    std::uint8_t answered = 0;
  };
  static constexpr Bytes kFullBatch = 128 * kKiB;  // exceeded by its last order at most
  // An answer is what was fetched, this, and the failure's text.
  using Verdict = std::int32_t;  // an ErrorClass
  static constexpr Bytes kLongestText = 240;
  enum Tag : int { kBatch, kAnswer, kPut, kGot };

  struct Batch final : Request {
    struct Fetch {
      Buffer result;
      Ref<const Datatype> layout;  // the program may free the type meanwhile
      Span span;
    };

    void start() override { restart(); }
    void explain(diagnosis::Wait& wait) const override;

    Heading heading;
    Parcel orders;
    Parcel answer;
    std::vector<Fetch> fetches;
    Bytes fetched = 0;
    Bytes load = 0;                              // of the orders and what they fetch
    std::vector<Ref<p2p::Transfer>> transfers;   // once it has left, the answer's is the last
    std::optional<diagnosis::CommId> contested;  // the window, if a lock may hold the batch up
  };

  struct Arrival {
    Parcel batch;
    Ref<p2p::Transfer> transfer;
    Parcel answer;
    bool carried_out = false;
  };

  struct Link {
    explicit Link(int rank) : rank(rank) {}

    const int rank;
    Hook<Link> hook;  // while it has something under way

    // As an origin.
    Ref<Batch> open;
    std::deque<Ref<Batch>> sent;
    Bytes load = 0;        // of those
    Bytes unanswered = 0;  // sent since an answer was last asked for
    Hold held = Hold::none;
    bool locking = false;  // no answer has shown yet that the lock is held
    Error failure;

    // As a target.
    std::deque<Arrival> arrivals;
    std::vector<Ref<p2p::Transfer>> flowing;  // the data of bulk orders
    std::deque<std::pair<Parcel, Ref<p2p::Transfer>>> answers;
    Hold granted = Hold::none;
    bool lost = false;  // a batch of its has failed to arrive
    Count fences = 0;   // that have been served
    Error grievance;    // for the next answer
  };

  bool advance() override;
  int awaited() const override { return shm::kNobody; }
  void explain(diagnosis::Stall& stall) override;

  Link& link(int rank) { return links_.try_emplace(rank, rank).first->second; }
  void mark_busy(Link& link);
  Ref<p2p::Transfer> prepare(const Link& link, const Buffer& buffer, Tag tag, p2p::Mode mode);
  Parcel take_parcel();
  void give_parcel(Parcel& parcel);

  // courier.cpp
  Error await(const Request& batch);
  Batch& open(Link& to);
  Error add(Link& to, const Operation& operation, Span& span, bool guarded);
  void ship(Link& to, bool answered);
  bool retire(Link& to);
  Error deliver(Batch& batch, int target);

  // service.cpp
  void check(bool well_formed, int from) const;
  bool possible(const Heading& heading, const Link& from) const;
  bool collect();
  bool serve(Link& from);
  bool try_take(Latch& latch, Hold hold, int rank);
  void carry_out(Link& from, Arrival& arrival);
  void start_bulk(Link& from, Order& order, bool admitted);
  void conclude(Link& from, const Heading& heading, Parcel& answer);

  Communicator& comm_;
  p2p::Engine& engine_;
  Seat& seat_;
  Memory* const memory_;
  const Span addresses_;
  const bool has_signals_;
  bool helped_ = false;
  std::map<int, Link> links_;  // by rank; made on first use
  List<Link> busy_;
  Count fences_ = 0;  // that this rank has left
  std::vector<Parcel> spare_;
  std::unique_ptr<Order> scratch_ = std::make_unique_for_overwrite<Order>();
};

// Engine::wait_until, but it fails once `comm` has lost a member, who may be the one that is waited for.
template <class Done, class Explain>
Error wait_on(const Communicator& comm, const Done& done, const Explain& explain) {
  const Error& loss = comm.team().revoked();
  bool over = false;
  comm.engine.wait_until([&] { return (over = done()) || loss; }, explain);
  return over ? Error() : loss.copy();
}

// Whether some member is far from this rank, which is then so for all of them.
bool has_far_members(const Communicator& comm);

}  // namespace shoal::rma
