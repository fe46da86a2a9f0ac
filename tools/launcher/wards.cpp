#include "launcher/wards.hpp"

#include <cerrno>

namespace shoal::launcher {

void Wards::adopt(job::Descriptor line, int rank) {
  if (!open_streams) return;
  auto streams = open_streams(rank);
  const int number = line.get();
  if (!streams.ok() ||
      !job::send_message(number, job::kYes, std::array{(*streams)[0].get(), (*streams)[1].get()}))
    return;
  wards_.emplace(number, Ward{Watched(loop_, std::move(line), [=, this] { read_line(number); }), rank});
  tell_({Event::Kind::ward_began, rank});
}

void Wards::read_line(int number) {
  Ward& ward = wards_.at(number);
  const ssize_t length = job::receive_message(number, &ward.status, sizeof ward.status);
  if (length > 0 || (length < 0 && errno == EAGAIN)) return;
  tell_({Event::Kind::ward_ended, ward.rank, ward.status});
  wards_.erase(number);
}

void Wards::signal(int signal) {
  for (const auto& [number, ward] : wards_)
    if (const pid_t launcher = job::trusted_peer(number).value_or(0); launcher != 0)
      kill(launcher, signal == SIGSTOP ? SIGTSTP : signal);  // so that it stops its ranks too
}

}  // namespace shoal::launcher
