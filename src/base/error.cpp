#include "base/error.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cerrno>
#include <cstring>

#include "base/cause.hpp"

namespace shoal {

std::string vtext(fmt::string_view pattern, fmt::format_args values) { return fmt::vformat(pattern, values); }

Error::Error(ErrorClass kind, std::string message) : detail_(new Detail{kind, std::move(message)}) {}

void Error::Delete::operator()(Detail* detail) const { delete detail; }

Error system_error(std::string_view action) {
  const int cause = errno;
  return fail(cause == ENOMEM ? ErrorClass::no_mem : ErrorClass::other, "{}: {}", action,
              std::strerror(cause));
}

Cause::Cause(const Error& error, int rank) : kind_(static_cast<std::uint8_t>(error.kind())), rank_(rank) {
  const std::string_view whole = error.message();
  whole.copy(words_.data(), words_.size());
  if (whole.size() <= words_.size()) return;
  constexpr std::string_view kGap = "...";
  const std::size_t kept = (words_.size() - kGap.size()) / 2;
  std::copy(whole.end() - kept, whole.end(), std::copy(kGap.begin(), kGap.end(), words_.begin() + kept));
}

Error Cause::report() const {
  const bool known = kind_ != 0 && kind_ <= static_cast<int>(ErrorClass::abi);
  return fail(known ? static_cast<ErrorClass>(kind_) : ErrorClass::other, "rank {} reports: {}", rank_,
              std::string_view(words_.data(), strnlen(words_.data(), words_.size())));
}

}  // namespace shoal
