#include "sim/simulator.hpp"

#include <gtest/gtest.h>
#include <sys/mman.h>
#include <ucontext.h>

#include <cstring>
#include <memory>
#include <random>
#include <vector>

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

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
  Network network;
  std::vector<Fiber*> fibers;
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
    context_.uc_stack = {};  // or AddressSanitizer wipes what it knows of the stack at every switch
  }

#ifdef __SANITIZE_ADDRESS__
  // An abandoned rank never returns, nor frees what it holds. A copy of its stack keeps that from being a
  // leak.
  ~Fiber() override {
    static auto& remains = *new std::vector<std::pair<ucontext_t, std::vector<std::byte>>>;
    std::byte* top = stack_.start() + kStackBytes;
    __asan_unpoison_memory_region(stack_.start(), kStackBytes);
    if (suspended_at_) remains.emplace_back(context_, std::vector(suspended_at_, top));
  }
#endif

  shm::Tuning tuning{};
  Traffic traffic;
  Tamperer tamperer;
  std::string* expected_abort = nullptr;
  int first_of_job = 0;  // among all fibers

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
    rouse(word);
    if (scheduler_.random() % 2 == 0) yield();
  }

  void discard(std::byte* pages, Bytes bytes) override { madvise(pages, bytes, MADV_DONTNEED); }

  net::Opened open_transport(net::Reach /*reach*/, net::Listener& listener) override {
    return scheduler_.network.open(listener, traffic, tamperer, [this] {
      std::atomic<std::uint32_t>* bell = std::exchange(watched_, nullptr);
      if (!bell || !(*bell & 1)) return;
      ++*bell;
      rouse(*bell);
    });
  }

  Error publish(std::string_view address) override {
    address_ = address;
    return {};
  }

  Result<std::string> address_of(int of) override {
    ++traffic.lookups;
    const Fiber& other = *scheduler_.fibers[first_of_job + of];
    while (other.address_.empty()) yield();
    return other.address_;
  }

  bool has_ended(int of) override { return scheduler_.fibers[first_of_job + of]->ended_; }

  Error watch(int /*descriptor*/, std::atomic<std::uint32_t>& bell) override {
    watched_ = &bell;
    return {};
  }

  void abort(const Error& cause) override {
    if (expected_abort)
      *expected_abort = cause.message();
    else
      ADD_FAILURE() << "rank " << rank << " aborted: " << cause.message();
    scheduler_.aborted = true;
    for (;;) suspend();
  }

 private:
  static void begin(unsigned high, unsigned low) {
    auto& self = *reinterpret_cast<Fiber*>(std::uintptr_t{high} << 32 | low);
    self.scheduler_.program(self, self.tuning);
    self.ended_ = true;
  }

  void rouse(const std::atomic<std::uint32_t>& word) {
    std::erase_if(scheduler_.sleeping, [&](Fiber* sleeper) {
      if (sleeper->word_ == &word) scheduler_.runnable.push_back(sleeper);
      return sleeper->word_ == &word;
    });
  }

  [[gnu::noinline]] void suspend() {
    suspended_at_ = static_cast<std::byte*>(__builtin_frame_address(0));
    swapcontext(&context_, &scheduler_.context);
    suspended_at_ = nullptr;
  }

  Scheduler& scheduler_;
  Mapping stack_{kStackBytes};
  ucontext_t context_{};
  std::byte* suspended_at_ = nullptr;
  std::atomic<std::uint32_t>* word_ = nullptr;
  std::atomic<std::uint32_t>* watched_ = nullptr;
  std::string address_;
  bool ended_ = false;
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
  tuning.far_packet = 2 * tuning.piece_bytes;
  tuning.far_window = tuning.peer_budget;
  tuning.far_bulk = tuning.direct_bytes;
  tuning.far_block = 4 * tuning.round_bytes;
  tuning.shuttle_bytes = power(tuning.round_bytes, 3);
  tuning.shuttles = static_cast<int>(random() % 5);
  return tuning;
}

// Nodes are numbered in the order of their lowest ranks.
std::vector<int> place(const Cluster& cluster, std::mt19937_64 random) {
  if (cluster.nodes == 1) return {};
  std::vector<int> nodes(cluster.ranks);
  const auto style = random() % 3;
  for (int rank = 0; rank < cluster.ranks; ++rank) {
    const bool drawn = style == 2 && rank >= cluster.nodes;
    nodes[rank] = style == 0 ? rank * cluster.nodes / cluster.ranks
                             : static_cast<int>((drawn ? random() : rank) % cluster.nodes);
  }
  if (style == 2) std::shuffle(nodes.begin(), nodes.end(), random);
  std::vector<int> numbers(cluster.nodes, -1);
  int next = 0;
  for (int& node : nodes) {
    if (numbers[node] < 0) numbers[node] = next++;
    node = numbers[node];
  }
  return nodes;
}

}  // namespace

const Traffic& traffic_of(const shm::Host& host) { return static_cast<const Fiber&>(host).traffic; }

void tamper_with_packets_of(shm::Host& host, Tamperer tamperer) {
  static_cast<Fiber&>(host).tamperer = std::move(tamperer);
}

void expect_abort_of(shm::Host& host, std::string& cause) {
  static_cast<Fiber&>(host).expected_abort = &cause;
}

void run(Cluster cluster, std::uint64_t seed, const Program& program, const Watcher& watcher) {
  SCOPED_TRACE(text("{} ranks on {} nodes, seed {}", cluster.ranks, cluster.nodes, seed));
  const int ranks = cluster.ranks * cluster.jobs;
  const Bytes memory_bytes = cluster.nodes > 64 ? kMemoryBytes / 8 : kMemoryBytes;
  const Mapping memory(memory_bytes * cluster.nodes * cluster.jobs);
  const std::vector<int> placement = place(cluster, std::mt19937_64(~seed));
  Scheduler scheduler{std::mt19937_64(seed), program, Network(seed, cluster.reports_ends)};
  const int cpus = 1 + static_cast<int>(scheduler.random() % 8);
  // Every node draws alike, so that they differ only as real ones do.
  const std::mt19937_64 before_tuning = scheduler.random;
  std::vector<std::optional<shm::Tuning>> tunings(cluster.nodes);
  std::vector<std::unique_ptr<Fiber>> fibers;
  for (int i = 0; i < ranks; ++i) {
    Fiber& fiber = *fibers.emplace_back(std::make_unique<Fiber>(scheduler));
    const int job = i / cluster.ranks;
    fiber.rank = i % cluster.ranks;
    fiber.size = cluster.ranks;
    fiber.cpus = cpus;
    fiber.only_cpu = seed % 2 == 0 ? -1 : i % cpus;
    fiber.job_id = 1 + job;
    fiber.first_of_job = job * cluster.ranks;
    fiber.nodes = cluster.nodes;
    fiber.node_by_rank = placement;
    const int node = fiber.node_of(fiber.rank);
    fiber.memory = memory.start() + (job * cluster.nodes + node) * memory_bytes;
    fiber.memory_bytes = memory_bytes;
    if (!tunings[node]) tunings[node] = draw_tuning(fiber, scheduler.random = before_tuning);
    fiber.tuning = *tunings[node];
    scheduler.fibers.push_back(&fiber);
    scheduler.runnable.push_back(&fiber);
  }

  const Fiber* stopped = nullptr;
  while (!scheduler.aborted) {
    do scheduler.network.deliver(scheduler.runnable.empty());
    while (scheduler.runnable.empty() && !scheduler.network.empty());
    if (scheduler.runnable.empty()) break;
    std::swap(scheduler.runnable[scheduler.random() % scheduler.runnable.size()], scheduler.runnable.back());
    Fiber* next = scheduler.runnable.back();
    scheduler.runnable.pop_back();
    if (next == stopped)
      scheduler.runnable.push_back(next);
    else
      next->resume();
    if (!watcher) continue;
    if (scheduler.random() % 128 == 0) stopped = stopped ? nullptr : fibers[scheduler.random() % ranks].get();
    if (scheduler.random() % 8 == 0 && !watcher({memory.start(), static_cast<std::size_t>(memory_bytes)}))
      return;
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
