// MPI programs that go wrong, one function each. A comment of the form "@name" marks a line for the tests.
#pragma once

#include <mpi.h>

#include <string_view>

extern int rank;
extern int size;

// Zeroed, and on the GPU if the program was told so. It is never freed.
void* buffer(std::size_t bytes = 1 << 20);

// A report leaves out a rank that has yet to start. Unlike a barrier, this takes no collective's number.
void meet();

struct Scenario {
  Scenario(std::string_view name, void (*run)());
};

#define SCENARIO(name)                             \
  static void name();                              \
  static const Scenario name##_entry(#name, name); \
  static void name()
