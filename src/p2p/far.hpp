// The part of the engine that deals with far peers. It keeps their packets in order and within a window, as a
// ring does for near ones, and hands messages to the same matcher. A send completes only when its transport
// is done with it, so that no message depends on its sender's next call.
#pragma once

#include <map>
#include <unordered_map>

#include "p2p/engine.hpp"
#include "p2p/far_device.hpp"
#include "p2p/far_packet.hpp"

namespace shoal::p2p {

// The state of the traffic with one far peer.
struct Link {
  explicit Link(Peer& peer) : peer(peer) {}

  // Probes do not count: the peer may end before it sees one that follows a goodbye.
  bool unanswered() const { return sent - acknowledged > trailing; }
  bool drained() const { return peer.queued.empty() && !unanswered(); }
  // A peer that has said goodbye may yet receive, in another session.
  bool done() const { return departed && !renewed; }

  Peer& peer;
  net::Transport* transport = nullptr;  // null until this rank first sends
  net::Route route;
  std::uint64_t key = 0;
  bool greeted = false;  // it knows this rank's address, or can look it up

  Serial announced = 0;  // of the latest message
  Position sent = 0;
  Position trailing = 0;      // the end of that, which is only probes
  Position told = 0;          // where the latest part of a message ends
  Position asked = 0;         // a receipt for this much will come
  Position acknowledged = 0;  // the peer has acted on this much
  int parcels = 0;            // that the transport has not finished with
  bool full = false;          // the peer wants no data that it has not asked for
  unsigned burst_began = 0;   // in polls
  int burst = 0;              // messages since then

  Serial heard = 0;  // of the latest message
  Position consumed = 0;
  std::map<Position, std::vector<std::byte>> early;  // packets that overtook others
  Hook<Link> hook;                                   // linked while it is owed a receipt
  bool departed = false;                             // its last packet was a goodbye
  bool renewed = false;                              // that did not acknowledge every message

  unsigned silence = 0;              // probes' turns since it last acknowledged anything
  shm::Nanoseconds overdue_at = 0;   // when what a probe has overtaken counts as lost; 0 if there is none
  unsigned doubts = 0;               // probes' turns in a row at which the peer may have ended unnoticed
  int refusals = 0;                  // probes in a row at which nothing could be sent
  shm::Nanoseconds given_up_at = 0;  // when a broken link counts as lost
  Error broken;
  bool lost = false;
};

// Packed bytes on their way out, or to a GPU. Its memory is used again while it is warm.
class Stage final : public Object {
 public:
  using Stock = std::vector<std::unique_ptr<Stage>>;
  static Ref<Stage> take(Stock& stock, Bytes offset, Bytes length);

  Bytes offset = 0;  // in the message
  Bytes length = 0;
  std::vector<std::byte> bytes;

 private:
  void dispose() override;
  Stock* stock_ = nullptr;
};

// A transfer with a far peer that did not finish at once.
struct Flight {
  Transfer& transfer;
  Link& link;
  const FlightId id;
  Bytes goal = 0;                     // `transfer.moved` is to reach this
  FlightId partner = 0;               // the other side's, once known
  bool bulk = false;                  // how the data up to `goal` travels
  bool last = false;                  // nothing follows `goal`
  int parcels = 0;                    // that use the transfer's buffer
  net::Operation* awaited = nullptr;  // its bulk receive
  std::vector<Transfer*> riders;      // the other sends of a batch
  Ref<Stage> stage;
  FarDevice device;
  Hook<Flight> hook;  // linked while it has something to start
};

class Far final : net::Listener {
 public:
  explicit Far(Engine& engine) : engine_(engine), host_(engine.node.host), tuning_(engine.node.tuning) {}
  Far(const Far&) = delete;
  ~Far();

  // far_links.cpp
  Link& meet(Peer& peer);
  Error join_job();
  Result<std::string> address(bool other_hosts);
  void watch(Link& link);
  void revoke(Context context, const Error& cause);
  Error revoked(Context context) const;
  // Before a thread sleeps, or after many polls in vain. Says whether that has changed anything.
  bool notice_losses();
  net::Sleep prepare_to_sleep();
  // Whether all packets to the job's ranks have been acted on. If not, it arranges to hear when they are.
  bool settle();
  void leave();
  void close();

  // far_packets.cpp
  bool poll();
  void post(Link& link, const FarPacket& packet);
  bool write(Link& link, std::span<const std::byte> queued);

  // far_transfers.cpp
  bool send_now(Peer& to, const Buffer& buffer, const Envelope& envelope);
  bool announce(Link& link, Transfer& send);
  void accept(Link& link, Transfer& receive, const Arrival& offer);
  // Whether data moves that no packet accounts for.
  bool has_bulk() const { return bulk_ > 0; }
  bool at_rest() { return settle() && bulk_ == 0 && flowing_.empty(); }

  // far_batches.cpp
  bool send_batch(Link& link);

 private:
  using Kind = FarPacket::Kind;
  static constexpr std::string_view kReset = "packets were lost when its connection was reset";
  static constexpr int kGrace = 60;  // in long waits

  struct Parcel : net::Operation {
    Link* link;
    Flight* flight;
    FarPacket packet;
    Ref<Stage> stage;
    Bytes bulk;  // its length, if this is no packet
  };

  // far_links.cpp
  Error open(net::Reach reach);
  std::string encode_address() const;
  bool usable(Link& link) { return !link.broken && (link.transport || connect(link)); }
  bool connect(Link& link);
  Error choose_route(Link& link);
  void broken(int peer, std::string_view cause) override;
  void deafened(const Error& cause) override { host_.abort(cause); }
  void probe(Link& link, shm::Nanoseconds now);
  void ask_after(Link& link);
  bool excused(const Link& link) const;
  void lose(Link& link);

  // far_packets.cpp
  bool has_room(Link& link);
  net::Start emit(Link& link, FarPacket& packet, net::Body body, Parcel* parcel);
  bool send(Link& link, const FarPacket& packet, net::Body body = {}, Flight* flight = nullptr);
  bool greet(Link& link);
  Parcel& wrap(Link& link, Flight* flight);
  bool track(Parcel& parcel, net::Start start);
  void ended(net::Operation& operation, Bytes bytes) override;
  void arrived(net::Head head, net::Body body) override;
  void consume(Link& link, const FarPacket& packet, net::Body body);
  bool send_receipt(Link& link);
  [[noreturn]] void reject(const Link& link, std::string_view what) const;

  // far_transfers.cpp
  bool send_at_once(Link& link, const Buffer& buffer, const Envelope& envelope);
  Flight& take_off(Link& link, Transfer& transfer);
  Flight& flight_named(Link& link, FlightId id, bool receives);
  net::Body outgoing(Flight& flight, Bytes length);
  void handle_message(Link& link, const FarPacket& packet, net::Body body);
  void handle_want(Link& link, const FarPacket& packet);
  void handle_data(Link& link, const FarPacket& packet, net::Body body);
  void resume(Flight& flight);
  bool flow(Flight& flight);
  bool give(Flight& send);
  bool fetch(Flight& receive);
  void got_bulk(Flight& receive, Bytes bytes);
  void stop(Flight& flight);
  void land(Flight& flight);

  // far_batches.cpp
  bool held_back(Link& link, Bytes bytes) const;
  void handle_batch(Link& link, const FarPacket& packet, net::Body body);

  Engine& engine_;
  shm::Host& host_;
  const shm::Tuning& tuning_;
  std::uint64_t key_ = 0;  // only those who were given the address know it
  bool open_to_others_ = false;
  bool has_network_ = false;
  Stage::Stock stages_;
  std::vector<std::unique_ptr<Link>> links_;
  std::unordered_map<FlightId, Flight> flights_;
  FlightId last_id_ = 0;
  List<Flight> flowing_;
  List<Link> owed_;
  std::vector<Link*> failing_;  // broken, and not yet lost
  bool any_lost_ = false;
  std::map<std::uint64_t, Error> revoked_;  // by communicator
  shm::Nanoseconds next_probe_ = 0;
  int bulk_ = 0;  // parcels
  unsigned polls_ = 0;
  bool polling_ = false;
  bool parting_ = false;  // its goodbyes have been said
  bool leaving_ = false;
  std::vector<std::unique_ptr<net::Transport>> transports_;  // the preferred first
};

}  // namespace shoal::p2p
