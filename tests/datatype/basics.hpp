// Seeded randomness, and ways to check a Result.
#pragma once

#include <gtest/gtest.h>

#include <stdexcept>
#include <vector>

#include "base/error.hpp"
#include "base/types.hpp"

namespace shoal {

using Data = std::vector<std::byte>;

// SplitMix64: the same sequence with every standard library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : state_(seed) {}

  std::uint64_t bits() {
    std::uint64_t z = state_ += 0x9e3779b97f4a7c15;
    z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
    z = (z ^ z >> 27) * 0x94d049bb133111eb;
    return z ^ z >> 31;
  }
  // Both ends included.
  std::int64_t between(std::int64_t low, std::int64_t high) { return low + bits() % (high - low + 1); }
  bool one_in(int n) { return between(1, n) == 1; }
  template <class Values>
  auto pick(const Values& values) {
    return values[between(0, std::ssize(values) - 1)];
  }
  Data data(Bytes length) {
    Data bytes(length);
    for (std::byte& byte : bytes) byte = static_cast<std::byte>(bits());
    return bytes;
  }

 private:
  std::uint64_t state_;
};

template <class T>
T must(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.take_error().message()));
  return std::move(*result);
}

inline testing::AssertionResult fails(const Error& error, ErrorClass kind, std::string_view words) {
  if (error.kind() == kind && error.message().find(words) != std::string_view::npos)
    return testing::AssertionSuccess();
  return testing::AssertionFailure() << "class " << static_cast<int>(error.kind()) << ": " << error.message();
}

template <class T>
testing::AssertionResult fails(Result<T> result, ErrorClass kind, std::string_view words) {
  return fails(result.take_error(), kind, words);
}

template <class T>
std::byte* bytes_of(T* values) {
  return reinterpret_cast<std::byte*>(values);
}

}  // namespace shoal
