// Work other than messages that must advance whenever its rank waits: collectives and GPU copies.
#pragma once

#include "base/list.hpp"
#include "diagnosis/stall.hpp"
#include "shm/node.hpp"

namespace shoal::p2p {

// Awaited by work whose end rings no bell, such as a kernel. The rank then sleeps only in short naps.
inline constexpr int kClock = -3;

class Activity {
 public:
  virtual ~Activity() = default;

  // Does what can be done without waiting, and says whether that was anything. May retire itself.
  virtual bool advance() = 0;
  // The rank whose posts it waits for, shm::kAnybody, kClock, or shm::kNobody if only messages matter.
  virtual int awaited() const = 0;
  // Adds what it needs of other ranks to the background. Unless it says so, it may advance by itself.
  virtual void explain(diagnosis::Stall& stall);

  Hook<Activity> hook;
};

}  // namespace shoal::p2p
