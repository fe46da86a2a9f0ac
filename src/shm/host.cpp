#include "shm/host.hpp"

#include <linux/futex.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <climits>
#include <ctime>

#include "job/resources.hpp"
#include "job/system.hpp"
#include "net/sentry.hpp"
#include "net/transport.hpp"
#include "shm/node.hpp"

namespace shoal::shm {
namespace {

constexpr Nanoseconds kSecond = 1'000'000'000;

class Linux final : public Host {
 public:
  Linux(job::Job& job, void* mapping, Bytes bytes) : job_(job) {
    memory = static_cast<std::byte*>(mapping);
    memory_bytes = bytes;
    rank = job.rank;
    size = job.size;
    cpus = job.cpus;
    job_id = job.id;
    nodes = job.nodes;
    node_by_rank = job.node_by_rank;
    if (job::allowed_cpus() == 1) only_cpu = sched_getcpu();
    open(kPage);
    // CPUs may differ, and the ranks must not, so the first to look decides.
    std::atomic<job::Caches>& known = Node::caches_in(memory);
    if (known.load().last_sharers == 0) known.compare_exchange_strong(caches, job::caches_of(sched_getcpu()));
    caches = known.load();
  }
  ~Linux() override { munmap(memory, memory_bytes); }

  Nanoseconds now() override {
    timespec time{};
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * kSecond + time.tv_nsec;
  }

  void yield() override { sched_yield(); }

  void sleep(std::atomic<std::uint32_t>& word, std::uint32_t seen, Nanoseconds limit) override {
    const timespec timeout{limit / kSecond, limit % kSecond};
    syscall(SYS_futex, &word, FUTEX_WAIT, seen, &timeout);
  }

  void wake(std::atomic<std::uint32_t>& word) override { wake_sleepers(word); }

  void tell(std::string_view line) override {
    job::write_all(STDERR_FILENO, std::string(line) + job_.disputed_calls());
  }

  // The rest stays closed, or mlockall() and Valgrind's search for leaks would touch every page of it.
  void open(Bytes bytes) override {
    if (bytes <= open_) return;
    open_ = std::min(round_up(bytes + bytes / 4, 4 * kMiB), memory_bytes);
    if (mprotect(memory, open_, PROT_READ | PROT_WRITE) != 0)
      abort(system_error("cannot open shared memory"));
  }

  void prepare(std::byte* pages, Bytes bytes) override { madvise(pages, bytes, MADV_POPULATE_WRITE); }

  void discard(std::byte* pages, Bytes bytes) override {
    // The system's pages may be larger than Shoal's.
    const Bytes page = getpagesize();
    const Bytes head = std::min(round_up(pages - memory, page) - (pages - memory), bytes);
    Bytes whole = (bytes - head) / page * page;
    if (madvise(pages + head, whole, MADV_REMOVE) != 0) whole = 0;
    std::fill_n(pages, head, std::byte{});
    std::fill(pages + head + whole, pages + bytes, std::byte{});
  }

  net::Opened open_transport(net::Reach reach, net::Listener& listener) override {
    return reach == net::Reach::machine ? net::open_unix(listener) : net::open_network(listener);
  }
  Error publish(std::string_view address) override { return job_.publish(address); }
  Result<std::string> address_of(int of) override { return job_.address_of(of); }
  bool has_ended(int of) override { return job_.has_ended(of); }

  Error watch(int descriptor, std::atomic<std::uint32_t>& bell) override {
    if (!sentry_) {
      SHOAL_LET(sentry, net::Sentry::start([&bell](int /*descriptor*/) {
                  std::uint32_t word = bell.load();
                  if ((word & 1) && bell.compare_exchange_strong(word, word + 1)) wake_sleepers(bell);
                }));
      sentry_ = std::move(sentry);
    }
    return sentry_->watch(descriptor);
  }
  void unwatch() override { sentry_.reset(); }

  void abort(const Error& cause) override {
    job_.abort(static_cast<int>(cause.kind()), text("shoal: rank {}: {}", rank, cause.message()));
    __builtin_unreachable();
  }

 private:
  job::Job& job_;
  Bytes open_ = 0;
  std::unique_ptr<net::Sentry> sentry_;
};

}  // namespace

int Host::ranks_on_node() const {
  return nodes == 1 ? size
                    : static_cast<int>(std::count(node_by_rank.begin(), node_by_rank.end(), node_of(rank)));
}

void wake_sleepers(const std::atomic<std::uint32_t>& word) { syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX); }

Result<std::unique_ptr<Host>> make_host(job::Job& job) {
  struct stat file {};
  if (fstat(job.memory, &file) != 0) return system_error("cannot inspect the job's shared memory");
  // Only address space is taken, but `ulimit -v` and Valgrind ration that too.
  rlimit space{};
  getrlimit(RLIMIT_AS, &space);
  auto bytes = static_cast<Bytes>(std::min<rlim_t>(file.st_size, space.rlim_cur / 8));
  const Bytes least = Node::least_bytes(job.size);
  if (bytes < least)
    return fail(ErrorClass::no_mem,
                "{} ranks need {} bytes of shared memory, but `ulimit -v` or `ulimit -f` allows only {}",
                job.size, least, bytes);
  for (; bytes >= least; bytes /= 2) {
    void* mapping = mmap(nullptr, bytes, PROT_NONE, MAP_SHARED | MAP_NORESERVE, job.memory, 0);
    if (mapping == MAP_FAILED) continue;
    madvise(mapping, bytes, MADV_DONTDUMP);
    return std::unique_ptr<Host>(new Linux(job, mapping, bytes));
  }
  return system_error("cannot map the job's shared memory");
}

}  // namespace shoal::shm
