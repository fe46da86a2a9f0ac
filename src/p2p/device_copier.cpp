#include "p2p/device_copier.hpp"

#include <algorithm>

#include "p2p/engine.hpp"

namespace shoal::p2p {
namespace {

// So many sends can be received while their rank is outside MPI. Those that follow in a burst are cheaper to
// start, and become ready together when the rank next waits or tests.
constexpr int kPromptSends = 8;

// A second launch costs some microseconds even behind the first. So a message may wait for the next, from the
// time of its offer, for about a tenth of what its copy takes.
constexpr Bytes kBytesPerLingering = 12 * kKiB;  // a nanosecond of it
constexpr std::chrono::nanoseconds kLongestLingering{6000};

struct Note {
  std::uint64_t gpu;
  gpu::Shared source;
  Claim claim;
  gpu::Clock::time_point offered;
};

// A packet's head. After a `done` that failed comes the text of the error.
struct Notice {
  enum class Kind : int { push, done };

  Kind kind;
  ErrorClass error;
  Token addressee;
};

struct Push {
  Notice notice;
  Token receive;
  gpu::Shared target;
  Bytes bytes;
};

template <class T>
T load(std::span<const std::byte> bytes) {
  T value;
  std::memcpy(&value, bytes.data(), sizeof value);
  return value;
}

bool is_receive(const Passage& passage) { return passage.transfer.mode == Mode::receive; }

}  // namespace

// A failure here is met again, and reported, when the data is staged.
void DeviceCopier::begin(Transfer& transfer) {
  auto region = gpus_.locate(transfer.buffer);
  if (!region.ok() || !region->inside_allocation()) return;
  const bool sends = transfer.mode != Mode::receive;
  const gpu::Ask ask = sends && sends_ < kPromptSends ? gpu::Ask::now : gpu::Ask::later;
  auto fence = gpus_.arrive(*region->site, transfer.stream_ordered ? gpu::Ask::never : ask);
  if (!fence.ok()) return;

  gpu::Shared own = transfer.buffer.layout ? gpu::Shared() : gpus_.share(*region);
  gpu::Relays::Lease relay;
  if (sends && !own) {
    relay = region->site->relays.take(transfer.buffer.bytes);
    own = relay.shared();
  }
  const Claim claim = sends && own ? make_claim() : Claim{};
  if (sends && claim.word == 0) return;

  transfer.passage = engine_.pool.make<Passage>(
      Passage{transfer, std::move(*region), std::move(*fence), claim, own, std::move(relay)});
  Passage& passage = *transfer.passage;
  ++(sends ? sends_ : unmatched_);
  if (!passage.fence.empty() || (sends && !make_ready(passage))) watch(passage);
}

void DeviceCopier::end(Transfer& transfer) {
  gpus_.leave();
  Passage* passage = std::exchange(transfer.passage, nullptr);
  if (!passage) return;
  if (passage->hook.linked()) passage->hook.unlink();
  if (!is_receive(*passage)) {
    spare_words_.push_back(passage->claim.word);
    --sends_;
  } else if (passage->partner == 0) {
    --unmatched_;
  }
  if (passage->relay) {
    gpu::Site& site = *passage->region.site;
    // A send that was cancelled may still be being packed.
    if (!passage->ready) static_cast<void>(site.context->synchronize());
    passage->relay = {};
    site.trim();
  }
  engine_.pool.destroy(passage);
}

Bytes DeviceCopier::describe(const Passage& send, std::span<std::byte, kLargestNote> note) const {
  const Note fields{send.region.site->context->gpu(), send.own, send.claim, gpu::Clock::now()};
  std::memcpy(note.data(), &fields, sizeof fields);
  return sizeof fields;
}

void DeviceCopier::accept(Passage& receive, std::span<const std::byte> note) {
  const auto fields = load<Note>(note);
  if (fields.gpu != receive.region.site->context->gpu()) receive.own = {};
  receive.remote = fields.source;
  receive.claim = fields.claim;
  receive.partner = receive.transfer.partner;
  receive.bytes = std::min(receive.transfer.length, receive.transfer.buffer.bytes);
  receive.linger = fields.offered +
                   std::min(std::chrono::nanoseconds(receive.bytes / kBytesPerLingering), kLongestLingering);
  --unmatched_;
  watch(receive);
}

void DeviceCopier::handle(std::span<const std::byte> packet) {
  const auto notice = load<Notice>(packet);
  Transfer& transfer = Transfer::of(notice.addressee);
  if (notice.kind == Notice::Kind::push) {
    const auto push = load<Push>(packet);
    Passage& send = *transfer.passage;
    send.asked = true;
    send.partner = push.receive;
    send.remote = push.target;
    send.bytes = push.bytes;
    return watch(send);
  }
  if (notice.error != ErrorClass::success && !transfer.error) {
    const std::string_view cause(reinterpret_cast<const char*>(packet.data()), packet.size());
    transfer.error = Error(notice.error, std::string(cause.substr(sizeof notice)));
  }
  engine_.finish(transfer);
}

std::atomic<std::uint64_t>& DeviceCopier::word(const Claim& claim) const {
  return *engine_.node.at<std::atomic<std::uint64_t>>(claim.word);
}

Claim DeviceCopier::make_claim() {
  if (spare_words_.empty()) {
    const shm::Offset page = engine_.node.allocate(shm::kPage);
    if (page == 0) return {};
    for (Bytes offset = 0; offset < shm::kPage; offset += sizeof(std::uint64_t))
      spare_words_.push_back(page + offset);
  }
  const Claim claim{spare_words_.back(), serial_ += 2};
  spare_words_.pop_back();
  return claim;
}

// Comes before any look at the other side's memory, which may be freed once somebody else has copied.
bool DeviceCopier::take(const Claim& claim) const {
  std::uint64_t expected = claim.serial;
  return word(claim).compare_exchange_strong(expected, 0, std::memory_order_relaxed);
}

void DeviceCopier::watch(Passage& passage) {
  if (!passage.hook.linked()) waiting_.push_back(passage.hook, passage);
  if (!hook.linked()) engine_.activate(*this);
}

bool DeviceCopier::advance() {
  bool moved = land_copies();
  for (Passage& passage : waiting_)
    moved |= is_receive(passage) ? advance_receive(passage) : advance_send(passage);
  launch_batch();
  if (waiting_.empty() && flying_.empty()) hook.unlink();
  return moved;
}

bool DeviceCopier::follows_program() {
  for (const Passage& passage : waiting_)
    if (!passage.fence.empty()) return true;
  return false;
}

// Offers the claim if the data is ready, or never will be, and says whether it did.
bool DeviceCopier::make_ready(Passage& send) {
  gpu::Site& site = *send.region.site;
  Error error = site.poll(send.fence);
  if (!send.fence.empty()) return false;
  if (send.relay && !error && send.ticket == 0) {
    const gpu::Packing packing{send.transfer.buffer, send.relay.address(), send.transfer.buffer.bytes};
    site.note_use();
    auto ticket = site.packer.start({&packing, 1}, gpu::Direction::pack);
    if (!(error = ticket.take_error())) send.ticket = *ticket;
  }
  if (send.relay && !error) {
    auto finished = site.context->finished(send.ticket);
    if (!(error = finished.take_error()) && !*finished) return false;
  }
  word(send.claim).store(send.claim.serial + (error ? 1 : 0), std::memory_order_release);
  send.transfer.error = std::move(error);
  return send.ready = true;
}

bool DeviceCopier::advance_send(Passage& send) {
  gpu::Site& site = *send.region.site;
  if (!send.ready) {
    if (!make_ready(send)) return false;
    engine_.node.wake(send.transfer.peer);
  }
  send.hook.unlink();
  if (!send.asked || !take(send.claim)) return true;
  if (const gpu::Address target = site.imports.open(send.remote))
    add_to_batch(send, target, send.own.address);
  else
    word(send.claim).store(send.claim.serial, std::memory_order_relaxed);  // leaves it to the receiver
  return true;
}

bool DeviceCopier::advance_receive(Passage& receive) {
  Transfer& transfer = receive.transfer;
  gpu::Site& site = *receive.region.site;
  if (!receive.failure) receive.failure = site.poll(receive.fence);
  if (!receive.fence.empty()) return false;
  if (receive.partner == 0) {
    receive.hook.unlink();  // until it is matched
    return true;
  }
  const std::uint64_t state = word(receive.claim).load(std::memory_order_relaxed);
  if (state == receive.claim.serial + 1) {
    receive.hook.unlink();
    engine_.clear(transfer);  // the pipe tells why
    return true;
  }
  if (state != receive.claim.serial) return false;
  if (receive.failure) {
    conclude(receive, std::move(receive.failure));
    return true;
  }
  if (unmatched_ > 0 && gpu::Clock::now() < receive.linger) return false;

  if (receive.own && site.last_user() == transfer.peer && transfer.peer != engine_.node.rank) {
    const gpu::Clock::time_point now = gpu::Clock::now();
    if (!std::exchange(receive.asked, true)) {
      const Push push{
          {Notice::Kind::push, {}, receive.partner}, transfer.token(), receive.own, receive.bytes};
      engine_.post(transfer.peer, Packet::device, std::as_bytes(std::span(&push, 1)));
      receive.deadline = now + gpu::kPatience;
      return true;
    }
    if (now < receive.deadline) return false;
  }

  if (!take(receive.claim)) return false;
  receive.hook.unlink();
  const gpu::Address source = site.imports.open(receive.remote);
  if (source == 0) {
    engine_.clear(transfer);
  } else if (!transfer.buffer.layout) {
    add_to_batch(receive, receive.region.hull.begin, source);
  } else {
    const gpu::Packing packing{transfer.buffer, source, receive.bytes};
    auto ticket = site.packer.start({&packing, 1}, gpu::Direction::unpack);
    fly(receive, ticket);
  }
  return true;
}

void DeviceCopier::add_to_batch(Passage& passage, gpu::Address to, gpu::Address from) {
  if (!batch_.empty() && batch_.front()->region.site.get() != passage.region.site.get()) launch_batch();
  batch_.push_back(passage.hook, passage);
  copies_.push_back({to, from, passage.bytes});
}

void DeviceCopier::launch_batch() {
  if (batch_.empty()) return;
  auto ticket = batch_.front()->region.site->context->copy(copies_);
  copies_.clear();
  for (Passage& passage : batch_) {
    passage.hook.unlink();
    fly(passage, ticket);
  }
}

// The passage's copy has been launched, or has failed to be.
void DeviceCopier::fly(Passage& passage, Result<gpu::Ticket>& ticket) {
  if (!ticket.ok()) {
    Error error = ticket.take_error();
    ticket = error.copy();
    return conclude(passage, std::move(error));
  }
  passage.region.site->note_use();
  passage.ticket = *ticket;
  flying_.push_back(passage.hook, passage);
}

bool DeviceCopier::land_copies() {
  bool landed = false;
  while (Passage* passage = flying_.front()) {
    gpu::Site& site = *passage->region.site;
    auto finished = site.context->finished(passage->ticket);
    if (finished.ok() && !*finished) break;
    site.trim();
    conclude(*passage, finished.take_error());
    landed = true;
  }
  return landed;
}

// Finishes the transfer on both sides.
void DeviceCopier::conclude(Passage& passage, Error error) {
  Transfer& transfer = passage.transfer;
  const Notice notice{Notice::Kind::done, error.kind(), passage.partner};
  std::array<char, kLargestNote> packet;
  std::memcpy(packet.data(), &notice, sizeof notice);
  const std::size_t length =
      error.message().copy(packet.data() + sizeof notice, packet.size() - sizeof notice);
  engine_.post(transfer.peer, Packet::device,
               std::as_bytes(std::span(packet.data(), sizeof notice + length)));
  if (!transfer.error) transfer.error = std::move(error);
  engine_.finish(transfer);
}

}  // namespace shoal::p2p
