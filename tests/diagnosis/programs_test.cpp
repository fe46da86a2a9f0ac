// Random programs on the real protocols, with the launcher's prover looking at random moments. Ranks say what
// they wait for as soon as they sleep, so it sees every state that a real job passes through too fast.
#include <gtest/gtest.h>

#include "diagnosis/proof.hpp"
#include "diagnosis/random_program.hpp"
#include "sim/simulator.hpp"

namespace shoal::test {
namespace {

constexpr int kLegalPrograms = 3000;
constexpr int kPlantedPrograms = 2000;
constexpr int kBatch = 250;
constexpr int kMostLooks = 100'000;
constexpr int kLooksAfterProof = 30;

struct Outcome {
  std::vector<int> proven;
  bool proven_ranks_moved = false;
  bool suspected = false;
  bool gave_up = false;
};

Outcome watch(RandomProgram& program) {
  Outcome outcome;
  diagnosis::Prover prover(program.ranks);
  std::optional<diagnosis::Surveyor> surveyor;
  std::vector<int> progress_at_proof;
  int looks_left = kMostLooks;
  const auto watcher = [&](std::span<const std::byte> memory) {
    if (!surveyor) surveyor.emplace(diagnosis::Observer(memory), [](int /*rank*/) { return false; });
    if (outcome.proven.empty()) {
      outcome.proven = prover.step(surveyor->survey(prover.errands(), 0));
      outcome.suspected |= !prover.errands().suspects.empty();
      progress_at_proof = program.progress;
      if (!outcome.proven.empty()) looks_left = kLooksAfterProof;
    }
    for (const int rank : outcome.proven)
      outcome.proven_ranks_moved |= program.progress[rank] != progress_at_proof[rank];
    outcome.gave_up = --looks_left == 0;
    return !outcome.gave_up;
  };
  sim::run(
      program.ranks, program.seed,
      [&](shm::Host& host, shm::Tuning tuning) {
        tuning.long_wait = 0;
        const bool strict = program.seed % 7 == 0;
        if (strict) tuning.eager_bytes = shm::Tuning::kNoneEager;
        const auto process = std::make_unique<Process>(host, tuning);
        if (strict) process->be_strict([](std::uint64_t /*handle*/) { return nullptr; });
        program.run(*process);
      },
      watcher);
  return outcome;
}

int ranks_for(int seed) { return seed % 100 == 0 ? 24 : 2 + seed % 5; }

TEST(RandomPrograms, NoLegalOneIsEnded) {
  int suspected = 0;
  for (int seed = 0; seed < kLegalPrograms; ++seed) {
    RandomProgram program(ranks_for(seed), seed, false);
    const Outcome outcome = watch(program);
    ASSERT_EQ(outcome.proven, std::vector<int>()) << "seed " << seed;
    ASSERT_FALSE(outcome.gave_up) << "seed " << seed;
    suspected += outcome.suspected;
  }
  // The graph alone would have ended these, so the test does put the looks to work.
  EXPECT_GT(suspected, kLegalPrograms / 100);
}

[[noreturn]] void exit_with_failures(int first_seed) {
  int failures = 0;
  for (int seed = first_seed; seed < first_seed + kBatch; ++seed) {
    RandomProgram program(ranks_for(seed), seed, true);
    const Outcome outcome = watch(program);
    const bool early = std::max(program.progress[0], program.progress[1]) < program.planted_at;
    const bool bystander_blamed =
        program.has_bystander && !outcome.proven.empty() && outcome.proven.back() == program.ranks - 1;
    if (!outcome.proven.empty() && !outcome.proven_ranks_moved && !early && !bystander_blamed) continue;
    std::fprintf(stderr, "seed %d: %zu ranks proven stuck, moved %d, early %d\n", seed, outcome.proven.size(),
                 outcome.proven_ranks_moved, early);
    ++failures;
  }
  _exit(failures > 0 || testing::Test::HasFailure());
}

// A stuck rank is never destroyed, so each batch has a process of its own.
TEST(RandomPrograms, EveryOneWithAPlantedDeadlockIsEnded) {
  for (int first = 0; first < kPlantedPrograms; first += kBatch)
    EXPECT_EXIT(exit_with_failures(first), testing::ExitedWithCode(0), "");
}

}  // namespace
}  // namespace shoal::test
