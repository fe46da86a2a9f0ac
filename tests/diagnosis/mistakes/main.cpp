// Usage: mistakes SCENARIO [host|gpu]. A scenario whose name begins with "threads" gets MPI_THREAD_MULTIPLE.
#include <cstdio>
#include <cstdlib>
#include <list>
#include <map>
#include <mutex>
#include <string>

#include "gpu/program/check.hpp"
#include "gpu/program/cuda.hpp"
#include "mistakes.hpp"

int rank;
int size;

namespace {

Memory memory = Memory::host;

std::map<std::string_view, void (*)()>& scenarios() {
  static std::map<std::string_view, void (*)()> all;
  return all;
}

}  // namespace

Scenario::Scenario(std::string_view name, void (*run)()) { scenarios()[name] = run; }

void die(const std::string& why) {
  std::fprintf(stderr, "mistakes: %s\n", why.c_str());
  std::_Exit(99);
}

void* buffer(std::size_t bytes) {
  static auto& kept = *new std::list<Array>;  // for as long as the process
  static std::mutex mutex;
  const std::lock_guard guard(mutex);
  return kept.emplace_back(Data(bytes), memory).at();
}

void meet() {
  for (int distance = 1; distance < size; distance *= 2)
    MPI_Sendrecv(nullptr, 0, MPI_INT, (rank + distance) % size, 0, nullptr, 0, MPI_INT,
                 (rank + size - distance) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
}

int main(int count, char** words) {
  if (count < 2 || !scenarios().contains(words[1])) die("no such scenario");
  const std::string_view name = words[1];
  int provided = 0;
  MPI_Init_thread(nullptr, nullptr, name.starts_with("threads") ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                  &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  if (count > 2 && words[2] == std::string_view("gpu")) {
    if (!cuda::start(0)) die("there is no GPU");
    memory = Memory::device;
  }
  scenarios()[name]();
  MPI_Finalize();  // @finalize
}
