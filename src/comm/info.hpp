// MPI_Info: pairs of text in the order in which their keys were first set. Needs no Process. The limits on
// lengths differ between the ABIs, so they are the bindings' to check.
#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "base/error.hpp"
#include "base/object.hpp"

namespace shoal {

// The value of the key "mpi_memory_alloc_kinds". Every call takes all of them, whether or not they were asked
// for.
inline constexpr std::string_view kMemoryKinds = "mpi,system,cuda";
// Whether a list such as "system,cuda:device" names only those.
bool are_supported_kinds(std::string_view list);

class Info final : public Object {
 public:
  struct Entry {
    std::string key;
    std::string value;
  };

  // MPI_Info_create_env: what is known without a job. Empty `arguments` stand for the process's own.
  static Ref<Info> of_environment(std::span<const char* const> arguments = {});

  Ref<Info> dup() const;
  void set(std::string_view key, std::string_view value);
  const std::string* find(std::string_view key) const;  // null if not set
  Error erase(std::string_view key);
  // Drops the keys that are too long. Such values are cut to one character less than the limit, because many
  // programs leave no room for a terminator beyond it.
  void limit(std::size_t longest_key, std::size_t longest_value);
  int size() const { return static_cast<int>(entries_.size()); }
  Result<std::string_view> nth_key(int n) const;

 private:
  std::vector<Entry> entries_;
};

}  // namespace shoal
