// The lives of the engine and of its transfers.
#include "p2p/engine.hpp"

#include "p2p/far.hpp"

namespace shoal::p2p {

Engine::Engine(shm::Host& host, const shm::Tuning& tuning) : node(host, tuning), peers_(host.size) {
  if (host.nodes == 1) return;
  if (const Error error = far().join_job()) host.abort(error);
}

Engine::~Engine() {
  helper.stop();
  inspector = nullptr;
  while (Message* message = unexpected_.find_if([](Message&) { return true; })) (void)claim(*message);
  while (Transfer* receive = posted_.find_if([](Transfer&) { return true; })) (void)receive->cancel();
  far_.reset();
}

Far& Engine::far() { return far_ ? *far_ : *(far_ = std::make_unique<Far>(*this)); }

Result<std::string> Engine::address(bool other_hosts) { return far().address(other_hosts); }

void Engine::watch(int rank) {
  if (Link* link = peer(rank).link) far_->watch(*link);
}

void Engine::revoke(Context context, const Error& cause) { far().revoke(context, cause); }

Error Engine::revoked(Context context) const { return far_ ? far_->revoked(context) : Error(); }

void Engine::leave() {
  if (far_) far_->leave();
}

int Engine::introduce(const Name& name, NodeKey node_key, std::string_view address) {
  const int number = directory.add(name, node_key, address);
  if (number >= std::ssize(peers_)) peers_.resize(number + 1);
  return number;
}

void Engine::close_network() {
  node.bell(node.rank).ended.store(true, std::memory_order_release);
  if (far_) far_->close();
}

Peer& Engine::meet(int rank) {
  Peer& met = *(peers_[rank] = std::make_unique<Peer>(rank));
  if (!near(rank)) met.link = &far().meet(met);
  return met;
}

Error Engine::run(const Buffer& buffer, int peer, const Envelope& envelope, Mode mode, Status* status) {
  if (far_ && mode == Mode::standard && far_->send_now(this->peer(peer), buffer, envelope)) return {};
  const Ref<Transfer> transfer = prepare(buffer, peer, envelope, mode);
  transfer->start();
  wait_for(*transfer);
  if (status) *status = transfer->status;
  return std::move(transfer->error);
}

void Engine::finish(Transfer& transfer) {
  --in_flight_;
  if (transfer.mode == Mode::receive && transfer.announced) --arriving_;
  if (transfer.by_copier) [[unlikely]] {
    transfer.by_copier = false;
    device.end(transfer);
  }
  if (strict()) [[unlikely]]
    inspector->finished(transfer);
  if (transfer.recall == Request::Recall::none) [[likely]]
    complete(transfer);
  else
    transfer.recall = Request::Recall::last;
  if (transfer.finished) ++*transfer.finished;
  if (transfer.heir) [[unlikely]]
    pass_on(transfer);
  transfer.release();
}

void Engine::finish_announcing() {
  wait_until([&] { return busy_.empty() && (!far_ || far_->settle()); });
}

void Engine::finish_receiving() {
  while (poll()) {
  }
  wait_until([&] { return arriving_ == 0; });
}

Engine::Census Engine::census() {
  const Count posted = posted_.size();
  return {posted, in_flight_ - posted, unexpected_.size(), held_, lent_};
}

void Transfer::begin() {
  restart();
  retain();
  ++engine.in_flight_;
  announced = false;
  moved = 0;
}

void Transfer::start() {
  begin();
  on_device = engine.device.holds(buffer);
  if (on_device && (peer < 0 || engine.near(peer))) [[unlikely]] {
    by_copier = true;
    engine.device.begin(*this);
  }
  if (engine.strict()) [[unlikely]]
    engine.inspector->starting(*this);
  if (mode == Mode::receive)
    engine.start_receive(*this);
  else
    engine.start_send(*this);
}

Error Transfer::cancel() {
  if (!active) return {};
  if (mode != Mode::receive) {
    engine.cancel_send(*this);
  } else if (place.queued()) {
    engine.posted_.remove(*this);
    status.cancelled = true;
    engine.finish(*this);
  }
  return {};
}

void Transfer::dispose() { engine.pool.destroy(this); }

}  // namespace shoal::p2p
