// One rank's messages, and the one routine in which it waits. Peers are named by their numbers in the
// directory; the layers above translate from communicators. Everything here runs under `lock`.
#pragma once

#include <cstring>
#include <memory>
#include <vector>

#include "base/lock.hpp"
#include "base/pool.hpp"
#include "p2p/activity.hpp"
#include "p2p/copy.hpp"
#include "p2p/device.hpp"
#include "p2p/directory.hpp"
#include "p2p/helper.hpp"
#include "p2p/inspector.hpp"
#include "p2p/peer.hpp"
#include "p2p/transfer.hpp"
#include "p2p/witness.hpp"

namespace shoal::p2p {

class Far;
class Meter;

class Engine {
 public:
  explicit Engine(shm::Host& host) : Engine(host, shm::Tuning::for_host(host)) {}
  Engine(shm::Host& host, const shm::Tuning& tuning);
  Engine(const Engine&) = delete;
  ~Engine();

  Lock lock;
  Pool pool;
  shm::Node node;
  shm::Chunks chunks{node};
  Witness witness{*this, node};
  Device device{*this};
  Helper helper{*this};
  Inspector* inspector = nullptr;
  Meter* meter = nullptr;
  Directory directory{node.host};

  bool near(int peer) const { return directory.near(peer); }
  NodeKey node_of(int peer) const { return directory.node_of(peer); }
  Name name_of(int peer) const { return directory.name_of(peer); }
  // What a process of another job needs to reach this one. From here on such a process may send to it, and
  // gets its peer number with its first message. An address is for one machine only, unless the job spans
  // nodes or `other_hosts` has been asked for.
  Result<std::string> address(bool other_hosts = false);
  // Gives a process its peer number, if it has none. Opens no connection.
  int introduce(const Name& name, NodeKey node_key, std::string_view address);
  // Connects to a far peer now, so that its end is noticed. Transfers that name a lost peer fail.
  void watch(int peer);
  // Told of a far peer that has been lost without having finalized.
  std::function<void(int peer, const Error& cause)> on_loss;
  // Has receives in the contexts of a communicator fail with `cause`, now and later, if no message matches.
  void revoke(Context context, const Error& cause);
  Error revoked(Context context) const;

  bool strict() const { return diagnosis::kEnabled && inspector; }

  // Blocking calls. A receive's `peer` is the rank in the job of the pattern's source, or kAnySource.
  Error send(const Buffer& buffer, int peer, const Envelope& envelope, Mode mode) {
    if (mode == Mode::standard && send_now(buffer, peer, envelope)) return {};
    return run(buffer, peer, envelope, mode, nullptr);
  }
  Error receive(const Buffer& buffer, int peer, const Envelope& pattern, Status& status,
                bool crossing = false) {
    tend();
    if (receive_now(buffer, peer, pattern, status, true, crossing)) return {};
    return run(buffer, peer, pattern, Mode::receive, &status);
  }

  // Completes a standard send, or a receive, without a request if that is possible; otherwise does nothing.
  // The send returns its peer or null. With `linger` the receive may spin for a moment. It is `crossing` if
  // this rank has sent at the same time as the peer.
  const Peer* send_now(const Buffer& buffer, int peer, const Envelope& envelope);
  bool receive_now(const Buffer& buffer, int peer, const Envelope& pattern, Status& status, bool linger,
                   bool crossing = true);

  // A send or receive that has not been started.
  Ref<Transfer> prepare(const Buffer& buffer, int peer, const Envelope& envelope, Mode mode) {
    return pool.make<Transfer>(*this, buffer, peer, envelope, mode);
  }

  // Asks a peer to withdraw a message that has left. `request`, even if it was complete, is not until the
  // answer has set `status.cancelled`.
  void recall(Request& request, int peer, Serial serial);
  // How often that has been done.
  Count recalls() const { return recalls_; }

  // The message that a receive with this pattern would get, or null. Does not poll.
  Message* probe(const Envelope& pattern) { return unexpected_.find(pattern); }
  // Hides a probed message from other receives. It is then received by starting what prepare() returns.
  Ref<Message> claim(Message& message);
  Ref<Transfer> prepare(const Buffer& buffer, Ref<Message> claimed);

  // Keeps everything moving until `done()`, which runs under the lock, is true: spins, yields, then sleeps.
  // `explain` is as in Waiter. A wait that is not explained is never taken for a deadlock.
  template <class Done, class Explain>
  void wait_until(Done&& done, const Explain& explain) {
    tend();
    if (done()) return;
    Waiter waiter(witness, explain);
    Rest rest;
    do {
      if (poll()) {
        rest = {};
        waiter.moved();
        if (device.turns.wanted()) [[unlikely]]
          device.await_turn();
      } else {
        if (diagnosis::kEnabled && rest.nap > 0 && waiter.looked_in_vain(rest.since)) continue;
        idle(rest, waiter);
      }
    } while (!done());
  }
  template <class Done>
  void wait_until(Done&& done) {
    wait_until(done, [](diagnosis::Wait& /*wait*/) {});
  }
  void wait_for(const Request& request) {
    wait_until([&] { return request.complete; }, [&](diagnosis::Wait& wait) { request.explain(wait); });
  }

  // For a call that may finish at once. A rank that never has to wait must still advance its other work.
  void tend() {
    if (has_work()) poll();
  }

  // The two halves of shutting down: until every send has been announced, and then, once that is true of all
  // ranks, until every receive that can be matched has its data. The program may have freed their requests.
  void finish_announcing();
  void finish_receiving();
  // Returns once the process may end without a far peer missing anything. It may go on instead.
  void leave();
  // After that, as the process ends. Its peers are out of reach for good.
  void close_network();

  // One look on behalf of a call that must not block. A program that polls in vain gives way to other ranks.
  template <class Done>
  bool test(Done&& done) {
    for (int pass = 0; pass < kTestPasses; ++pass) {
      if (done()) return true;
      if (!poll()) break;
    }
    if (done()) return true;
    polled_in_vain();
    return false;
  }

  // How often that has happened. It wraps.
  unsigned vain_tests() const { return vain_tests_; }

  // Waits a moment for `ready()` alone, unless something else needs this rank. The lock stays held.
  template <class Ready>
  bool linger(Ready&& ready) {
    if (has_work()) return ready();
    for (int spins = node.tuning.spins; spins > 0; --spins) {
      if (ready()) return true;
      relax();
    }
    for (int turns = node.tuning.crowded && !lock.diverted() ? kLingeringTurns : 0, spun = 0; turns > 0;) {
      if (!keeps_cpu(spun)) {
        node.host.yield();
        --turns;
      }
      if (ready()) return true;
    }
    return ready();
  }

  static void relax() {
#if defined(__x86_64__)
    __builtin_ia32_pause();
#endif
  }

  // For the condition of a wait for all of `ranks`, which wait for each other too: whether `arrived(i)` holds
  // for those that share this rank's CPU. A yield would then help none of them, so the wait spins first.
  template <class Arrived>
  bool mates_arrived(std::span<const int> ranks, Arrived arrived) {
    bool any = false;
    for (int i = 0; i < std::ssize(ranks); ++i) {
      if (!node.is_mate(ranks[i])) continue;
      if (!arrived(i)) return false;
      any = true;
    }
    mates_wait_ = any;
    return true;
  }

  // Where ranks share CPUs: lingers until each of the near `ranks` has sent something. Their lines are
  // fetched together, and not one by one as their messages are received.
  void linger_for_all(std::span<const int> ranks);

  // Has the activity advanced by every wait, until it unlinks its hook.
  void activate(Activity& activity);
  // Marks any request complete, and wakes the threads that may be waiting for it.
  void complete(Request& request) {
    request.complete = true;
    wake_threads();
  }
  void wake_threads() {
    if (lock.enabled()) [[unlikely]]
      node.wake(node.rank);
  }

  // What is under way at this moment. Takes time linear in the queues.
  struct Census {
    Count posted = 0;      // receives that no message has matched
    Count moving = 0;      // all other transfers, and packets that wait for room
    Count unexpected = 0;  // messages that no receive has matched
    Bytes held = 0;
    Bytes lent = 0;
  };
  Census census();

  // A chunk for `bytes`, which a near peer will keep once it has read it, or 0; see pipe.cpp.
  shm::Offset take_shuttle(int rank, Bytes bytes) {
    if (bytes > node.tuning.shuttle_bytes) return 0;
    Peer& to = peer(rank);
    return to.shuttles_held > 0 ? to.shuttles[--to.shuttles_held] : make_shuttle(to, bytes);
  }
  void keep_shuttle(int rank, shm::Offset chunk) {
    Peer& from = peer(rank);
    from.shuttles[from.shuttles_held++] = chunk;
  }

  // For the device layer.
  void post(int peer, Packet kind, std::span<const std::byte> body);  // in order; queued if the ring is full
  void clear(Transfer& receive);                                      // asks the sender for a pipe
  void finish(Transfer& transfer);                                    // may destroy it

 private:
  friend class Far;
  friend class Transfer;
  friend class Message;
  friend class Witness;

  // How long a wait has been in vain.
  struct Rest {
    int polls = 0;
    int spun = 0;  // see keeps_cpu()
    shm::Nanoseconds since = 0;
    shm::Nanoseconds nap = 0;
    std::uint32_t armed = 0;  // the bell's value, once this thread has said that it will sleep
  };
  static constexpr int kTestPasses = 4;
  static constexpr int kLingeringTurns = 3;
  static constexpr int kSpinsPerSwitch = 64;
  static constexpr int kPooledShare = 64;  // a backlog above this fraction of the budget is not recycled

  // Spins once, if mates_arrived() has just said so and the wait has not yet spun as long as a switch takes.
  bool keeps_cpu(int& spun) {
    if (!std::exchange(mates_wait_, false) || ++spun > kSpinsPerSwitch) return false;
    relax();
    return true;
  }

  bool has_work() const { return in_flight_ > 0 || !activities_.empty(); }
  Peer& peer(int rank) { return peers_[rank] ? *peers_[rank] : meet(rank); }
  Peer& meet(int rank);
  Far& far();
  Error run(const Buffer& buffer, int peer, const Envelope& envelope, Mode mode, Status* status);

  // progress.cpp
  bool poll();
  bool advance_activities();
  void open_new_rings();
  bool read_ring(Peer& from);
  std::span<const std::byte> eager_data(const shm::Slot& slot) const;
  void after_long_eager(Peer& from, const shm::Slot& slot);
  Arrival arrival_in(const shm::Slot& slot, int peer) const;
  void handle_reply(Peer& from, Packet kind, const Reply& reply);

  // wait.cpp
  void idle(Rest& rest, const Waiter& waiter);
  void pass_time(Rest& rest);
  void sleep(Rest& rest);
  void polled_in_vain();

  // send.cpp
  shm::Slot* claim_slot(Peer& to, Bytes body);
  bool write_eager(Peer& to, const Buffer& buffer, const Envelope& envelope);
  bool write_packet(Peer& to, Packet kind, std::span<const std::byte> body);
  void post(int peer, Packet kind, const Reply& reply) {
    post(peer, kind, std::as_bytes(std::span(&reply, 1)));
  }
  void start_send(Transfer& send);
  bool announce(Peer& to, Transfer& send);
  void mark_busy(Peer& to);
  bool flush(Peer& to);
  void cancel_send(Transfer& send);

  // recall.cpp
  bool withdraw_message(Peer& from, Serial serial);
  void end_recall(Peer& from, bool withdrawn);
  void answer_for(Peer& ended);
  bool has_ended(Peer& other);

  // pipe.cpp
  shm::Offset make_shuttle(Peer& to, Bytes bytes);
  bool write_shuttled(Peer& to, const Buffer& buffer, const Envelope& envelope);
  Bytes pipe_allowance(Peer& to, Bytes bytes, bool matched);
  PipeHandle lend_pipe(Peer& to, Bytes bytes, bool matched);
  PipeHandle open_pipe(Peer& to, Transfer& send, bool matched);
  void reclaim(Peer& to, bool all);
  void attach_pipe(Transfer& receive, const PipeHandle& handle);
  void begin_flow(Transfer& transfer);
  bool flow(Transfer& transfer);
  Bytes piece_for(const Transfer& transfer) const;
  void fill_piece(Transfer& send, Bytes length);

  // receive.cpp
  void start_receive(Transfer& receive);
  void take(Transfer& receive, Message& message);
  void pass_on(Transfer& absorber);
  void deliver(Transfer& receive, const Arrival& arrival);
  void store(Transfer& receive, Bytes offset, const std::byte* from, Bytes length);
  void park(Peer& from, const Arrival& arrival, Serial serial);
  void absorb(Message& message);
  bool absorb_all();
  void hold_more();
  void count_held(Bytes change);
  void* take_held(std::size_t bytes);
  void give_held(void* block, std::size_t bytes);

  std::vector<std::unique_ptr<Peer>> peers_;  // by rank; made on first use
  std::vector<Peer*> senders_;                // those that have opened a ring to this rank
  List<Peer> busy_;                           // those with packets, cleared sends or recalls waiting
  Queue<Transfer, Holds::patterns> posted_;
  Queue<Message, Holds::messages> unexpected_;
  List<Message> absorbable_;
  List<Transfer> flowing_;
  List<Activity> activities_;
  Count in_flight_ = 0;  // started transfers, queued packets and recalls
  Count arriving_ = 0;   // receives that are matched and not finished
  Bytes lent_ = 0;       // in pipes, to all peers
  int shuttles_made_ = 0;
  Bytes held_ = 0;  // in unexpected messages
  Bytes held_budget_ = node.tuning.held_budget;
  bool full_ = false;  // senders have been told to keep their data
  bool mates_wait_ = false;
  unsigned vain_tests_ = 0;
  Count recalls_ = 0;
  shm::Nanoseconds shy_until_ = 0;  // until then, waits go from spinning straight to sleep
  std::unique_ptr<Far> far_;        // made on first use
};

inline shm::Slot* Engine::claim_slot(Peer& to, Bytes body) {
  if (shm::Slot* slot = to.out.claim(body)) [[likely]]
    return slot;
  if (to.out.is_open() || to.link) return nullptr;
  to.out.open(node, to.rank);
  return to.out.claim(body);
}

inline bool Engine::write_eager(Peer& to, const Buffer& buffer, const Envelope& envelope) {
  if (buffer.bytes > kShortMessage && write_shuttled(to, buffer, envelope)) return true;
  if (buffer.bytes > node.tuning.eager_bytes) return false;
  const Bytes body = Bytes{sizeof envelope} + buffer.bytes;
  shm::Slot* slot = claim_slot(to, body);
  if (!slot) return false;
  copy_in(buffer, 0, slot->body() + sizeof envelope, buffer.bytes);
  std::memcpy(slot->body(), &envelope, sizeof envelope);
  to.out.publish(slot, static_cast<std::uint16_t>(Packet::eager), body);
  node.wake(to.rank);
  return true;
}

inline std::span<const std::byte> Engine::eager_data(const shm::Slot& slot) const {
  if (slot.kind == static_cast<std::uint16_t>(Packet::eager)) [[likely]]
    return {slot.body() + sizeof(Envelope), slot.bytes - sizeof(Envelope)};
  Shuttled body;
  std::memcpy(&body, slot.body(), sizeof body);
  return {node.at(body.chunk), static_cast<std::size_t>(body.bytes)};
}

inline const Peer* Engine::send_now(const Buffer& buffer, int rank, const Envelope& envelope) {
  if (buffer.bytes > 2 * node.tuning.eager_bytes || device.holds(buffer)) return nullptr;
  Peer& to = peer(rank);
  return to.queued.empty() && !to.out.receiver_full() && write_eager(to, buffer, envelope) ? &to : nullptr;
}

inline bool Engine::receive_now(const Buffer& buffer, int rank, const Envelope& pattern, Status& status,
                                bool may_linger, bool crossing) {
  if (rank < 0 || (in_flight_ > 0 && !posted_.empty()) ||
      (!unexpected_.empty() && unexpected_.find(pattern)) || device.holds(buffer))
    return false;
  Peer& from = peer(rank);
  shm::RingReader& ring = from.in;
  const shm::Slot* slot = ring.peek();
  if (!slot && !(may_linger && ring.is_open() && linger([&] { return (slot = ring.peek()) != nullptr; })))
    return false;
  // The next packet's line can travel meanwhile, unless the peer is already polling it and takes it back.
  if (crossing) from.out.expect_packet();
  if (slot->kind > static_cast<std::uint16_t>(Packet::shuttled)) return false;
  Envelope envelope;
  std::memcpy(&envelope, slot->body(), sizeof envelope);
  const std::span data = eager_data(*slot);
  if (!matches(pattern, envelope) || std::ssize(data) > buffer.bytes) return false;
  buffer.unpack(0, data.data(), std::ssize(data));
  if (std::ssize(data) > kShortMessage) [[unlikely]]
    after_long_eager(from, *slot);
  ring.pop();
  status = {envelope.source, envelope.tag, std::ssize(data)};
  return true;
}

}  // namespace shoal::p2p
