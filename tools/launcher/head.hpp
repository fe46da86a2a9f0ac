// The supervisor's side of the links. Stewards are numbered as they connect. Until a connection has shown the
// secret it holds nothing up, and costs a descriptor for a bounded time.
#pragma once

#include <memory>

#include "launcher/contact.hpp"
#include "launcher/link.hpp"
#include "launcher/messages.hpp"

namespace shoal::launcher {

class Head {
 public:
  Head(Loop& loop, Stewards& stewards, Door door);
  Head(const Head&) = delete;

  // Hears Event::Kind::fed, which is no business of the supervisor's.
  std::function<void(int steward)> on_fed;

  // Once every steward has come.
  void close_door();

  // Tells every steward that the job has ended, and gives them a moment to hear it. Returns whether all have
  // left.
  bool dismiss(int status);

 private:
  void accept();
  void hear(int steward);
  void drop_if_stranger(int steward);

  Loop& loop_;
  Stewards& stewards_;
  const job::Secret secret_;
  Watched listener_;
  int accepted_ = 0;
  bool any_cut_ = false;
  std::map<int, std::unique_ptr<Link>> links_;
};

}  // namespace shoal::launcher
