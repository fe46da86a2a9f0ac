// A digest of the sequence of basic types in a message, by which `--strict` compares what was sent with what
// is expected. Types that the machine treats alike, such as MPI_INT and MPI_INT32_T, count as one.
#pragma once

#include <string>

#include "datatype/builtins.hpp"

namespace shoal {

struct TypeMark {
  std::uint32_t digest : 24 = 0;  // 0 matches anything, as MPI_PACKED does
  std::uint32_t builtin : 8 = 0;  // for messages

  // Of the first `bytes` of an array of `type`.
  static TypeMark of(const Datatype& type, Bytes bytes);

  bool agrees_with(TypeMark other) const {
    return digest == 0 || other.digest == 0 || digest == other.digest;
  }
  std::string name() const;
};

}  // namespace shoal
