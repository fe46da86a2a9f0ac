#include "launcher/input.hpp"

#include <fcntl.h>

#include <cerrno>
#include <thread>

namespace shoal::launcher {
namespace {

void relay(std::vector<job::Descriptor> ranks) {
  char chunk[64 << 10];
  while (!ranks.empty()) {
    const ssize_t got = read(STDIN_FILENO, chunk, sizeof chunk);
    // With SIGTTIN blocked, a job in the background gets EIO and not a stop. It may come to the foreground
    // later.
    if (got < 0 && (errno == EAGAIN || errno == EINTR || (errno == EIO && isatty(STDIN_FILENO)))) {
      std::this_thread::sleep_for(std::chrono::milliseconds(100));
      continue;
    }
    if (got <= 0) return;
    std::erase_if(ranks, [&](const job::Descriptor& rank) {
      return !job::write_all(rank.get(), std::string_view(chunk, got));
    });
  }
}

}  // namespace

Result<job::Descriptor> Input::open_for(int rank) {
  const bool reads = rank == reading_rank_;
  if (reading_rank_ == kEveryRank || (reads && isatty(STDIN_FILENO))) {
    SHOAL_LET(pipe, open_pipe());
    relayed_.push_back(std::move(pipe.writer));
    return std::move(pipe.reader);
  }
  job::Descriptor input(reads ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                              : open("/dev/null", O_RDONLY | O_CLOEXEC));
  if (!input) return system_error("cannot open standard input");
  return input;
}

void Input::start() {
  if (!relayed_.empty()) std::thread(relay, std::move(relayed_)).detach();
}

}  // namespace shoal::launcher
