// Standard input on its way to other hosts. It takes Shoal's own links, a piece at a time, because Hydra ends
// a job that reads more slowly than its input comes.
#pragma once

#include <set>

#include "launcher/loop.hpp"
#include "launcher/messages.hpp"

namespace shoal::launcher {

// At the head.
class Feeder {
 public:
  Feeder(Loop& loop, const Stewards& stewards) : loop_(loop), stewards_(stewards) {}

  // `reading_rank` is as in a Plan.
  Error start(int reading_rank);
  // That steward has passed the last piece on.
  void fed(int steward);

 private:
  void send_piece();

  Loop& loop_;
  const Stewards& stewards_;
  std::set<int> readers_;  // stewards
  std::set<int> busy_;
  Watched source_;
  job::Descriptor paused_;  // the source, while any steward is busy
};

// On a host: becomes this process's standard input, for its ranks to inherit.
class Intake {
 public:
  Error open(Loop& loop, Tell tell);
  // An empty piece is the end.
  void take(std::string piece);

 private:
  void pass_on();

  Tell tell_;
  Watched pipe_;
  std::string pending_;
};

}  // namespace shoal::launcher
