// What a profiler hears of a rank's waits. It is called under the lock, by the thread that waits, and never
// on the path of a short message.
#pragma once

#include "p2p/witness.hpp"

namespace shoal::p2p {

class Meter {
 public:
  // What goes on while a thread is idle.
  enum class Traffic {
    none,
    by_peer,     // a message is under way, and its other end may be copying or may have left MPI
    by_machine,  // a GPU or a network library is at work for this rank
  };

  // A pass has moved nothing, and was the first of a wait or followed one that did.
  virtual void fell_idle() = 0;
  // After each spin, yield or sleep since then.
  virtual void idled(const Waiter& waiter, Traffic traffic) = 0;
  // A long message is about to be advanced.
  virtual void flowing() = 0;
  // A call that must not block has found nothing.
  virtual void polled_in_vain() = 0;

 protected:
  ~Meter() = default;
};

}  // namespace shoal::p2p
