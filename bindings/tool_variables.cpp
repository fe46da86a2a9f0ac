#include "tool_variables.hpp"

#include "base/settings.hpp"
#include "runtime.hpp"

namespace shoal::bindings {
namespace {

enum { kOfSettings, kOfProtocols, kOfMessages };

Variable tuned(const char* name, const char* help, Bytes shm::Tuning::*member) {
  return {name, help, kOfProtocols, [member] { return runtime.started->engine.node.tuning.*member; }};
}

Variable counted(const char* name, const char* help, Count p2p::Engine::Census::*member) {
  return {name, help, kOfMessages,
          [member] { return runtime.started ? runtime.started->engine.census().*member : 0; }};
}

}  // namespace

const std::vector<Category>& categories() {
  static const auto* const all =
      new std::vector<Category>{{"shoal_settings", "the environment variables that Shoal reads"},
                                {"shoal_protocols", "the sizes that Shoal has chosen for this job"},
                                {"shoal_messages", "what this rank has under way"}};
  return *all;
}

const std::vector<Variable>& control_variables() {
  using shm::Tuning;
  static auto* const all = new std::vector<Variable>;
  if (all->empty())
    for (const settings::Setting& setting : settings::kSettings)
      all->push_back({setting.name, setting.help, kOfSettings, {}, std::string(setting.value())});
  if (runtime.started && all->size() == settings::kSettings.size())
    all->insert(
        all->end(),
        {tuned("shoal_eager_bytes", "the largest message that travels inside a packet", &Tuning::eager_bytes),
         tuned("shoal_ring_bytes", "the room for packets from one rank to another", &Tuning::ring_bytes),
         tuned("shoal_pipe_bytes", "the shared memory through which one long message flows",
               &Tuning::pipe_bytes),
         tuned("shoal_absorb_bytes", "the largest standard send that ends without a receive",
               &Tuning::absorb_bytes),
         tuned("shoal_held_budget", "the memory for messages that wait for a receive", &Tuning::held_budget),
         tuned("shoal_round_bytes", "the most that a rank posts in a round of a collective",
               &Tuning::round_bytes)});
  return *all;
}

const std::vector<Variable>& performance_variables() {
  using Census = p2p::Engine::Census;
  static const auto* const all = new std::vector<Variable>{
      counted("shoal_posted_receives", "receives that no message has matched", &Census::posted),
      counted("shoal_unexpected_messages", "messages that no receive has matched", &Census::unexpected),
      counted("shoal_moving_transfers", "sends, matched receives and packets under way", &Census::moving),
      counted("shoal_held_bytes", "private memory taken by unexpected messages", &Census::held),
      counted("shoal_lent_bytes", "shared memory taken by the pipes of this rank's sends", &Census::lent)};
  return *all;
}

}  // namespace shoal::bindings
