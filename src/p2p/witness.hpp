// Tells the rank's journal what its threads wait for. A wait that is short costs a few stores. Once every
// waiting thread has slept a while, a Stall is published, and made afresh and compared after each nap: what a
// collective waits for can change without anything moving in this rank.
#pragma once

#include <functional>
#include <vector>

#include "base/list.hpp"
#include "diagnosis/journal.hpp"
#include "diagnosis/stall.hpp"
#include "p2p/envelope.hpp"

namespace shoal::p2p {

class Engine;
class Witness;

// One thread's stay in Engine::wait_until.
class Waiter {
 public:
  // `explain` adds to a diagnosis::Wait what is waited for. It runs under the lock, in any waiting thread.
  template <class Explain>
  Waiter(Witness& witness, const Explain& explain);
  Waiter(const Waiter&) = delete;
  ~Waiter();

  void moved();
  std::set<diagnosis::Need> needs() const;
  // After a pass over everything, by a thread that has had nothing to do since that time. True if it
  // has found something after all.
  [[gnu::cold]] bool looked_in_vain(shm::Nanoseconds since);

 private:
  friend class Witness;

  Witness& witness_;
  const diagnosis::Journal::Bookmark call_;
  const void* explain_;
  void (*run_)(const void*, diagnosis::Wait&);
  Hook<Waiter> hook_;
  bool settled_ = false;  // it has waited long; what follows is set only then
  shm::Nanoseconds next_look_;
  std::uint64_t looks_;
  std::array<diagnosis::Address, 24> frames_;
};

class Witness {
 public:
  Witness(Engine& engine, shm::Node& node) : journal(node), engine_(engine) {}

  diagnosis::Journal journal;
  // Adds what only the layers above know: communicators, and the program's threads.
  std::function<void(diagnosis::Stall&)> complete;
  // Told whenever a published Stall is found still true.
  std::function<void(const diagnosis::Stall&)> confirmed;

  bool anyone_waits() const { return !waiters_.empty(); }
  // The ranks from which receives in this context have had nothing yet.
  std::vector<int> silent_senders(Context context) const;
  // The program's own, up to `most`.
  std::vector<diagnosis::Item> unreceived(std::size_t most) const;

 private:
  friend class Waiter;

  diagnosis::Stall take_stock();
  void review(Waiter& waiter, shm::Nanoseconds now);
  [[gnu::cold]] void withdraw();

  Engine& engine_;
  List<Waiter> waiters_;
  std::string published_;  // empty if nothing is
};

template <class Explain>
Waiter::Waiter(Witness& witness, const Explain& explain)
    : witness_(witness),
      call_(witness.journal),
      explain_(&explain),
      run_([](const void* erased, diagnosis::Wait& wait) { (*static_cast<const Explain*>(erased))(wait); }) {
  if constexpr (!diagnosis::kEnabled) return;
  witness.waiters_.push_back(hook_, *this);
  moved();
}

inline Waiter::~Waiter() {
  if constexpr (!diagnosis::kEnabled) return;
  hook_.unlink();
  moved();
}

inline void Waiter::moved() {
  if constexpr (!diagnosis::kEnabled) return;
  settled_ = false;
  if (!witness_.published_.empty()) [[unlikely]]
    witness_.withdraw();
}

}  // namespace shoal::p2p
