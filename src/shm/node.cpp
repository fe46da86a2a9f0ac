#include "shm/node.hpp"

#include <cstring>

namespace shoal::shm {
namespace {

constexpr int kPageBits = 36;  // of a stack's head; the rest counts its changes
constexpr std::uint64_t kPageMask = (std::uint64_t{1} << kPageBits) - 1;
constexpr Bytes kDiscardBytes = 1 * kMiB;

int size_class(Bytes bytes) {
  return static_cast<int>(std::bit_width(static_cast<std::uint64_t>(std::max(bytes, kPage) - 1)));
}

std::uint64_t replaced(std::uint64_t head, std::uint64_t page) { return ((head | kPageMask) + 1) | page; }

Offset first_pages_for(int ranks) { return 2 * kPage + round_up(ranks * Bytes{sizeof(Bell)}, kPage); }
Offset heap_for(int ranks) { return first_pages_for(ranks) + (ranks + 1) * kPage; }

}  // namespace

Bytes Node::least_bytes(int ranks) { return heap_for(ranks) + ranks * kJournalBytes + 1 * kMiB; }

Node::Node(Host& host, const Tuning& tuning)
    : host(host),
      tuning(tuning),
      rank(host.rank),
      size(host.size),
      memory_(host.memory),
      first_pages_(first_pages_for(size)),
      heap_(heap_for(size)),
      known_(heap_) {
  host.open(known_);
  header().size.store(size);
  bell(rank).cpu.store(host.only_cpu + 1, std::memory_order_relaxed);
  Bytes smallest = header().smallest.load();
  while ((smallest == 0 || smallest > host.memory_bytes) &&
         !header().smallest.compare_exchange_weak(smallest, host.memory_bytes)) {
  }
}

void Node::catch_up() const {
  known_ = heap_ + header().used.load(std::memory_order_relaxed);
  host.open(known_);
}

Offset Node::extend(Bytes bytes, Bytes alignment) {
  Bytes used = header().used.load(std::memory_order_relaxed);
  for (;;) {
    const Bytes start = round_up(used, alignment);
    if (bytes > header().smallest.load(std::memory_order_relaxed) - heap_ - start) return 0;
    if (header().used.compare_exchange_weak(used, start + bytes, std::memory_order_relaxed))
      return heap_ + start;
  }
}

Offset Node::reserve(Bytes bytes) {
  const Offset block = extend(bytes, 2 * kCacheLine);
  if (block == 0)
    host.abort(fail(ErrorClass::no_mem,
                    "cannot get {} more bytes: the job has used up its {} bytes of shared memory", bytes,
                    header().smallest.load()));
  if (bytes > 4 * kPage && bytes < kDiscardBytes) host.prepare(at(block) - block % kPage, bytes);
  return block;
}

Offset Node::allocate(Bytes bytes) {
  auto& stack = header().freed[size_class(bytes)];
  for (std::uint64_t head = stack.load(std::memory_order_acquire); head & kPageMask;) {
    const auto block = static_cast<Offset>(head & kPageMask) * kPage;
    auto& next = *at<std::atomic<std::uint64_t>>(block);
    if (stack.compare_exchange_weak(head, replaced(head, next.load(std::memory_order_relaxed) & kPageMask),
                                    std::memory_order_acquire)) {
      next.store(0, std::memory_order_relaxed);
      return block;
    }
  }
  return extend(Bytes{1} << size_class(bytes), kPage);
}

void Node::free(Offset block, Bytes bytes) {
  // A size class is discarded always or never. A network library of a rank that had the block before would
  // not see its pages go (net/registrations.hpp).
  if (size_class(bytes) > size_class(kDiscardBytes))
    host.discard(at(block), round_up(bytes, kPage));
  else
    std::memset(at(block), 0, round_up(bytes, kPage));
  auto& stack = header().freed[size_class(bytes)];
  std::uint64_t head = stack.load(std::memory_order_relaxed);
  do {
    at<std::atomic<std::uint64_t>>(block)->store(head & kPageMask, std::memory_order_relaxed);
  } while (!stack.compare_exchange_weak(head, replaced(head, block / kPage), std::memory_order_release));
}

void Node::ring(int whom, bool only_if_awaited) const {
  Bell& target = bell(whom);
  std::uint32_t word = target.word.load(std::memory_order_acquire);
  if (only_if_awaited) {
    const int awaited = target.awaited.load(std::memory_order_relaxed);
    if (awaited != rank && awaited != kAnybody) return;
  }
  if ((word & 1) && target.word.compare_exchange_strong(word, word + 1)) host.wake(target.word);
}

}  // namespace shoal::shm
