// What a process adds to its rank's Stall, and how a rank that no launcher watches ends its own deadlock.
#include <unistd.h>

#include <algorithm>

#include "base/settings.hpp"
#include "comm/process.hpp"
#include "diagnosis/proof.hpp"
#include "diagnosis/wording.hpp"

namespace shoal {
namespace {

// Beside those that a wait refers to.
constexpr std::size_t kMostComms = 256;

// The numbers of other jobs' processes mean nothing to a reader.
void blur_other_jobs(diagnosis::Stall& stall, const p2p::Directory& directory) {
  const auto blur = [&](int& peer) { peer = directory.foreign(peer) ? diagnosis::kOtherJob : peer; };
  for (diagnosis::Item& item : stall.unreceived) blur(item.peer);
  for (diagnosis::Wait& wait : stall.waits) {
    for (diagnosis::Item& item : wait.items) blur(item.peer);
    for (diagnosis::Need need : std::exchange(wait.needs, {})) {
      std::for_each(need.each.begin(), need.each.end(), blur);
      wait.needs.insert(std::move(need));
    }
  }
}

}  // namespace

void Process::testify(diagnosis::Stall& stall) {
  std::map<diagnosis::CommId, bool> wanted;  // to whether its members are
  const auto want = [&](const std::set<diagnosis::Need>& needs) {
    for (const diagnosis::Need& need : needs) wanted[need.comm] |= need.any_member;
  };
  want(stall.background);
  for (const diagnosis::Wait& wait : stall.waits) want(wait.needs);

  for (const Communicator& comm : communicators) {
    const coll::Team& team = comm.team();
    const auto found = wanted.find(team.id());
    if (found == wanted.end() && stall.comms.size() >= kMostComms) continue;
    const bool members = found != wanted.end() && found->second;
    stall.comms.push_back(
        {team.id(), comm.name, team.sequence(), members ? *team.members : std::vector<int>()});
  }

  connections.testify(stall);
  blur_other_jobs(stall, engine.directory);
  stall.sessions = knows_sessions_;

  // At the lower levels no thread may call MPI while another is in it.
  if (thread_level != ThreadLevel::multiple) return;
  const auto state = diagnosis::process_state(getpid());
  const int harmless = static_cast<int>(stall.waits.size()) + (engine.helper.idle() ? 1 : 0);
  stall.other_threads = state && state->threads >= harmless ? state->threads - harmless : 1;
}

void Process::end_if_stuck(const diagnosis::Stall& stall) {
  if (diagnosis::stuck_ranks({&stall}).empty()) return;
  engine.witness.journal.page().must_buffer = stall.could_buffer;
  if (stall.could_buffer || settings::kLetHang.on()) return;
  if (const auto state = diagnosis::process_state(getpid()); state && state->traced) return;
  std::string report = "shoal: deadlock, the only rank can never continue\n\n";
  for (const diagnosis::Wait& wait : stall.waits)
    for (const diagnosis::Item& item : wait.items)
      report += text("  It waits for {}.\n", diagnosis::describe(stall, item));
  abort(1, report + "\n  No launcher started it, so the job has one rank. 'shoal run -n N' starts more.\n");
}

}  // namespace shoal
