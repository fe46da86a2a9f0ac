// Who a peer number stands for. Numbers below the job's size are its ranks. Higher ones are processes of
// other jobs, in the order in which this process met them, and mean nothing elsewhere.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "shm/host.hpp"

namespace shoal::p2p {

// What a process is called everywhere.
struct Name {
  std::uint64_t job;
  int rank;

  auto operator<=>(const Name&) const = default;  // NOLINT(modernize-use-nullptr)
};

// Equal for processes that share a memory file, whoever computes it.
using NodeKey = std::uint64_t;

class Directory {
 public:
  explicit Directory(const shm::Host& host) : host_(host) {}

  // A near peer maps this rank's memory file. All others are far, and are reached by messages alone.
  bool near(int peer) const { return !foreign(peer) && host_.node_of(peer) == host_.node_of(host_.rank); }
  bool foreign(int peer) const { return peer >= host_.size; }
  NodeKey node_of(int peer) const;
  Name name_of(int peer) const { return foreign(peer) ? entry(peer).name : Name{host_.job_id, peer}; }
  // Of a foreign peer.
  const std::string& address_of(int peer) const { return entry(peer).address; }
  // "rank 3", with its job if that is another.
  std::string describe(int peer) const;

  // The number of a process that is known, or else -1.
  int find(const Name& name) const;
  // Returns the process's number, which is new if it is not known. An empty address can be made up for later.
  int add(const Name& name, NodeKey node, std::string_view address);

 private:
  struct Entry {
    Name name;
    NodeKey node;
    std::string address;
  };

  const Entry& entry(int peer) const { return entries_[peer - host_.size]; }

  const shm::Host& host_;
  std::vector<Entry> entries_;
  std::map<Name, int> numbers_;
};

}  // namespace shoal::p2p
