// The jobs that one node's ranks have spawned. Each has a launcher of its own, whose output joins that of the
// rank, which gets the ranks' signals, and which the kernel kills when its line to here is closed.
#pragma once

#include "launcher/loop.hpp"
#include "launcher/messages.hpp"

namespace shoal::launcher {

class Wards {
 public:
  Wards(Loop& loop, Tell tell) : loop_(loop), tell_(std::move(tell)) {}

  // As Output::open_for(). Empty where Shoal does not carry the ranks' output, and nothing is adopted.
  std::function<Result<std::array<job::Descriptor, 2>>(int rank)> open_streams;

  void adopt(job::Descriptor line, int rank);
  void signal(int signal);

 private:
  struct Ward {
    Watched line;
    int rank;
    int status = 1;  // unless it says otherwise
  };

  void read_line(int number);

  Loop& loop_;
  Tell tell_;
  std::map<int, Ward> wards_;  // by their lines
};

}  // namespace shoal::launcher
