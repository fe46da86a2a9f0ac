#include "launcher/lookout.hpp"

#include <algorithm>

#include "base/codec.hpp"
#include "launcher/environment.hpp"
#include "launcher/inquiries.hpp"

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
constexpr auto kTimeToAnswer = 3s;
constexpr auto kTimeToSendProfiles = 30s;
constexpr auto kTimeToWriteProfile = 5min;

std::string lines_of(Result<std::string> output) {
  return output.ok() ? *output : text("shoal: {}\n", output.take_error().message());
}

}  // namespace

Lookout::Lookout(Loop& loop, Stewards& stewards, bool let_hang)
    : loop_(loop), stewards_(stewards), let_hang_(let_hang) {}

void Lookout::follow(int round) {
  if (round <= round_) return;
  round_ = round;
  prover_.emplace(size());
  unanswered_.clear();
  due_ = Clock::now() + kInterval;
}

void Lookout::survey() {
  due_ = kNever;
  sightings_.clear();
  for (const auto& [steward, send] : stewards_.reachable) unanswered_.insert(steward);
  diagnosis::Errands errands = prover_->errands();
  errands.wake = !stuck_.empty() || prover_->steps_in_suspense() < kShortIntervals;
  stewards_.order_all({Order::Kind::survey, round_, encode(errands)});
}

std::vector<int> Lookout::hear(const Event& event) {
  if (event.kind == Event::Kind::journals) {
    journals_[event.steward] = event.body;
    return {};
  }
  if ((event.kind == Event::Kind::sightings && event.value != round_) ||
      unanswered_.erase(event.steward) == 0)
    return {};
  using Sightings = std::vector<diagnosis::Sighting>;
  if (event.kind == Event::Kind::sightings)
    for (diagnosis::Sighting& sighting : decode<Sightings>(event.body).value_or(Sightings())) {
      sighting.excused |= let_hang_;
      sightings_.push_back(std::move(sighting));
    }
  return unanswered_.empty() ? look() : std::vector<int>();
}

std::vector<int> Lookout::look() {
  const Clock::time_point now = Clock::now();
  if (std::vector<int> stuck = prover_->step(std::move(sightings_)); stuck.size() > stuck_.size()) {
    if (stuck_.empty()) report_at_ = now + kTimeToJoin;
    stuck_ = std::move(stuck);
  }
  const bool in_suspense =
      !prover_->errands().suspects.empty() && prover_->steps_in_suspense() < kShortIntervals;
  due_ = now + (in_suspense || !stuck_.empty() ? kShortInterval : kInterval);
  if (!stuck_.empty() && (std::ssize(stuck_) == size() || now >= report_at_)) return stuck_;
  if (!stall_shown_ && prover_->stalled_for(std::chrono::nanoseconds(kStall).count())) show_stall();
  return {};
}

// The program writes by itself, so that a reader who stalls does not hold up the launcher.
void Lookout::show_stall() {
  stall_shown_ = true;
  const job::Descriptor journals = file_of(gather_journals());
  auto command = helper_command("shoal-explain", Words{"stall"});
  if (!command.ok()) return;
  if (auto child = spawn(*command, {journals.get(), STDERR_FILENO, STDERR_FILENO}, {}, Inheritance::plain());
      child.ok())
    lifeline_ = std::move(child->lifeline);
}

std::string Lookout::gather_journals(bool with_profiles) {
  const auto take_answers = [&] {
    std::erase_if(stewards_.events, [&](const Event& event) {
      return event.kind == Event::Kind::journals && hear(event).empty();
    });
  };
  take_answers();
  for (const auto& [steward, send] : stewards_.reachable) journals_.erase(steward);
  stewards_.order_all({Order::Kind::journals, with_profiles});
  loop_.run_until(
      [&] {
        take_answers();
        return std::all_of(stewards_.reachable.begin(), stewards_.reachable.end(),
                           [&](const auto& steward) { return journals_.contains(steward.first); });
      },
      Clock::now() + (with_profiles ? kTimeToSendProfiles : kTimeToAnswer));

  std::vector<diagnosis::Snapshot> all(size());
  for (const auto& [steward, bytes] : journals_)
    if (auto journals = decode<std::map<int, diagnosis::Snapshot>>(bytes))
      for (auto& [rank, snapshot] : *journals)
        if (rank >= 0 && rank < size()) all[rank] = std::move(snapshot);
  for (int rank = 0; rank < size() && !stewards_.hosts.empty(); ++rank) {
    all[rank].host = stewards_.hosts[stewards_.by_rank[rank]];
    all[rank].silent = !journals_.contains(stewards_.by_rank[rank]);
  }
  return encode(all);
}

std::string Lookout::explain(const Words& inquiry) {
  if (!diagnosis::kEnabled || round_ == 0) return "";
  auto command = helper_command("shoal-explain", inquiry);
  return lines_of(command.ok() ? output_of(*command, file_of(gather_journals()).get())
                               : command.take_error());
}

std::string Lookout::profile(const Words& program) {
  auto command = helper_command("shoal-profile", program);
  if (!command.ok()) return lines_of(command.take_error());
  return lines_of(output_of(*command, file_of(gather_journals(true)).get(), kTimeToWriteProfile));
}

}  // namespace shoal::launcher
