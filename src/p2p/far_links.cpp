// How links to far peers begin and end: addresses, the choice of a transport, losses, and taking leave.
#include <algorithm>
#include <bit>

#include "base/settings.hpp"
#include "job/protocol.hpp"
#include "p2p/far.hpp"

namespace shoal::p2p {
namespace {

// An address is a series of counted fields: this, the key, and each transport's name and address.
constexpr std::string_view kProtocol = "shoal 1";

// In long waits.
constexpr int kProbeInterval = 20;
constexpr int kFarewell = 20;  // the most that is spent on peers that need not answer any more

void add_field(std::string& address, std::string_view field) {
  const auto length = static_cast<std::uint32_t>(field.size());
  address.append(job::bytes_of(length)).append(field);
}

std::string_view take_field(std::string_view& address) {
  std::uint32_t length = 0;
  address.remove_prefix(address.copy(reinterpret_cast<char*>(&length), sizeof length));
  const std::string_view field = address.substr(0, length);
  address.remove_prefix(field.size());
  return field;
}

}  // namespace

Far::~Far() {
  close();
  for (auto& [id, flight] : flights_) {
    for (Transfer* rider : flight.riders) rider->release();
    flight.transfer.release();
  }
}

void Far::close() {
  host_.unwatch();
  transports_.clear();
  for (const auto& link : links_) {
    link->broken = fail(ErrorClass::other, "the process is exiting, and has closed its connections");
    link->transport = nullptr;
    link->lost = any_lost_ = true;
  }
  failing_.clear();
}

Link& Far::meet(Peer& peer) { return *links_.emplace_back(std::make_unique<Link>(peer)); }

Error Far::open(net::Reach reach) {
  if (transports_.empty()) {
    SHOAL_LET(drawn, job::Identity::draw());
    key_ = drawn.id;
  }
  SHOAL_LET(transport, host_.open_transport(reach, *this));
  const bool network = reach == net::Reach::network;
  if (auto& name = engine_.witness.journal.page().protocols.network; network)
    transport->name.copy(name.data(), name.size());
  transports_.insert(network ? transports_.end() : transports_.begin(), std::move(transport));
  (network ? has_network_ : open_to_others_) = true;
  engine_.wake_threads();  // those asleep do not watch it yet
  return {};
}

std::string Far::encode_address() const {
  std::string address;
  add_field(address, kProtocol);
  add_field(address, job::bytes_of(key_));
  for (const auto& transport : transports_) {
    add_field(address, transport->name);
    add_field(address, transport->address);
  }
  return address;
}

Error Far::join_job() {
  SHOAL_TRY(open(net::Reach::network));
  return host_.publish(encode_address());
}

Result<std::string> Far::address(bool other_hosts) {
  if (other_hosts && !has_network_) SHOAL_TRY(open(net::Reach::network));
  if (!open_to_others_) SHOAL_TRY(open(net::Reach::machine));
  return encode_address();
}

Error Far::choose_route(Link& link) {
  const int peer = link.peer.rank;
  const bool foreign = engine_.directory.foreign(peer);
  if (foreign) SHOAL_TRY(address(false).take_error());
  SHOAL_LET(whole,
            foreign ? Result<std::string>(engine_.directory.address_of(peer)) : host_.address_of(peer));
  std::string_view fields = whole;
  if (take_field(fields) != kProtocol) return fail(ErrorClass::other, "it runs another version of Shoal");
  take_field(fields).copy(reinterpret_cast<char*>(&link.key), sizeof link.key);

  std::string_view name;
  while (!fields.empty()) {
    name = take_field(fields);
    const std::string_view place = take_field(fields);
    for (const auto& transport : transports_) {
      if (transport->name != name || !transport->reaches(place)) continue;
      SHOAL_LET(route, transport->connect(peer, place));
      link.route = route;
      link.transport = transport.get();
      return {};
    }
  }
  return fail(
      ErrorClass::other,
      "it is on another host, and uses the transport '{}' where this rank uses '{}'. Give both the same "
      "network library, with --net or {}",
      name, transports_.empty() ? "" : transports_.back()->name, settings::kNet.name);
}

bool Far::connect(Link& link) {
  const Error error = choose_route(link);
  if (error) broken(link.peer.rank, error.message());
  return !error;
}

void Far::broken(int peer, std::string_view cause) {
  Link& link = *engine_.peer(peer).link;
  if (link.broken) return;
  link.broken = fail(ErrorClass::proc_aborted, "cannot reach {}: {}", engine_.directory.describe(peer),
                     link.departed ? "it has finalized" : cause);
  // A rank of the job that has died is reported by the launcher, which knows why it did.
  const bool certain = link.departed || !link.transport || engine_.directory.foreign(peer);
  link.given_up_at = certain ? 0 : host_.now() + kGrace * tuning_.long_wait;
  failing_.push_back(&link);
  engine_.wake_threads();
}

// What it had queued fails as the queue is flushed.
void Far::lose(Link& link) {
  // Sends that have completed may be lost with it. No call could say so, and the job would seem deadlocked.
  const bool may_have_ended = link.departed || parting_ || !link.peer.recalls.empty();
  if (!may_have_ended && !engine_.directory.foreign(link.peer.rank) && link.unanswered())
    host_.abort(link.broken);
  link.lost = any_lost_ = true;
  std::vector<Flight*> doomed;
  for (auto& [id, flight] : flights_)
    if (&flight.link == &link) doomed.push_back(&flight);
  for (Flight* flight : doomed) {
    flight->transfer.error = link.broken.copy();
    if (flight->awaited) link.transport->abandon(*flight->awaited);
    stop(*flight);
  }
  if (!link.departed && engine_.on_loss) engine_.on_loss(link.peer.rank, link.broken);
  engine_.wake_threads();
}

void Far::watch(Link& link) {
  if (!link.transport) post(link, {Kind::ask});
}

// Some transports report neither a peer's end nor a reset. After an end they refuse to send, which has no
// other cause where a connection has worked and little is under way. That matters where no launcher will
// tell: of another job's end, or a clean one. After a reset they connect again, and the peer finds a gap
// before the probe.
void Far::probe(Link& link, shm::Nanoseconds now) {
  constexpr int kMostRefusals = 10;
  constexpr Position kLittle = 64 * kKiB;
  if (link.overdue_at != 0 && now >= link.overdue_at) return broken(link.peer.rank, kReset);
  if (!link.transport || link.transport->reports_ends || link.parcels > 0) return;
  const bool awaited = !link.peer.recalls.empty();
  const bool watched = awaited || engine_.directory.foreign(link.peer.rank);
  // Ever more rarely, since the peer may be computing for hours.
  const bool due = link.unanswered() && std::has_single_bit(++link.silence);
  if (link.broken || (link.departed && !awaited && link.peer.queued.empty()) || !(watched || due)) return;
  if (send(link, {Kind::ask, FarPacket::kProbe})) return;
  link.silence = 0;
  if (watched && (link.acknowledged != 0 || link.departed) && link.sent - link.acknowledged < kLittle &&
      ++link.refusals == kMostRefusals)
    broken(link.peer.rank, "it no longer accepts connections");
}

// A peer's last packets can be lost as it closes its connections, and one that was never reached sends none.
// Only the launcher can tell such a rank from one that is computing. It is asked ever more rarely.
void Far::ask_after(Link& link) {
  const bool doubtful =
      (parting_ || link.departed || link.acknowledged == 0) && !excused(link) && !link.drained();
  link.doubts = doubtful && !link.broken ? link.doubts + 1 : 0;
  if (link.doubts < 2 || !std::has_single_bit(link.doubts) || !host_.has_ended(link.peer.rank)) return;
  broken(link.peer.rank, "it has ended");
  if (parting_) link.given_up_at = 0;  // no error will follow that could hide the launcher's report
}

void Far::revoke(Context context, const Error& cause) {
  revoked_.emplace(comm_of(context), cause.copy());
  engine_.wake_threads();
}

Error Far::revoked(Context context) const {
  const auto found = revoked_.find(comm_of(context));
  return found == revoked_.end() ? Error() : found->second.copy();
}

// This follows a poll that found nothing, so whatever a lost peer sent has been seen.
bool Far::notice_losses() {
  const shm::Nanoseconds now = host_.now();
  const auto due =
      std::find_if(failing_.begin(), failing_.end(), [&](Link* link) { return now >= link->given_up_at; });
  if (due != failing_.end()) {
    Link& link = **due;
    failing_.erase(due);
    lose(link);
    return true;
  }

  if (now >= next_probe_) {
    next_probe_ = now + kProbeInterval * tuning_.long_wait;
    for (const auto& link : links_) {
      probe(*link, now);
      ask_after(*link);
    }
  }
  if (!any_lost_ && revoked_.empty()) return false;
  Error cause;
  Transfer* forsaken = engine_.posted_.find_if([&](const Transfer& receive) {
    const Link* link = receive.peer >= 0 ? engine_.peer(receive.peer).link : nullptr;
    cause = link && link->lost ? link->broken.copy() : revoked(receive.envelope.context);
    return static_cast<bool>(cause);
  });
  if (!forsaken) return false;
  engine_.posted_.remove(*forsaken);
  forsaken->error = std::move(cause);
  engine_.finish(*forsaken);
  return true;
}

net::Sleep Far::prepare_to_sleep() {
  if (notice_losses()) return net::Sleep::not_yet;
  net::Sleep sleep = leaving_ ? net::Sleep::lightly : net::Sleep::deeply;
  for (Flight& flight : flowing_)
    if (flight.transfer.on_device) sleep = net::Sleep::lightly;
  for (const auto& transport : transports_) {
    sleep = std::max(sleep, transport->prepare_to_sleep());
    if (sleep == net::Sleep::not_yet) break;
    if (transport->descriptor < 0) continue;
    if (const Error error = host_.watch(transport->descriptor, engine_.node.bell(host_.rank).word))
      host_.abort(error);
  }
  return sleep;
}

// From acknowledging what it was sent.
bool Far::excused(const Link& link) const {
  return link.lost || link.done() || engine_.directory.foreign(link.peer.rank);
}

bool Far::settle() {
  bool settled = true;
  for (const auto& link : links_) {
    if (excused(*link)) continue;
    if (link->peer.queued.empty() && link->asked != link->sent) post(*link, {Kind::ask});
    settled &= link->drained();
  }
  return settled;
}

// A rank may end once each of its job's ranks has acknowledged its goodbye, or has said its own.
void Far::leave() {
  for (const auto& link : links_)
    if (!link->done() && (link->transport || link->consumed != 0)) post(*link, {Kind::goodbye});
  parting_ = true;
  engine_.wait_until([&] { return settle(); });

  const auto flushed = [](const auto& link) {
    return link->broken || (link->peer.queued.empty() && link->parcels == 0 && !link->hook.linked());
  };
  const shm::Nanoseconds deadline = host_.now() + kFarewell * tuning_.long_wait;
  leaving_ = true;
  engine_.wait_until(
      [&] { return std::all_of(links_.begin(), links_.end(), flushed) || host_.now() > deadline; });
  parting_ = leaving_ = false;
}

}  // namespace shoal::p2p
