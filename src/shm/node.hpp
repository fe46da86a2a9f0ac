// One rank's view of the memory that the ranks of a node share: a bell for each rank, and a heap. Every
// rank maps all of it, so an offset means the same to all; pages cost nothing until they are touched. All
// zeros is the valid first state, so no rank waits for another to start.
#pragma once

#include <array>
#include <atomic>
#include <bit>
#include <span>

#include "shm/host.hpp"
#include "shm/tuning.hpp"

namespace shoal::shm {

using Offset = std::int64_t;  // from the start of the shared memory; 0 is "none"

inline constexpr Bytes kPage = 4 * kKiB;
inline constexpr Bytes kJournalBytes = 48 * kKiB;  // each rank reserves this much as it starts

// Whose posts a sleeping rank waits for, if not one rank's.
inline constexpr int kNobody = -1;
inline constexpr int kAnybody = -2;

// Starts to fetch a line that a peer has read, for writing.
inline void take_line(const void* line) {
#if defined(__x86_64__)
  asm volatile("prefetchw %0" : : "m"(*static_cast<const char*>(line)));
#else
  __builtin_prefetch(line, 1);
#endif
}

// Written only when its rank goes to sleep or gains a peer, so checking it costs peers a cache hit.
struct alignas(2 * kCacheLine) Bell {
  std::atomic<std::uint32_t> word;  // odd while a thread may sleep on it; each wake-up adds one
  std::atomic<int> awaited;         // published by the change of `word` to odd
  std::atomic<Offset> new_rings;    // a stack of rings opened to this rank; publishes their headers
  std::atomic<Offset> journal;      // see diagnosis/journal.hpp; publishes its first state
  std::atomic<bool> ended;          // its process is exiting; publishes its last packets
  std::atomic<int> cpu;             // one more than Host::only_cpu; a hint that publishes nothing
};

class Node {
 public:
  Node(Host& host, const Tuning& tuning);
  Node(const Node&) = delete;

  // The shortest mapping that a job of this size can start with.
  static Bytes least_bytes(int ranks);

  Host& host;
  const Tuning tuning;
  const int rank;
  const int size;

  // `offset` lies in something that a rank has reserved or allocated, all of which is then accessible.
  template <class T = std::byte>
  T* at(Offset offset) const {
    if (offset >= known_) [[unlikely]]
      catch_up();
    return reinterpret_cast<T*>(memory_ + offset);
  }
  Offset offset_of(const void* address) const { return static_cast<const std::byte*>(address) - memory_; }

  // Memory that was never used, and so is zero, for as long as the job runs. Ends the job if none is left.
  Offset reserve(Bytes bytes);
  // Zeroed whole pages that any rank may free, or 0 if none are left.
  Offset allocate(Bytes bytes);
  void free(Offset block, Bytes bytes);

  // Zeroed pages, one for each rank and one more, that all ranks know without agreeing on them.
  Offset first_pages() const { return first_pages_; }
  // A number above 0 that no other call on this node returns.
  std::uint64_t unique() { return header().numbers.fetch_add(1, std::memory_order_relaxed) + 1; }
  // A page in which the ranks keep what they know of the node's GPUs.
  std::byte* device_page() const { return at(kPage); }

  Bell& bell(int of) const { return reinterpret_cast<Bell*>(memory_ + kBells)[of]; }

  // Whether another rank is known to take turns with this one on a CPU.
  bool is_mate(int other) const {
    return other != rank && host.only_cpu >= 0 &&
           bell(other).cpu.load(std::memory_order_relaxed) == host.only_cpu + 1;
  }

  // Counts each rank at each stage of MPI_Finalize. Publishes all that it sent.
  std::atomic<int>& finalizing() const { return header().finalizing; }
  // True for the first caller on the node.
  bool first_to_note_short_block() const {
    return !header().short_block.load(std::memory_order_relaxed) && !header().short_block.exchange(true);
  }

  // For a process that has mapped the memory but is no rank. The size is 0 until a rank has started.
  static int size_in(const std::byte* memory) { return reinterpret_cast<const Header*>(memory)->size.load(); }
  static const Bell& bell_in(const std::byte* memory, int of) {
    return reinterpret_cast<const Bell*>(memory + kBells)[of];
  }

  // Zeros until a rank has looked at its caches.
  static std::atomic<job::Caches>& caches_in(std::byte* memory) {
    return reinterpret_cast<Header*>(memory)->caches;
  }

  // Called after publishing something. There is no fence between the two, because it would double the cost
  // of a small send. A sleeper makes up for that by looking again after its first, short, sleep.
  void wake(int whom) const {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (bell(whom).word.load(std::memory_order_relaxed) & 1) [[unlikely]]
      ring(whom, false);
  }
  // Called likewise. If it is false, none of them needs waking.
  bool any_may_sleep(std::span<const int> ranks) const {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    const Bell* const bells = &bell(0);
    std::uint32_t words = 0;
    for (const int whom : ranks) words |= bells[whom].word.load(std::memory_order_relaxed);
    return words & 1;
  }
  // As wake(), but only if that rank waits for this one's posts.
  void wake_if_awaited(int whom) const {
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (bell(whom).word.load(std::memory_order_relaxed) & 1) [[unlikely]]
      ring(whom, true);
  }

 private:
  struct Header {
    std::atomic<Bytes> used;      // of the heap
    std::atomic<Bytes> smallest;  // the shortest mapping of any rank; 0 before the first
    std::atomic<std::uint64_t> numbers;
    // Stacks of freed blocks by the logarithm of their size: a page number and a count against reuse.
    // Each publishes the zeroing of its blocks.
    std::array<std::atomic<std::uint64_t>, 64> freed;
    std::atomic<int> size;
    std::atomic<int> finalizing;
    std::atomic<bool> short_block;
    std::atomic<job::Caches> caches;
  };
  static constexpr Offset kBells = 2 * kPage;

  Header& header() const { return *reinterpret_cast<Header*>(memory_); }
  void catch_up() const;
  Offset extend(Bytes bytes, Bytes alignment);
  void ring(int whom, bool only_if_awaited) const;

  std::byte* const memory_;
  const Offset first_pages_;
  const Offset heap_;
  mutable Offset known_;  // the end of the heap when this rank last looked
};

}  // namespace shoal::shm
