#include "sim/simulator.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstring>
#include <memory>
#include <random>
#include <vector>

namespace shoal::sim {
namespace {

constexpr Bytes kMemoryBytes = 8192 * kMiB;
constexpr Bytes kStackBytes = 512 * kKiB;

class Mapping {
 public:
  explicit Mapping(Bytes bytes)
      : bytes_(bytes),
        start_(mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1,
                    0)) {
    if (start_ == MAP_FAILED) throw std::bad_alloc();
  }
  Mapping(const Mapping&) = delete;
  ~Mapping() { munmap(start_, bytes_); }

  std::byte* start() const { return static_cast<std::byte*>(start_); }

 private:
  Bytes bytes_;
  void* start_;
};

class Fiber;

struct Scheduler {
  std::mt19937_64 random;
  const Program& program;
  shm::Tuning tuning{};
  shm::Nanoseconds clock = 0;
  std::vector<Fiber*> runnable;
  std::vector<Fiber*> sleeping;
  ucontext_t context{};
  bool aborted = false;
};

class Fiber final : public shm::Host {
 public:
  explicit Fiber(Scheduler& scheduler) : scheduler_(scheduler) {
    getcontext(&context_);
    context_.uc_stack = {stack_.start(), 0, kStackBytes};
    context_.uc_link = &scheduler.context;
    const auto self = reinterpret_cast<std::uintptr_t>(this);
    makecontext(&context_, reinterpret_cast<void (*)()>(&begin), 2, static_cast<unsigned>(self >> 32),
                static_cast<unsigned>(self));
  }

  void resume() { swapcontext(&scheduler_.context, &context_); }

  shm::Nanoseconds now() override { return ++scheduler_.clock; }

  void yield() override {
    scheduler_.runnable.push_back(this);
    suspend();
  }

  void sleep(std::atomic<std::uint32_t>& word, std::uint32_t seen, shm::Nanoseconds /*limit*/) override {
    if (word != seen) return yield();
    word_ = &word;
    scheduler_.sleeping.push_back(this);
    suspend();
  }

  void wake(std::atomic<std::uint32_t>& word) override {
    std::erase_if(scheduler_.sleeping, [&](Fiber* sleeper) {
      if (sleeper->word_ == &word) scheduler_.runnable.push_back(sleeper);
      return sleeper->word_ == &word;
    });
    if (scheduler_.random() % 2 == 0) yield();
  }

  void discard(std::byte* pages, Bytes bytes) override { madvise(pages, bytes, MADV_DONTNEED); }

  void abort(const Error& cause) override {
    ADD_FAILURE() << "rank " << rank << " aborted: " << cause.message();
    scheduler_.aborted = true;
    for (;;) suspend();
  }

 private:
  static void begin(unsigned high, unsigned low) {
    auto& self = *reinterpret_cast<Fiber*>(std::uintptr_t{high} << 32 | low);
    self.scheduler_.program(self, self.scheduler_.tuning);
  }

  void suspend() { swapcontext(&context_, &scheduler_.context); }

  Scheduler& scheduler_;
  Mapping stack_{kStackBytes};
  ucontext_t context_{};
  std::atomic<std::uint32_t>* word_ = nullptr;
};

// One seed in four keeps the real sizes.
shm::Tuning draw_tuning(const shm::Host& host, std::mt19937_64& random) {
  shm::Tuning tuning = shm::Tuning::for_host(host);
  tuning.crowded = true;
  tuning.spins = static_cast<int>(random() % 3);
  tuning.patience = random() % 2 == 0 ? 0 : 8;
  if (random() % 4 == 0) return tuning;
  const auto power = [&](Bytes least, int doublings) { return least << random() % (doublings + 1); };
  tuning.ring_bytes = power(2 * kKiB, 1);
  tuning.eager_bytes = power(32, 3);
  tuning.piece_bytes = power(128, 2);
  tuning.pipe_bytes = power(2 * tuning.piece_bytes, 2);
  tuning.absorb_bytes = tuning.pipe_bytes;
  tuning.peer_budget = power(tuning.pipe_bytes, 2);
  tuning.rank_budget = power(tuning.peer_budget, 2);
  tuning.held_budget = power(4 * kKiB, 8);
  tuning.round_bytes = power(256, 4);
  tuning.board_budget = power(tuning.round_bytes, 3);
  tuning.direct_bytes = power(64, 6);
  tuning.stream_bytes = power(256, 6);
  tuning.far_bytes = power(1 * kKiB, 4);
  return tuning;
}

}  // namespace

void run(int ranks, std::uint64_t seed, const Program& program, const Watcher& watcher) {
  SCOPED_TRACE(text("{} ranks, seed {}", ranks, seed));
  const Mapping memory(kMemoryBytes);
  Scheduler scheduler{std::mt19937_64(seed), program};
  const int cpus = 1 + static_cast<int>(scheduler.random() % 8);
  std::vector<std::unique_ptr<Fiber>> fibers;
  for (int rank = 0; rank < ranks; ++rank) {
    Fiber& fiber = *fibers.emplace_back(std::make_unique<Fiber>(scheduler));
    fiber.memory = memory.start();
    fiber.memory_bytes = kMemoryBytes;
    fiber.rank = rank;
    fiber.size = ranks;
    fiber.cpus = cpus;
    scheduler.runnable.push_back(&fiber);
  }
  scheduler.tuning = draw_tuning(*fibers[0], scheduler.random);

  const Fiber* stopped = nullptr;
  while (!scheduler.runnable.empty() && !scheduler.aborted) {
    std::swap(scheduler.runnable[scheduler.random() % scheduler.runnable.size()], scheduler.runnable.back());
    Fiber* next = scheduler.runnable.back();
    scheduler.runnable.pop_back();
    if (next == stopped)
      scheduler.runnable.push_back(next);
    else
      next->resume();
    if (!watcher) continue;
    if (scheduler.random() % 128 == 0) stopped = stopped ? nullptr : fibers[scheduler.random() % ranks].get();
    if (scheduler.random() % 8 == 0 && !watcher({memory.start(), kMemoryBytes})) return;
    auto& sleeping = scheduler.sleeping;
    if (sleeping.empty() || !(scheduler.runnable.empty() || scheduler.random() % 4 == 0)) continue;
    std::swap(sleeping[scheduler.random() % sleeping.size()], sleeping.back());
    scheduler.runnable.push_back(sleeping.back());
    sleeping.pop_back();
  }
  if (!scheduler.aborted && !scheduler.sleeping.empty())
    ADD_FAILURE() << scheduler.sleeping.size() << " ranks sleep for ever, among them rank "
                  << scheduler.sleeping.front()->rank;
}

}  // namespace shoal::sim
