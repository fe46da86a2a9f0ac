// What `--strict` demands of the program's messages. A breach ends the job whatever the error handler, since
// it is often found in a later call than the one that was wrong.
#pragma once

#include <functional>
#include <map>
#include <unordered_map>

#include "p2p/inspector.hpp"

namespace shoal {

class Process;

class Strictness final : public p2p::Inspector {
 public:
  // Turns the handle in a call's record into its datatype, or into null.
  using Resolver = std::function<const Datatype*(std::uint64_t handle)>;

  Strictness(Process& process, Resolver resolver) : process_(process), resolver_(std::move(resolver)) {}

  [[noreturn]] void reject(ErrorClass kind, std::string_view breach) const;
  // "a receive from rank 1 with tag 7 on MPI_COMM_WORLD"
  std::string describe(const diagnosis::Item& item) const;
  std::string describe(const p2p::Transfer& transfer) const;
  // Of the data that the current call sends.
  TypeMark mark_of_send(Bytes bytes) const;

 private:
  struct Run {
    std::intptr_t begin;
    std::intptr_t end;
  };
  struct Watched {
    Ref<const Datatype> type;  // null if unknown
    std::optional<std::size_t> checksum;
    std::vector<Run> runs;
  };
  struct Claim {
    std::intptr_t end;
    const p2p::Transfer* receive;
  };

  void prepared(p2p::Transfer& transfer) override;
  void starting(p2p::Transfer& transfer) override;
  void matched(const p2p::Transfer& receive, const p2p::Announcement& about) override;
  void finished(const p2p::Transfer& transfer) override;

  const Datatype* given_type(bool receiving, Bytes bytes) const;
  static bool add_runs(const Definition& type, std::intptr_t base, Count count, std::vector<Run>& runs);
  void claim_memory(const p2p::Transfer& receive, std::vector<Run>& runs);

  Process& process_;
  Resolver resolver_;
  std::unordered_map<const p2p::Transfer*, Watched> watched_;
  std::map<std::intptr_t, Claim> claims_;  // the memory of pending receives, by its first byte
};

}  // namespace shoal
