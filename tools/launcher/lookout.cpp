#include "launcher/lookout.hpp"

#include <poll.h>

#include "launcher/environment.hpp"

namespace shoal::launcher {
namespace {

using namespace std::chrono_literals;

constexpr auto kInterval = 250ms;
// Suspects are woken a few times in quick succession, since their own naps would take a second.
constexpr auto kShortInterval = 20ms;
constexpr int kShortIntervals = 16;
// Once some ranks are stuck, others that are about to be should be in the same report.
constexpr auto kTimeToJoin = 500ms;
constexpr auto kStall = 10s;
constexpr auto kTimeToExplain = 20s;

}  // namespace

Lookout::Lookout(const Roster& roster, bool let_hang)
    : roster_(roster), let_hang_(let_hang), due_(Clock::now() + kInterval) {}

bool Lookout::follow_latest_round() {
  if (round_ == roster_.rounds()) return prover_.has_value();
  round_ = roster_.rounds();
  prover_.reset();
  auto observer = diagnosis::Observer::open(roster_.memory(), true);
  if (!observer.ok()) return false;
  prover_.emplace(*observer, [this](int rank) {
    if (let_hang_ || rank >= roster_.size()) return true;
    const auto state = diagnosis::process_state(roster_[rank].holder);
    return state && (state->traced || state->letter == 'T');
  });
  return true;
}

std::vector<int> Lookout::look() {
  const Clock::time_point now = Clock::now();
  due_ = now + kInterval;
  if (!follow_latest_round()) return {};
  if (std::vector<int> stuck = prover_->step(); stuck.size() > stuck_.size()) {
    if (stuck_.empty()) report_at_ = now + kTimeToJoin;
    stuck_ = std::move(stuck);
  }
  if (!stuck_.empty() && (std::ssize(stuck_) == roster_.size() || now >= report_at_)) return stuck_;

  if (!stuck_.empty() || (!prover_->suspects().empty() && prover_->steps_in_suspense() < kShortIntervals)) {
    for (const int rank : prover_->suspects()) shm::wake_sleepers(prover_->observer().bell(rank).word);
    due_ = now + kShortInterval;
  }
  // It writes by itself, so that a reader who stalls does not hold up the launcher.
  if (!stall_shown_ &&
      prover_->stalled_since(std::chrono::nanoseconds(now.time_since_epoch() - kStall).count())) {
    stall_shown_ = true;
    if (auto child = start_explaining({"stall"}, STDERR_FILENO); child.ok())
      lifeline_ = std::move(child->lifeline);
  }
  return {};
}

Result<Child> Lookout::start_explaining(const Words& inquiry, int output) const {
  SHOAL_LET(command, helper_command("shoal-explain", inquiry));
  Inheritance inheritance{};
  getrlimit(RLIMIT_NOFILE, &inheritance.open_files);
  return spawn(command, {roster_.memory(), output, STDERR_FILENO}, {}, inheritance);
}

std::string Lookout::explain(const Words& inquiry) const {
  if (!diagnosis::kEnabled || roster_.rounds() == 0) return "";
  auto pipe = open_pipe();
  if (!pipe.ok()) return "";
  auto child = start_explaining(inquiry, pipe->writer.get());
  if (!child.ok()) return text("shoal: {}\n", child.take_error().message());
  pipe->writer = {};

  const Clock::time_point deadline = Clock::now() + kTimeToExplain;
  std::string lines;
  char chunk[4096];
  for (pollfd readable{pipe->reader.get(), POLLIN, 0};
       poll(&readable, 1, milliseconds_until(deadline)) > 0;) {
    const ssize_t length = read(readable.fd, chunk, sizeof chunk);
    if (length <= 0) return lines;
    lines.append(chunk, length);
  }
  return "";
}

}  // namespace shoal::launcher
