// What gfortran keeps about a derived type. A program refers to it when it puts a handle in a CLASS(*).
#pragma once

#include <cstddef>
#include <cstring>

namespace shoal::bindings::fortran {

struct TypeTable {
  int hash;
  std::size_t size;
  const TypeTable* extends;
  const void* initial_value;
  void (*copy)(const void* from, void* to);
  void (*finalize)();
  void (*deallocate)();
};

template <std::size_t count>
constexpr TypeTable type_table(int hash, const int (&initial_value)[count]) {
  return {hash, sizeof initial_value, nullptr, initial_value,
          [](const void* from, void* to) { std::memcpy(to, from, count * sizeof(int)); }};
}

}  // namespace shoal::bindings::fortran
