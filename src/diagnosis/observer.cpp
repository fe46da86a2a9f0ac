#include "diagnosis/observer.hpp"

#include <sys/mman.h>
#include <sys/stat.h>

#include <algorithm>

namespace shoal::diagnosis {

Result<Observer> Observer::open(int file, bool writable) {
  struct stat status {};
  if (fstat(file, &status) != 0) return system_error("cannot inspect the job's shared memory");
  const auto bytes = static_cast<std::size_t>(status.st_size);
  void* mapping =
      mmap(nullptr, bytes, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED | MAP_NORESERVE, file, 0);
  if (mapping == MAP_FAILED) return system_error("cannot map the job's shared memory");
  madvise(mapping, bytes, MADV_DONTDUMP);
  Observer observer({static_cast<const std::byte*>(mapping), bytes});
  observer.mapping_ = {mapping, [bytes](void* start) { munmap(start, bytes); }};
  return observer;
}

int Observer::size() const {
  const int ranks = shm::Node::size_in(memory_.data());
  return ranks > 0 && shm::Node::least_bytes(ranks) <= std::ssize(memory_) ? ranks : 0;
}

const Page* Observer::page(int rank) const {
  const shm::Offset offset = bell(rank).journal.load(std::memory_order_acquire);
  if (!holds(offset, sizeof(Page)) || offset % alignof(Page) != 0) return nullptr;
  return reinterpret_cast<const Page*>(memory_.data() + offset);
}

std::optional<Published> Observer::published(int rank) const {
  const Page* from = page(rank);
  const std::uint64_t epoch = from ? from->epoch.load() : 0;
  if (epoch % 2 == 0) return std::nullopt;
  constexpr Bytes kLongest = 64 * kMiB;
  const shm::Offset offset = from->stall;
  const Bytes length = from->stall_bytes;
  const shm::Nanoseconds since = from->stalled_at;
  if (!holds(offset, length) || length > kLongest) return std::nullopt;
  const std::string bytes(reinterpret_cast<const char*>(memory_.data() + offset), length);
  std::atomic_thread_fence(std::memory_order_acquire);
  if (from->epoch.load() != epoch) return std::nullopt;
  std::optional<Stall> stall = Stall::decode(bytes);
  if (!stall) return std::nullopt;
  return Published{epoch, since, std::move(*stall)};
}

Snapshot Observer::snapshot(int rank) const {
  const Page* from = page(rank);
  if (!from) return {};
  const std::uint64_t cursor = from->cursor;
  Snapshot snapshot{.pid = from->pid, .in_call = cursor % 2 == 1, .spellings = from->spellings};
  for (std::uint64_t age = std::min(cursor / 2, Page::kRecords); age-- > 0;)
    snapshot.calls.push_back(from->records[(cursor / 2 - age) % Page::kRecords]);
  snapshot.published = published(rank);
  snapshot.protocols = from->protocols;
  snapshot.dispute = from->dispute;
  snapshot.backtrace.assign(from->backtrace.begin(),
                            std::find(from->backtrace.begin(), from->backtrace.end(), 0));
  snapshot.crashed = from->crashed;
  snapshot.fault.assign(from->fault.begin(), std::find(from->fault.begin(), from->fault.end(), '\0'));
  snapshot.modules = read_modules(from->modules);
  snapshot.places.assign(from->places.data(), from->places.size());
  snapshot.places.resize(snapshot.places.find_last_not_of('\0') + 1);
  snapshot.process = process_state(snapshot.pid);
  return snapshot;
}

std::optional<Profile> Observer::profile(int rank) const {
  const shm::Offset offset = page(rank) ? page(rank)->profile : 0;
  const int ranks = size();
  if (!holds(offset, sizeof(ProfilePage)) || offset % alignof(ProfilePage) != 0) return std::nullopt;
  const auto& from = *reinterpret_cast<const ProfilePage*>(memory_.data() + offset);
  Profile profile{from.totals};
  const Count room = profile.totals.span_room;
  const Count spans = profile.totals.spans;
  if (spans < 0 || room < 0 || room > ProfilePage::kMostSpans ||
      !holds(offset, ProfilePage::bytes_for(ranks, room)))
    return std::nullopt;
  for (const Site& site : from.sites)
    if (site.calls > 0) profile.sites.push_back(site);
  const auto* partners = reinterpret_cast<const Partner*>(&from + 1);
  for (int other = 0; other < ranks; ++other)
    if (partners[other].messages > 0 || partners[other].awaited > 0)
      profile.partners[other] = partners[other];
  const auto* ring = reinterpret_cast<const Span*>(partners + ranks);
  for (Count i = spans - std::min(spans, room); i < spans; ++i) profile.spans.push_back(ring[i % room]);
  return profile;
}

std::vector<Snapshot> Observer::snapshots() const {
  std::vector<Snapshot> all(size());
  for (int rank = 0; rank < std::ssize(all); ++rank) all[rank] = snapshot(rank);
  return all;
}

}  // namespace shoal::diagnosis
