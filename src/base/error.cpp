#include "base/error.hpp"

#include <fmt/format.h>

#include <cerrno>
#include <cstring>

namespace shoal {

std::string vtext(fmt::string_view pattern, fmt::format_args values) { return fmt::vformat(pattern, values); }

Error::Error(ErrorClass kind, std::string message) : detail_(new Detail{kind, std::move(message)}) {}

void Error::Delete::operator()(Detail* detail) const { delete detail; }

Error system_error(std::string_view action) {
  const int cause = errno;
  return fail(cause == ENOMEM ? ErrorClass::no_mem : ErrorClass::other, "{}: {}", action,
              std::strerror(cause));
}

}  // namespace shoal
