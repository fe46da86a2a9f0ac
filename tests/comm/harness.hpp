// Runs a test's body on every rank of a simulated job, from MPI_Init to MPI_Finalize.
#pragma once

#include <gtest/gtest.h>

#include <algorithm>
#include <functional>
#include <numeric>
#include <random>
#include <stdexcept>

#include "comm/collectives.hpp"
#include "comm/constructors.hpp"
#include "comm/messages.hpp"
#include "comm/process.hpp"
#include "sim/simulator.hpp"

namespace shoal::test {

using Ranks = std::vector<int>;

void run_job(sim::Cluster cluster, unsigned seed, const std::function<void(Process&)>& body);

void expect_ok(const Error& error);
// `words` must occur in the message.
void expect_error(const Error& error, ErrorClass kind, std::string_view words);
template <class T>
void expect_error(Result<T> result, ErrorClass kind, std::string_view words) {
  expect_error(result.take_error(), kind, words);
}

template <class T>
T value_of(Result<T> result) {
  if (!result.ok()) throw std::runtime_error(std::string(result.take_error().message()));
  return std::move(*result);
}

Ranks first_ranks(int count);
Ranks shuffled_ranks(int count, std::mt19937& random);

inline Buffer buffer_of(const int& value) { return Buffer::raw(&value, sizeof value); }
inline Buffer buffer_of(const std::vector<int>& values) {
  return Buffer::raw(values.data(), std::ssize(values) * Bytes{sizeof(int)});
}
Status wait_for(Process& process, Request& request);

// Checks the groups of `comm`, as ranks of the job, and that messages and a collective reach just those
// ranks. `remote` is empty for an intracommunicator.
void expect_communicator(Communicator& comm, const Ranks& local, const Ranks& remote = {});

}  // namespace shoal::test
