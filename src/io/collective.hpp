// Collective reads and writes. The ranks tell each other where their data lies. Those whose short pieces
// interleave merge them, a window at a time; any other rank moves its own data. A file's collectives run one
// after another, in the order of their calls, and advance whenever their rank waits.
#pragma once

#include "io/file.hpp"
#include "io/independent.hpp"

namespace shoal::io {

// Returns an active request without waiting for any peer. A rank whose arguments were refused passes that
// error and an empty transfer, so that the others are not left waiting.
Ref<Request> start_together(File& file, Transfer transfer, Error refusal);

// The same as a blocking call, for which the ranks may not have to meet: see solo.hpp.
Error run_together(File& file, Transfer transfer, Error refusal, Status& status);

}  // namespace shoal::io
