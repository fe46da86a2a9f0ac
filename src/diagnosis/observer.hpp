// Reads the journals of a job from outside it. It takes no offset or length on trust,
// since a program that crashes may have scribbled on them first.
#pragma once

#include <memory>

#include "diagnosis/journal.hpp"
#include "diagnosis/profile.hpp"
#include "diagnosis/stall.hpp"
#include "diagnosis/system.hpp"

namespace shoal::diagnosis {

struct Published {
  std::uint64_t epoch;
  shm::Nanoseconds since;
  Stall stall;

  auto fields() { return std::tie(epoch, since, stall); }
};

// All that one rank's page held at a moment.
struct Snapshot {
  int pid = 0;  // 0 until it has called MPI_Init
  bool in_call = false;
  std::vector<Record> calls;  // the oldest first
  Spellings spellings{};
  Protocols protocols{};
  std::optional<Published> published;
  Dispute dispute{};
  std::vector<Address> backtrace;
  bool crashed = false;
  std::string fault;
  std::vector<Module> modules;
  std::string places;
  std::optional<ProcessState> process;
  std::string host;                // empty in a job on one node
  bool silent = false;             // its host did not answer
  std::optional<Profile> profile;  // only where it has been asked for

  auto fields() {
    return std::tie(pid, in_call, calls, spellings, protocols, published, dispute, backtrace, crashed, fault,
                    modules, places, process, host, silent, profile);
  }
  const Stall* stall() const { return published ? &published->stall : nullptr; }
};

class Observer {
 public:
  explicit Observer(std::span<const std::byte> memory) : memory_(memory) {}
  // Maps a job's memory file, which only a Surveyor needs to write.
  static Result<Observer> open(int file, bool writable = false);

  // 0 until a rank has joined.
  int size() const;
  const shm::Bell& bell(int rank) const { return shm::Node::bell_in(memory_.data(), rank); }
  const Page* page(int rank) const;  // null until that rank has joined
  std::optional<Published> published(int rank) const;
  Snapshot snapshot(int rank) const;
  std::vector<Snapshot> snapshots() const;
  std::optional<Profile> profile(int rank) const;

 private:
  bool holds(shm::Offset offset, Bytes bytes) const {
    return offset > 0 && bytes >= 0 && offset <= std::ssize(memory_) - bytes;
  }

  std::span<const std::byte> memory_;
  std::shared_ptr<void> mapping_;
};

}  // namespace shoal::diagnosis
