// Small conveniences over the operating system, shared by a rank and its launcher.
#pragma once

#include <unistd.h>

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/error.hpp"

namespace shoal::job {

// An open file descriptor, closed with its owner.
class Descriptor {
 public:
  Descriptor() = default;
  explicit Descriptor(int number) : number_(number) {}
  Descriptor(Descriptor&& other) noexcept : number_(other.release()) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(number_, other.number_);
    return *this;
  }
  ~Descriptor() {
    if (number_ >= 0) close(number_);
  }

  int get() const { return number_; }
  explicit operator bool() const { return number_ >= 0; }
  int release() { return std::exchange(number_, -1); }

 private:
  int number_ = -1;
};

Result<std::string> read_file(const std::string& path);

// Appends all that is left to read. False, with errno set, on failure.
bool read_all(int descriptor, std::string& contents);

// Waits for room if it has to. False, with errno set, on failure.
bool write_all(int descriptor, std::string_view bytes);

// The pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view whole, char separator);

// The value of `digits` if it is nothing but a decimal number from 0 to INT_MAX.
std::optional<int> parse_natural(std::string_view digits);

}  // namespace shoal::job
