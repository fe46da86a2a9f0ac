// What a waiting rank does when a pass has moved nothing: it spins, then yields, then sleeps on its bell.
#include <algorithm>

#include "p2p/far.hpp"
#include "p2p/meter.hpp"

namespace shoal::p2p {
namespace {

// A peer rings without a fence, so it can miss a rank that is just falling asleep. Its store lands within
// microseconds, and the look after the first nap finds it.
constexpr shm::Nanoseconds kFirstNap = 1'000'000;
constexpr shm::Nanoseconds kLongestNap = 500'000'000;
constexpr shm::Nanoseconds kClockNap = 1'000'000;  // the longest, when no bell will ring

constexpr shm::Nanoseconds kSlowYield = 500'000;
constexpr int kShyness = 16;  // after a slow yield, how many times as long a rank sleeps instead of yielding
constexpr shm::Nanoseconds kLongestShyness = 50'000'000;

constexpr int kYieldsPerLook = 8;
constexpr int kVainTests = 64;  // before a program's own polling counts as waiting

}  // namespace

void Engine::idle(Rest& rest, const Waiter& waiter) {
  Meter* const told = meter;  // another thread may take it away meanwhile
  if (!told) [[likely]]
    return pass_time(rest);
  if (rest.polls == 0) told->fell_idle();
  Meter::Traffic traffic =
      arriving_ > 0 || !flowing_.empty() ? Meter::Traffic::by_peer : Meter::Traffic::none;
  if (far_ && far_->has_bulk()) traffic = Meter::Traffic::by_machine;
  for (const Activity& activity : activities_)
    if (activity.awaited() == kClock) traffic = Meter::Traffic::by_machine;
  pass_time(rest);
  told->idled(waiter, traffic);
}

void Engine::pass_time(Rest& rest) {
  if (device.turns.held()) [[unlikely]]
    device.offer_turn();
  if (rest.nap > 0) return sleep(rest);
  if (keeps_cpu(rest.spun)) return;
  const int yields = ++rest.polls - node.tuning.spins;
  // Where ranks share CPUs, yields are the common case and the clock is read only now and then.
  const bool timed = yields > 0 && (!node.tuning.crowded || yields % kYieldsPerLook == 0);
  const shm::Nanoseconds now = timed ? node.host.now() : 0;
  if (timed) {
    if (rest.since == 0) rest.since = now;
    const shm::Nanoseconds patience =
        now < shy_until_ ? 0 : std::max(node.tuning.patience, device.turns.cycle().count());
    if (now - rest.since >= std::min(patience, node.tuning.patience) / 8 && absorb_all()) return;
    if (now - rest.since >= patience) {
      rest.nap = kFirstNap;
      return sleep(rest);
    }
  }
  {
    const Lock::Opening opening(lock);
    if (yields <= 0 && far_) return;  // polling a network is pause enough
    if (yields <= 0) return relax();
    node.host.yield();
  }
  // A stranger is using this rank's CPU, and each yield hands it a whole time slice. A sleeper, in contrast,
  // runs as soon as it is woken.
  if (node.tuning.crowded) return;
  const shm::Nanoseconds lost = node.host.now() - now;
  if (lost > kSlowYield) shy_until_ = now + lost + std::min(kShyness * lost, kLongestShyness);
}

// Alternates between saying that it will sleep and sleeping, with the caller's look at everything between.
void Engine::sleep(Rest& rest) {
  if (absorb_all()) return;  // what another thread has parked
  int awaited = shm::kNobody;
  bool clock = false;
  for (const Activity& activity : activities_) {
    const int rank = activity.awaited();
    clock |= rank == kClock;
    if (rank != shm::kNobody && rank != awaited)
      awaited = awaited == shm::kNobody && rank >= 0 ? rank : shm::kAnybody;
  }
  if (lock.enabled()) awaited = shm::kAnybody;  // another thread may start a collective meanwhile

  shm::Bell& bell = node.bell(node.rank);
  if (rest.armed == 0 || bell.awaited.load(std::memory_order_relaxed) != awaited) {
    bell.awaited.store(awaited, std::memory_order_relaxed);
    rest.armed = bell.word.fetch_or(1) | 1;
    rest.nap = kFirstNap;
    return;
  }
  const net::Sleep depth = far_ ? far_->prepare_to_sleep() : net::Sleep::deeply;
  clock |= depth == net::Sleep::lightly;
  if (depth != net::Sleep::not_yet) {
    const Lock::Opening opening(lock);
    node.host.sleep(bell.word, rest.armed, clock ? std::min(rest.nap, kClockNap) : rest.nap);
  }
  rest.nap = std::min(8 * rest.nap, kLongestNap);
  if (bell.word.load(std::memory_order_relaxed) != rest.armed) rest.armed = 0;
  // A library that moves a block says nothing until it is done, but needs polling all the while.
  if (far_ && far_->has_bulk() && (rest.armed == 0 || depth == net::Sleep::not_yet)) rest = {};
}

void Engine::linger_for_all(std::span<const int> ranks) {
  if (!unexpected_.empty() || !posted_.empty()) return;
  const auto arrived = [&](int i) {
    shm::RingReader& ring = peer(ranks[i]).in;
    return !ring.is_open() || ring.peek();
  };
  const auto all_arrived = [&] {
    if (!mates_arrived(ranks, arrived)) return false;
    bool all = true;
    for (int i = 0; i < std::ssize(ranks); ++i) all &= ranks[i] == node.rank || arrived(i);
    return all;
  };
  if (!all_arrived()) linger(all_arrived);
}

void Engine::polled_in_vain() {
  if (meter) meter->polled_in_vain();
  if (device.turns.held()) [[unlikely]]
    device.offer_turn();
  const bool often = ++vain_tests_ % kVainTests == 0;
  if (often) absorb_all();
  if (often && far_ && !poll()) far_->notice_losses();
  if (!often && !node.tuning.crowded) return;
  const Lock::Opening opening(lock);
  node.host.yield();
}

}  // namespace shoal::p2p
