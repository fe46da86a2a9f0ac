#include "job/system.hpp"

#include <fcntl.h>
#include <poll.h>

#include <cerrno>
#include <charconv>

namespace shoal::job {

Result<std::string> read_file(const std::string& path) {
  const Descriptor file(open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string contents;
  if (file && read_all(file.get(), contents)) return contents;
  return system_error("cannot read " + path);
}

bool read_all(int descriptor, std::string& contents) {
  for (char chunk[4096];;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(descriptor, chunk, sizeof chunk));
    if (got <= 0) return got == 0;
    contents.append(chunk, got);
  }
}

bool write_all(int descriptor, std::string_view bytes) {
  while (!bytes.empty()) {
    const ssize_t written = write(descriptor, bytes.data(), bytes.size());
    if (written >= 0) {
      bytes.remove_prefix(written);
    } else if (errno == EAGAIN) {
      pollfd room{descriptor, POLLOUT, 0};
      poll(&room, 1, -1);
    } else if (errno != EINTR) {
      return false;
    }
  }
  return true;
}

std::vector<std::string_view> split(std::string_view whole, char separator) {
  std::vector<std::string_view> pieces;
  for (;;) {
    const std::size_t end = whole.find(separator);
    pieces.push_back(whole.substr(0, end));
    if (end == std::string_view::npos) return pieces;
    whole.remove_prefix(end + 1);
  }
}

std::optional<int> parse_natural(std::string_view digits) {
  int value = 0;
  const char* end = digits.data() + digits.size();
  const auto [stop, error] = std::from_chars(digits.data(), end, value);
  if (error != std::errc() || stop != end || value < 0) return std::nullopt;
  return value;
}

}  // namespace shoal::job
