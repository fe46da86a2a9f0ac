// The reads and writes of a file, which differ in where they start, who takes part, and how they end.
#pragma once

#include "io/file.hpp"
#include "io/independent.hpp"

namespace shoal::io {

enum class Start { offset, individual, shared };

struct Access {
  Direction direction;
  Start start;
  bool collective;  // with the shared pointer, in the order of the ranks
  Data data;
  Count offset = 0;
};

// `status` tells what was moved, also after a failure.
Error run(File& file, const Access& access, Status& status);

// An independent access is carried out at once, and its request holds the outcome.
Result<Ref<Request>> start(File& file, const Access& access);

// A split collective. The first call does the work.
Error begin_split(File& file, const Access& access);
Result<Status> end_split(File& file, Direction direction);

}  // namespace shoal::io
