// An Error as plain bytes, in which a rank tells those that its failure reaches why they fail. Only a job's
// first failure is shown, and that may be any of theirs. All zeros is no failure.
#pragma once

#include <array>
#include <cstdint>
#include <cstring>
#include <span>

#include "base/error.hpp"

namespace shoal {

class Cause {
 public:
  Cause() = default;
  // `rank` is the one that has failed, as the others' call counts. A long text loses its middle.
  [[gnu::cold]] Cause(const Error& error, int rank);

  // At any alignment.
  static Cause at(const std::byte* from) {
    Cause cause;
    std::memcpy(&cause, from, sizeof cause);
    return cause;
  }
  std::span<const std::byte> put(std::byte* to) const {
    std::memcpy(to, this, sizeof *this);
    return {to, sizeof *this};
  }

  explicit operator bool() const { return kind_ != 0; }
  // For the others. It is a proper Error whatever bytes a peer has sent.
  [[gnu::cold]] Error report() const;

 private:
  std::uint8_t kind_ = 0;
  std::array<char, 115> words_{};  // padded with zeros
  int rank_ = 0;
};

}  // namespace shoal
